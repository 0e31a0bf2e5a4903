package planner_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/mission/planner"
	"github.com/muster/muster/mission/setup"
)

func ExampleWrite() {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	ctx := context.Background()
	// This command stands in for a model. Its first plan has a setup that fails.
	const agent = `exec:if grep -q 'It would not run'; then setup=true; else setup=false; fi
		echo '{"setup": ["'$setup'"], "units": [{"id": "greet", "prompt": "Greet the world.", "proofs": ["test -s greeting.txt"]}]}'`
	cfg, release, err := setup.FromEnv(ctx, setup.Options{Repo: repo, StateDir: state, Agent: agent, Council: "rules"})
	if err != nil {
		log.Fatal(err)
	}
	defer release()
	cfg.Goal = "Be polite."

	draft, err := planner.Write(ctx, cfg, planner.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := draft.Save(filepath.Join(repo, "plan.yaml"), false); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", draft.YAML)
	// Output:
	// setup:
	//   - 'true'
	// units:
	//   - id: greet
	//     prompt: Greet the world.
	//     proofs:
	//       - test -s greeting.txt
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
