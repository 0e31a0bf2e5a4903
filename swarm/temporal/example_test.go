package temporal_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/swarm/temporal"
	"github.com/muster/muster/workspace"
)

// A plan runs on a fleet unchanged.
func ExampleClient_Runner() {
	ctx := context.Background()
	fleet, err := temporal.Dial(ctx, temporal.Config{Address: "localhost:7233", Waiting: func(msg string) { log.Print(msg) }})
	if err != nil {
		log.Fatal(err)
	}
	defer fleet.Close()

	cfg := mission.FromEnv()
	cfg.Repo, cfg.Goal = "https://git.example.com/team/app.git", "Format the code."
	cfg.Credentials = workspace.UserCredentials(cfg.Env)
	cfg.Runner, cfg.Parallel = fleet.Runner, 64
	report, err := mission.Run(ctx, cfg, func(ctx context.Context, h *mission.Handle) error {
		_, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{{ID: "fmt", Command: "gofmt -w .", Proofs: []string{"go vet ./..."}}}})
		return err
	})
	log.Print(report.Branch, err)
}

// A worker brings its own credentials and keys, and drains on SIGTERM.
func ExampleClient_Work() {
	fleet, err := temporal.Dial(context.Background(), temporal.Config{Address: "localhost:7233"})
	if err != nil {
		log.Fatal(err)
	}
	defer fleet.Close()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	env := os.Environ()
	log.Print(fleet.Work(ctx, temporal.WorkerConfig{
		StateDir: "/var/lib/muster", Env: env, Credentials: workspace.UserCredentials(env), Providers: providers.New(model.EnvKeys(env)),
	}))
}
