package setup_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/setup"
)

func ExampleFromEnv() {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	ctx := context.Background()

	// With no Agent, it would be the built-in one on the models that have a key.
	cfg, release, err := setup.FromEnv(ctx, setup.Options{Repo: repo, StateDir: state, Agent: "exec:echo hello > greeting.txt", Council: "rules"})
	if err != nil {
		log.Fatal(err)
	}
	defer release()
	cfg.Goal = "Be polite."
	report, err := mission.Run(ctx, cfg, mission.Options{Units: []mission.Unit{
		{ID: "greet", Prompt: "Greet the world.", Proofs: []string{"grep -x hello greeting.txt"}},
	}}.Plan())
	fmt.Println(report.Status, err)
	// Output: delivered <nil>
}

// checkout returns a new repository with one commit, and a state dir beside it.
func checkout() (repo, state string, cleanUp func()) {
	dir, err := os.MkdirTemp("", "muster-example-")
	if err != nil {
		log.Fatal(err)
	}
	git := exec.Command("bash", "-ec", `git init -q repo; cd repo; touch README; git add .
		git -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false commit -qm Start`)
	git.Dir = dir
	if err := git.Run(); err != nil {
		log.Fatal(err)
	}
	return filepath.Join(dir, "repo"), filepath.Join(dir, "state"), func() { _ = os.RemoveAll(dir) }
}
