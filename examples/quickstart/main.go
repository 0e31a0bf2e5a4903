// Quickstart makes a small Go project and runs a mission on it: three real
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
	"github.com/muster/muster/tier"
)

var plan = mission.Options{
	Guards: []string{"go test ./..."},
	Units: []mission.Unit{
		{
			ID: "any", Command: "gofmt -r 'interface{} -> any' -w .",
			Proofs: []string{"go test -run TestLabel", "! grep 'interface{}' *.go"},
		},
		{
			ID: "replace-all", Command: "gofmt -r 'strings.Replace(a, b, c, -1) -> strings.ReplaceAll(a, b, c)' -w .",
			Proofs: []string{"go test -run TestTitle", "grep ReplaceAll slug.go"},
		},
		{
			ID: "rename", Needs: []string{"any", "replace-all"}, Command: "gofmt -r 'MakeSlug -> Make' -w .",
			Proofs: []string{"go test ./...", "grep 'func Make(' slug.go"},
		},
		{
			ID: "release", Needs: []string{"rename"}, Tier: tier.T4, Command: "echo 1.0.0 > VERSION",
			Proofs: []string{"grep -x 1.0.0 VERSION"},
		},
	},
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "muster-quickstart-")
	if err != nil {
		return err
	}
	cfg := mission.FromEnv()
	cfg.Repo, cfg.StateDir, cfg.Goal = filepath.Join(dir, "slug"), filepath.Join(dir, "state"), "Tidy the package for its 1.0."
	if err := makeProject(ctx, cfg.Repo); err != nil {
		return err
	}
	var tracker mission.Tracker
	cfg.Observe = func(e mission.Event) {
		if line := tracker.Apply(e); line != "" {
			fmt.Println(line)
		}
	}

	report, err := mission.Run(ctx, cfg, plan.Plan())
	if !errors.Is(err, mission.ErrParked) {
		return fmt.Errorf("the run should have parked, and is %s: %w", report.Status, err)
	}
	fmt.Printf("\nDelivered %s, on which every proof passed.\n", report.Branch)
	for _, p := range report.Parked {
		fmt.Printf("%s waits for approval to run `%s`.\n", p.Unit, p.Command)
	}
	fmt.Printf("\nLook at it:\n  git -C %s log -p HEAD..%s\n  go run ./cmd/muster status latest --state-dir %s\n", cfg.Repo, report.Branch, cfg.StateDir)
	return nil
}

//go:embed project
var project embed.FS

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
	git.Dir, git.Stderr = dir, os.Stderr
	return git.Run()
}
