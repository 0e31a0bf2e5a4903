package doctor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/doctor"
)

func ExampleRun() {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	cfg := mission.FromEnv()
	cfg.Repo = repo
	cfg.StateDir = state

	report, err := doctor.Run(context.Background(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range report.Checks {
		if c.Name == "repository" || c.Name == "remote" { // the rest depends on the machine
			fmt.Println(c.Name, c.Level)
		}
	}
	// Output:
	// repository ok
	// remote absent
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
