package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

// workerFlags choose the models, the agent and the council.
type workerFlags struct {
	models, agent, council string
	env, files             []string
}

func (f *workerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.models, "models", "", "models `file` (default the built-in models that have a key)")
	flags.StringVar(&f.agent, "agent", "", "`name`: builtin, claude, codex, acp:CMD or exec:CMD (default builtin, or with no model a logged-in CLI)")
	flags.StringArrayVar(&f.env, "agent-env", nil, "hand an exec: or acp: agent the variable with this `name`")
	flags.StringArrayVar(&f.files, "agent-file", nil, "hand an exec: or acp: agent this `path`, such as its login")
	flags.StringVar(&f.council, "council", "auto", "`seats`: auto, or rules to ask no model")
	choices(cmd, "agent", "builtin", "claude", "codex")
	choices(cmd, "council", "auto", "rules")
}

// foreign reports whether the agent is a command, which picks its own model.
func (f workerFlags) foreign() bool {
	return strings.HasPrefix(f.agent, "exec:") || strings.HasPrefix(f.agent, "acp:")
}

func (f workerFlags) check() error {
	switch {
	case f.council != "auto" && f.council != "rules":
		return usagef("--council is %q: use auto or rules", f.council)
	case len(f.env)+len(f.files) > 0 && !f.foreign():
		return usagef("--agent-env and --agent-file are for an exec: or acp: agent")
	case slices.ContainsFunc(f.env, func(name string) bool { return strings.Contains(name, "=") }):
		return usagef("--agent-env takes a variable's name, not its value, which would show in the process list")
	}
	for _, path := range f.files {
		if _, err := os.Stat(path); err != nil {
			return usagef("--agent-file: %w", err)
		}
	}
	return nil
}

// readModels returns the models in a file, or with no file the built-in ones.
func readModels(path string) (tier.Registry, error) {
	if path == "" {
		return tier.Builtin(), nil
	}
	models, err := planfile.ReadModels(path)
	if err != nil {
		return nil, usage(err)
	}
	if err := providers.Check(models); err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	return models, nil
}

// chooseWorkers sets the models, their providers, the agent and the council.
func (a *app) chooseWorkers(ctx context.Context, f workerFlags, cfg *mission.Config) error {
	if err := f.check(); err != nil {
		return err
	}
	keys, brokered, err := a.keys(cfg.Env)
	if err != nil {
		return err
	}
	listed, err := readModels(f.models)
	if err != nil {
		return err
	}
	usable := providers.Available(ctx, keys, cfg.Owner, listed)
	cfg.Providers = providers.New(keys)
	switch {
	case f.models != "":
		// A model that the user listed stays, so that its use names the missing key.
		cfg.Models = listed
		if len(usable) == 0 {
			usable = listed
		}
	case !f.foreign():
		cfg.Models = usable
	}

	var loggedIn agent.Agent
	if len(usable) == 0 && !brokered {
		for _, s := range agents.Detect(ctx, cfg.Env) {
			if s.Err == nil && (loggedIn == nil || s.Agent.Profile().Name == f.agent) {
				loggedIn = s.Agent
			}
		}
	}
	if cfg.Agent = loggedIn; f.agent != "" || loggedIn == nil {
		from := agents.Config{Env: cfg.Env, Grant: agent.Grant{Env: f.env, Files: f.files}}
		if brokered {
			from.Keys = keys
		}
		if cfg.Agent, err = agents.New(ctx, f.agent, from); err != nil {
			return usage(err)
		}
	}

	switch {
	case f.council == "rules":
		cfg.Council = []council.Member{}
	case loggedIn != nil:
		m, err := loggedIn.Profile().Models.Route(tier.T3)
		cfg.Council = []council.Member{council.Agent(loggedIn, m)}
		return err
	default:
		cfg.Council = council.Default(usable) // nil if there is no model, which is no choice of the rules alone
	}
	return nil
}
