package setup

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

// ReadModels returns the models in a file, or for "" the built-in ones. Each
// must have a provider that this build can call.
func ReadModels(path string) (tier.Registry, error) {
	if path == "" {
		return tier.Builtin(), nil
	}
	models, err := planfile.ReadModels(path)
	if err != nil {
		return nil, invalid.Wrap(err)
	}
	if err := providers.Check(models); err != nil {
		return nil, invalid.Errorf("%s: %w", path, err)
	}
	return models, nil
}

// agentIsCommand reports whether the agent is a command, which picks its own model.
func (o Options) agentIsCommand() bool {
	return strings.HasPrefix(o.Agent, "exec:") || strings.HasPrefix(o.Agent, "acp:")
}

func (o Options) checkAgent() error {
	switch {
	case !slices.Contains([]string{"", "auto", "rules"}, o.Council):
		return invalid.Errorf("--council is %q: use auto or rules", o.Council)
	case len(o.AgentEnv)+len(o.AgentFiles) > 0 && !o.agentIsCommand():
		return invalid.Errorf("--agent-env and --agent-file are for an exec: or acp: agent")
	}
	return o.checkGrant()
}

func (o Options) checkGrant() error {
	if slices.ContainsFunc(o.AgentEnv, func(name string) bool { return strings.Contains(name, "=") }) {
		return invalid.Errorf("--agent-env takes a variable's name, not its value, which would show in the process list")
	}
	for _, path := range o.AgentFiles {
		if _, err := os.Stat(path); err != nil {
			return invalid.Errorf("--agent-file: %w", err)
		}
	}
	return nil
}

// chooseAgent sets the models, their providers, the agent and the council.
func (o Options) chooseAgent(ctx context.Context, cfg *mission.Config) error {
	if err := o.checkAgent(); err != nil {
		return err
	}
	keys, brokered, err := o.keys(cfg.Env)
	if err != nil {
		return err
	}
	listed, err := ReadModels(o.Models)
	if err != nil {
		return err
	}
	usable := providers.Available(ctx, keys, cfg.Owner, listed)
	cfg.Providers = source(keys, brokered)
	switch {
	case o.Models != "":
		// A model that the user listed stays, so that its use names the missing key.
		cfg.Models = listed
		if len(usable) == 0 {
			usable = listed
		}
	case !o.agentIsCommand():
		cfg.Models = usable
	}

	var loggedIn agent.Agent
	if len(usable) == 0 && !brokered {
		loggedIn = o.loggedInAgent(ctx, cfg.Env)
	}
	cfg.Agent = loggedIn
	if o.Agent != "" || loggedIn == nil {
		from, err := o.agentsConfig(cfg.Env)
		if err != nil {
			return err
		}
		cfg.Agent, err = agents.New(ctx, o.Agent, from)
		if err != nil {
			return invalid.Wrap(err)
		}
	}
	cfg.Council, err = o.seats(usable, loggedIn)
	return err
}

// loggedInAgent returns the agent that o names if it is ready, or else the first that is, or nil.
func (o Options) loggedInAgent(ctx context.Context, env []string) (found agent.Agent) {
	for _, s := range agents.Detect(ctx, env) {
		if s.Err == nil && (found == nil || s.Agent.Profile().Name == o.Agent) {
			found = s.Agent
		}
	}
	return found
}

func (o Options) agentsConfig(env []string) (agents.Config, error) {
	from := agents.Config{Env: env, Grant: agent.Grant{Env: o.AgentEnv, Files: o.AgentFiles}}
	keys, brokered, err := o.keys(env)
	if brokered {
		from.Keys = keys
	}
	return from, err
}

// seats returns the council. It is empty and not nil only if the user chose
// the rules alone, since that lets T3 units land unread.
func (o Options) seats(usable tier.Registry, loggedIn agent.Agent) ([]council.Member, error) {
	switch {
	case o.Council == "rules":
		return []council.Member{}, nil
	case loggedIn != nil:
		m, err := loggedIn.Profile().Models.Route(tier.T3)
		return []council.Member{council.Agent(loggedIn, m)}, err
	}
	return council.Default(usable), nil // nil if there is no model
}
