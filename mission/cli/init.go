package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/scaffold"
	"github.com/muster/muster/workspace"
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
	root, project, err := a.detectProject(ctx, repo)
	if err != nil {
		return err
	}
	plan := scaffold.YAMLPlan
	files, err := project.YAML()
	if inGo {
		builder, failure := a.planBuilder()
		if failure != nil {
			return failure
		}
		plan = scaffold.GoPlan
		files, err = project.Go(ctx, builder)
	}
	if err == nil {
		err = scaffold.Write(root, files)
	}
	if err != nil {
		return err
	}
	at := func(name string) string { return relative(filepath.Join(root, name)) }
	if _, err := os.Stat(at(plan)); err != nil {
		return usagef("%s is there already and has no plan: move it, or leave out --go", filepath.Dir(at(plan)))
	}
	from := []string{"--goal", at(scaffold.GoalFile)}
	if repo != "." {
		from = append(from, "--repo", repo)
	}
	result := struct {
		scaffold.Project
		Root  string          `json:"root"`
		Files []scaffold.File `json:"files"`
		Next  string          `json:"next"`
	}{project, root, files, a.command(append([]string{"run", "--plan", at(plan)}, from...)...)}
	return a.print(result, func() {
		a.out.Printf("Found %s.", cmp.Or(strings.Join(project.Languages, " and "), "no Go, Node, Python, Rust or Java project in the last commit: add setup and guards yourself"))
		for _, f := range files {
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

func (a *app) detectProject(ctx context.Context, repo string) (root string, _ scaffold.Project, err error) {
	state, err := a.state()
	if err != nil {
		return "", scaffold.Project{}, err
	}
	ws, err := workspace.Open(ctx, workspace.Config{Repo: repo, Dir: rundir.State(state).Workspaces(), Env: mission.FromEnv().Env})
	if err != nil {
		return "", scaffold.Project{}, usage(err)
	}
	defer ws.Close()
	if _, err := os.Stat(filepath.Join(ws.URL(), ".git")); err != nil {
		return "", scaffold.Project{}, usagef("%s is not a checkout, so there is nowhere to write: clone it first", ws.URL())
	}
	base, err := ws.Fetch(ctx, "")
	if err != nil {
		return "", scaffold.Project{}, usage(err)
	}
	paths, err := ws.Files(ctx, base.Commit)
	return ws.URL(), scaffold.Detect(scaffold.Tree{Paths: paths, Read: func(path string) string {
		text, _ := ws.ReadFile(ctx, base.Commit, path)
		return string(text)
	}}), err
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
