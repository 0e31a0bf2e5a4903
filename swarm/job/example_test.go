package job_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// A worker changes a checkout, and a proof judges its snapshot in another.
func ExampleLocal() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	repo, state := filepath.Join(dir, "repo"), filepath.Join(dir, "state")
	check(exec.Command("git", "init", "-q", repo).Run())
	check(exec.Command("git", "-C", repo, "-c", "user.name=Example", "-c", "user.email=example@example.com",
		"commit", "-q", "--no-gpg-sign", "--allow-empty", "-m", "Start").Run())

	ws, err := workspace.Open(ctx, workspace.Config{Repo: repo, Dir: filepath.Join(state, "workspaces"), Env: os.Environ()})
	check(err)
	defer ws.Close()
	base, err := ws.Fetch(ctx, "")
	check(err)

	level, _ := job.Probe(ctx, os.Environ()) // so that the example runs where there is no sandbox
	runner, err := job.NewLocal(ctx, job.Config{Workspace: ws, Dir: filepath.Join(state, "jobs"), Hide: []string{state}, Env: os.Environ(), Sandbox: level})
	check(err)
	defer runner.Close()

	work, err := runner.Run(ctx, job.Job{ID: "greet", Kind: job.KindWork, Commit: base.Commit, Command: "echo hello >greeting"}, job.Hooks{})
	check(err)
	proof, err := runner.Run(ctx, job.Job{ID: "prove", Kind: job.KindProof, Commit: work.Commit, Command: "cat greeting; grep -q goodbye greeting"}, job.Hooks{})
	check(err)
	fmt.Print(proof.Output, proof.Failure)
	// Output:
	// hello
	// exited with status 1
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
