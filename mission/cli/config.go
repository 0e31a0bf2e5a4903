package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace/broker"
)

// missionFlags are the flags of every command that puts agents to work.
type missionFlags struct {
	goal, contract      string
	repo, base, project string
	budget, sandbox     string
	parallel            int
	noCache             bool
	workers             workerFlags
	// resume is a run's id or "latest". A command that can resume binds it.
	resume string
}

func (a *app) addMissionFlags(cmd *cobra.Command, f *missionFlags) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.goal, "goal", "", "`file` that says what the run is for")
	flags.StringVar(&f.contract, "contract", "", "`file` of rules and acceptance criteria for all the work")
	flags.StringVar(&f.repo, "repo", "", "repository, as a `path` or URL (default \".\")")
	flags.StringVar(&f.base, "base", "", "`ref` to start from (default a checkout's HEAD, or the default branch)")
	flags.StringVar(&f.budget, "budget", "", "most to spend, in `USD`, over all resumes (default 10)")
	flags.IntVar(&f.parallel, "parallel", 0, "most workers at once (default the CPUs, and at least 4)")
	flags.BoolVar(&f.noCache, "no-cache", false, "neither read nor write cached patches and answers")
	f.workers.add(cmd)
	addSandboxFlag(cmd, &f.sandbox)
	a.broker.add(cmd)
	flags.StringVar(&f.project, "project", "", "the broker's `id` for the repository and its owner")
}

// sandboxFlag is a flag that takes only the name of a sandbox level.
type sandboxFlag struct{ level *string }

func sandboxLevels() []string {
	return []string{"auto", "none", "bwrap", "landlock+ns", "landlock", "sandbox-exec"}
}

func addSandboxFlag(cmd *cobra.Command, level *string) {
	cmd.Flags().Var(sandboxFlag{level}, "sandbox", "auto, none, or one `level` by name (default auto)")
	choices(cmd, "sandbox", sandboxLevels()...)
}

func (f sandboxFlag) String() string { return *f.level }
func (f sandboxFlag) Type() string   { return "string" }

func (f sandboxFlag) Set(level string) error {
	if !slices.Contains(sandboxLevels(), level) {
		return errors.New("use one of " + strings.Join(sandboxLevels(), ", "))
	}
	*f.level = level
	return nil
}

// missionConfig turns the flags into a configuration that lacks only a plan's
// digest and the callbacks. The caller adds those and then calls a.configure.
func (a *app) missionConfig(ctx context.Context, f missionFlags) (cfg mission.Config, err error) {
	if f.goal == "" {
		return cfg, usagef("give --goal, a file that says what the run is for")
	}
	if cfg, err = a.storeConfig(ctx); err != nil {
		return cfg, err
	}
	cfg.Repo, cfg.Base, cfg.Resume = f.repo, f.base, f.resume
	cfg.Parallel, cfg.NoCache, cfg.Sandbox = f.parallel, f.noCache, f.sandbox
	if cfg.Goal, err = readText("goal", f.goal); err != nil {
		return cfg, err
	}
	if cfg.Contract, err = readText("contract", f.contract); err != nil {
		return cfg, err
	}
	if f.budget != "" {
		if cfg.Budget, err = tier.ParseUSD(f.budget); err != nil {
			return cfg, usagef("--budget: %w", err)
		}
	}
	if err := a.findProject(ctx, f.project, &cfg); err != nil {
		return cfg, err
	}
	if cfg.Resume == "" {
		cfg.Repo = cmp.Or(cfg.Repo, ".")
	}
	return cfg, a.chooseWorkers(ctx, f.workers, &cfg)
}

func readText(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := planfile.ReadText(path)
	switch {
	case errors.Is(err, os.ErrNotExist) && strings.Contains(path, " "):
		return "", usagef("--%s takes the name of a file, and there is no file %.60q: put the text in one", flag, path)
	case err != nil:
		return "", usagef("--%s: %w", flag, err)
	}
	return text, nil
}

// findProject takes the repository and its owner from the broker.
func (a *app) findProject(ctx context.Context, id string, cfg *mission.Config) error {
	client, err := a.broker.client()
	switch {
	case err != nil || client == nil && id == "":
		return err
	case client == nil:
		return usagef("--project needs --broker")
	case id == "":
		return usagef("a broker needs --project, which says whose credentials to use")
	case cfg.Repo != "":
		return usagef("--project names the repository: leave out --repo")
	}
	p, err := client.Project(ctx, id)
	if errors.Is(err, broker.ErrNotFound) {
		return usage(err)
	}
	cfg.Repo, cfg.Owner = p.URL, p.Owner
	if cfg.Resume == "" {
		cfg.Base = cmp.Or(cfg.Base, p.DefaultBranch)
	}
	return err
}
