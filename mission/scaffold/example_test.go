package scaffold_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/scaffold"
)

func ExampleInit() {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	cfg := mission.FromEnv()
	cfg.Repo = repo
	cfg.StateDir = state

	made, err := scaffold.Init(context.Background(), cfg, scaffold.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(made.Languages, made.Guards)
	for _, f := range made.Files {
		fmt.Println(f.Path, "kept:", f.Kept)
	}
	// Output:
	// [Go] [go build ./...]
	// GOAL.md kept: true
	// plan.yaml kept: false
	// plan.schema.json kept: false
}

// checkout returns a new repository with one commit, and a state dir beside it.
func checkout() (repo, state string, cleanUp func()) {
	dir, err := os.MkdirTemp("", "muster-example-")
	if err != nil {
		log.Fatal(err)
	}
	git := exec.Command("bash", "-ec", `git init -q repo; cd repo; echo module app > go.mod; echo Be quick. > GOAL.md; git add .
		git -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false commit -qm Start`)
	git.Dir = dir
	if err := git.Run(); err != nil {
		log.Fatal(err)
	}
	return filepath.Join(dir, "repo"), filepath.Join(dir, "state"), func() { _ = os.RemoveAll(dir) }
}
