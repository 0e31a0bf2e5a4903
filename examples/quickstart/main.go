// Quickstart makes a small Go project and runs a mission on it: two real
// codemods with real tests as proofs, and a release that waits for a person.
// It needs only Go and git.
package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
)

var (
	//go:embed GOAL.md
	goal string
	//go:embed plan.yaml
	planText string
	//go:embed project
	project embed.FS
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	plan, err := planfile.ParsePlan("plan.yaml", planText)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "muster-quickstart-")
	if err != nil {
		return err
	}
	cfg := mission.FromEnv()
	cfg.Repo = filepath.Join(dir, "slug")
	cfg.StateDir = filepath.Join(dir, "state")
	cfg.Goal = goal
	cfg.PlanDigest = plan.Digest
	if err := makeProject(ctx, cfg.Repo); err != nil {
		return err
	}
	var tracker mission.Tracker
	cfg.Observe = func(e mission.Event) {
		if line := tracker.Apply(e); line != "" {
			fmt.Println(line)
		}
	}

	report, err := mission.Run(ctx, cfg, plan.Options.Plan())
	if !errors.Is(err, mission.ErrParked) {
		return fmt.Errorf("the run should have parked, and is %s: %w", report.Status, err)
	}
	fmt.Printf("\nDelivered %s, on which every proof passed.\n", report.Branch)
	for _, p := range report.Parked {
		fmt.Printf("%s waits for approval to run `%s`.\n", p.Unit, p.Command)
	}
	fmt.Printf(`
Look at it:
  git -C %s log -p HEAD..%s

Approve the release, and finish the run:
  export MUSTER_STATE_DIR=%s
  go run ./cmd/muster approve latest --task-id release
  go run ./cmd/muster run --resume latest --goal examples/quickstart/GOAL.md --plan examples/quickstart/plan.yaml
`, cfg.Repo, report.Branch, cfg.StateDir)
	return nil
}

func makeProject(ctx context.Context, dir string) error {
	files, err := fs.Glob(project, "project/*.txt")
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for _, name := range files {
		text, err := project.ReadFile(name)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, strings.TrimSuffix(filepath.Base(name), ".txt")), text, 0o644); err != nil {
			return err
		}
	}
	git := exec.CommandContext(ctx, "bash", "-c", `git init -q -b main && git add . &&
		git -c user.name=Quickstart -c user.email=quickstart@example.com -c commit.gpgsign=false commit -q --no-verify -m "Add the package"`)
	git.Dir = dir
	git.Stderr = os.Stderr
	return git.Run()
}
