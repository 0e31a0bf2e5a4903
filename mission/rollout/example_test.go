package rollout_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/rollout"
	"github.com/muster/muster/tier"
)

func Example() {
	dir, err := os.MkdirTemp("", "muster-example-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	git := exec.Command("bash", "-ec", `for repo in api web; do
		git init -q $repo && echo 20 >$repo/$repo.version && git -C $repo add .
		git -C $repo -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false commit -qm Start
	done`)
	git.Dir = dir
	if err := git.Run(); err != nil {
		log.Fatal(err)
	}

	each := mission.FromEnv()
	each.StateDir = filepath.Join(dir, "state")
	each.Goal = "Move to version 22."
	each.Budget = tier.Dollars(5) // for all of them together
	plan := mission.Options{Units: []mission.Unit{
		{ID: "bump", Command: "test -f web.version && echo 22 >web.version", Proofs: []string{"grep -x 22 web.version"}},
	}}.Plan()
	report, err := rollout.Run(context.Background(), rollout.Config{
		Mission: each, Repos: []string{filepath.Join(dir, "api"), filepath.Join(dir, "web")},
	}, plan)
	for _, repo := range report.Repos {
		fmt.Println(filepath.Base(repo.Repo), repo.Status)
	}
	// To go on, call Run again with Config.Resume set to report.Rollout.
	fmt.Println(report.Status, err != nil)
	// Output:
	// api failed
	// web delivered
	// failed true
}
