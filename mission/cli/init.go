package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/scaffold"
)

func (a *app) initCommand() *cobra.Command {
	var inGo bool
	var repo string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a goal and a plan that run as they are",
		Long: `Write a goal and a plan at the repository's root, with the setup and guards of
the Go, Node, Python, Rust or Java project that is committed there. No file is overwritten.`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error { return a.initialize(ctx, repo, inGo) }),
	}
	cmd.Flags().BoolVar(&inGo, "go", false, "write the plan in Go, in a module of its own")
	cmd.Flags().StringVar(&repo, "repo", ".", "`path` of a checkout")
	return cmd
}

func (a *app) initialize(ctx context.Context, repo string, inGo bool) error {
	cfg := mission.FromEnv()
	cfg.Repo = repo
	state, err := a.state()
	if err != nil {
		return err
	}
	cfg.StateDir = state
	made, err := scaffold.Init(ctx, cfg, scaffold.Options{Go: inGo})
	if err != nil {
		return err
	}
	at := func(name string) string { return relative(filepath.Join(made.Root, name)) }
	from := []string{"--goal", at(scaffold.GoalFile)}
	if repo != "." {
		from = append(from, "--repo", repo)
	}
	result := struct {
		scaffold.Result
		Next string `json:"next"`
	}{made, a.command(append([]string{"run", "--plan", at(made.Plan)}, from...)...)}
	return a.print(result, func() {
		a.out.Printf("Found %s.", cmp.Or(strings.Join(made.Languages, " and "), "no Go, Node, Python, Rust or Java project in the last commit: add setup and guards yourself"))
		for _, f := range made.Files {
			if f.Kept {
				a.out.Printf("  kept   %s, which was there", at(f.Path))
			} else {
				a.out.Printf("  wrote  %s", at(f.Path))
			}
		}
		a.out.Heading("Next")
		a.out.Printf("  Run it:            %s", result.Next)
		a.out.Printf("  Plan your goal:    %s", a.command(append([]string{"plan", "--out", at("next.yaml")}, from...)...))
	})
}

// relative spells an absolute path from the working directory.
func relative(path string) string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	if rel, err := filepath.Rel(here, path); err == nil {
		return rel
	}
	return path
}
