package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
)

// project is a folder with a goal, a git repository and a state dir.
type project string

func (p project) path(name string) string { return filepath.Join(string(p), name) }

// source names the i-th file of a repository, which has 50 in a folder.
func source(i int) string { return fmt.Sprintf("src/%d/%d/file-%d.txt", i/1000, i/50%20, i) }

// newProject makes a bare repository whose first commit adds the files, of about
// 1 KiB each, and whose later commits each change one.
func newProject(ctx context.Context, dir string, files, commits int) (project, error) {
	p := project(dir)
	var stream bytes.Buffer
	put := func(i, version int) {
		text := bytes.Repeat(fmt.Appendf(nil, "Version %d of file %d.\n", version, i), 40)
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", source(i), len(text), text)
	}
	for c := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Bench <bench@example.com> %d +0000\ndata 5\nEdit\n", 1_700_000_000+c)
		if c > 0 {
			put(c%files, c)
			continue
		}
		for i := range files {
			put(i, 0)
		}
	}
	git := exec.CommandContext(ctx, "bash", "-ec", `echo Edit the files. >GOAL.md; git init -q --bare -b main repo; cd repo
		git config user.name Bench; git config user.email bench@example.com; git config gc.auto 0; git fast-import --quiet`)
	git.Dir = dir
	git.Stdin = &stream
	git.Stderr = os.Stderr
	return p, git.Run()
}

// project returns a project that lasts as long as the row.
func (b *bench) project(ctx context.Context, files int) (project, error) {
	dir, err := b.dir()
	if err != nil {
		return "", err
	}
	return newProject(ctx, dir, files, 1)
}

func (p project) config() mission.Config {
	return mission.Config{Goal: "Edit the files.", Repo: p.path("repo"), StateDir: p.path("state"), Env: os.Environ()}
}

// configFor is for prompt units, which only the rules vote on.
func (p project) configFor(a agent.Agent) mission.Config {
	cfg := p.config()
	cfg.Agent = a
	cfg.Council = []council.Member{}
	return cfg
}

// addTest commits a test, which passes.
func (p project) addTest(ctx context.Context) error {
	_, err := command(ctx, p.path("repo"), "bash", "-ec", `export GIT_INDEX_FILE=$PWD/../index; git read-tree main
		git update-index --add --cacheinfo 100644,$(echo "grep -q Version $0" | git hash-object -w --stdin),tests/old_test.sh
		git update-ref refs/heads/main $(git commit-tree -p main -m Test $(git write-tree))`, source(0))
	return err
}

// checkOut gives the repository a working tree.
func (p project) checkOut(ctx context.Context) error {
	_, err := command(ctx, string(p), "bash", "-ec", `mv repo .git; mkdir repo; mv .git repo; cd repo; git config core.bare false; git reset -q --hard`)
	return err
}

func (p project) deliver(ctx context.Context, units []mission.Unit, parallel int) (float64, error) {
	cfg := p.config()
	cfg.Parallel = parallel
	return p.run(ctx, cfg, mission.Options{Units: units})
}

// eachOf returns a trial that delivers the units, and shares the time out among them.
func (p project) eachOf(units []mission.Unit) func(context.Context, string) (float64, error) {
	return func(ctx context.Context, _ string) (float64, error) {
		took, err := p.deliver(ctx, units, 0)
		return took / float64(len(units)), err
	}
}

// run times the plan, in the sandbox, and checks that each unit landed.
func (p project) run(ctx context.Context, cfg mission.Config, plan mission.Options) (float64, error) {
	var report mission.Report
	took, err := timed(func() (err error) {
		report, err = mission.Run(ctx, cfg, plan.Plan())
		return err
	})
	if err != nil {
		return 0, err
	}
	return took, p.landed(ctx, report.Branch, len(plan.Units))
}

func (p project) landed(ctx context.Context, branch string, want int) error {
	got, err := command(ctx, p.path("repo"), "git", "rev-list", "--count", "main.."+branch)
	if err == nil && got != fmt.Sprintln(want) {
		err = fmt.Errorf("%s has not %d new commits, but %s", branch, want, got)
	}
	return err
}

// writeYAML writes the units as plan.yaml.
func (p project) writeYAML(units []mission.Unit) error {
	text := []byte("units:\n")
	for _, u := range units {
		needs, err1 := json.Marshal(append([]string{}, u.Needs...))
		proofs, err2 := json.Marshal(u.Proofs)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		text = fmt.Appendf(text, "  - id: %s\n    needs: %s\n    command: %q\n    proofs: %s\n", u.ID, needs, u.Command, proofs)
	}
	return os.WriteFile(p.path("plan.yaml"), text, 0o600)
}

// runArgs are the arguments of `muster run` in the project's folder.
func runArgs(plan string, more ...string) []string {
	return append([]string{"run", "--goal", "GOAL.md", "--plan", plan, "--repo", "repo", "--state-dir", "state", "--council", "rules", "--yes"}, more...)
}

// muster builds the command, once.
func (b *bench) muster(ctx context.Context) (string, error) {
	path := filepath.Join(b.root, "muster")
	_, err := os.Stat(path)
	if err != nil {
		_, err = command(ctx, "..", "go", "build", "-o", path, "./cmd/muster")
	}
	return path, err
}
