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
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/tier"
)

// missionFlags are the flags of every command that puts agents to work.
type missionFlags struct {
	goal, contract      string
	repo, base, project string
	budget, sandbox     string
	parallel            int
	noCache             bool
	workers             workerFlags
	// goalText, if set, stands for the goal's file.
	goalText string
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

// workerFlags choose the models, the agent and the council.
type workerFlags struct {
	models, agent, council string
	env, files             []string
}

func (f *workerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.models, "models", "", "models `file` (default the built-in models that have a key)")
	flags.StringVar(&f.agent, "agent", "", "`name`: builtin, claude, codex, acp:CMD or exec:CMD (default builtin, or with no model a CLI with a subscription)")
	flags.StringArrayVar(&f.env, "agent-env", nil, "hand an exec: or acp: agent the variable with this `name`")
	flags.StringArrayVar(&f.files, "agent-file", nil, "hand an exec: or acp: agent this `path`, such as its login")
	flags.StringVar(&f.council, "council", "auto", "`seats`: auto, or rules to ask no model")
	choices(cmd, "agent", "builtin", "claude", "codex")
	choices(cmd, "council", "auto", "rules")
}

type brokerFlags struct{ url string }

func (f *brokerFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "broker", "", "get credentials and keys from the broker at this `URL`, with $"+setup.BrokerTokenVar+" (default $MUSTER_BROKER)")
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

// setupOptions maps flags to the options of package setup.
func (a *app) setupOptions(f missionFlags) setup.Options {
	return setup.Options{
		StateDir: a.stateDir, Ledger: a.ledger, Broker: a.broker.url,
		Repo: f.repo, Base: f.base, Resume: f.resume, Project: f.project,
		Models: f.workers.models, Agent: f.workers.agent, AgentEnv: f.workers.env, AgentFiles: f.workers.files, Council: f.workers.council,
	}
}

// missionConfig returns a configuration that lacks only a plan's digest and the
// callbacks. The caller adds those and then calls a.configure.
func (a *app) missionConfig(ctx context.Context, f missionFlags, o setup.Options) (cfg mission.Config, err error) {
	if f.goal == "" && f.goalText == "" {
		return cfg, usagef("give --goal, a file that says what the run is for")
	}
	goal, err := readText("goal", f.goal)
	if err != nil {
		return cfg, err
	}
	contract, err := readText("contract", f.contract)
	if err != nil {
		return cfg, err
	}
	var budget tier.USD
	if f.budget != "" {
		budget, err = tier.ParseUSD(f.budget)
		if err != nil {
			return cfg, usagef("--budget: %w", err)
		}
	}
	cfg, release, err := setup.FromEnv(ctx, o)
	if err != nil {
		return cfg, err
	}
	a.closers = append(a.closers, release)
	cfg.Goal = cmp.Or(f.goalText, goal)
	cfg.Contract = contract
	cfg.Budget = budget
	cfg.Parallel = f.parallel
	cfg.NoCache = f.noCache
	cfg.Sandbox = f.sandbox
	return cfg, nil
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
