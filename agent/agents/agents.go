package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/acp"
	"github.com/muster/muster/model"
)

// ErrUsage is in the chain when a name, or what goes with it, is wrong.
var ErrUsage = errors.New("bad agent")

// Config is what the agents are made from.
type Config struct {
	// Env is the user's environment, as NAME=value. No agent is handed it.
	Env []string
	// Keys gives API keys to claude and codex. If it is nil, they use the key in
	// Env or, without one, the user's login. If it is set they never use the
	// login, which is not an owner's to spend.
	Keys model.Keys
	// Grant is for an exec: or acp: agent. Its Home and Path default to Env's.
	// An entry of its Env that is only a NAME takes its value from Env.
	Grant agent.Grant
}

// New returns the agent called builtin, claude, codex, exec:CMD or acp:CMD. The
// empty name is builtin. It does not check that a program is installed: it may
// be for another machine to run.
func New(ctx context.Context, name string, cfg Config) (agent.Agent, error) {
	kind, command, hasCommand := strings.Cut(name, ":")
	if hasCommand && (kind == "exec" || kind == "acp") {
		if strings.TrimSpace(command) == "" {
			return nil, fmt.Errorf("%w: %q needs a command after the colon", ErrUsage, name)
		}
		grant, err := cfg.grant()
		if err != nil {
			return nil, err
		}
		if kind == "acp" {
			return acp.New(command, grant), nil
		}
		return agent.Exec(command, grant), nil
	}
	var a agent.Agent
	switch name {
	case "", "builtin":
		a = agent.Builtin()
	case "claude":
		a = cfg.cli(ctx, agent.Claude)
	case "codex":
		a = cfg.cli(ctx, agent.Codex)
	default:
		return nil, fmt.Errorf("%w: %q is not builtin, claude, codex, exec:CMD or acp:CMD", ErrUsage, name)
	}
	return a, nil
}

func (c Config) cli(ctx context.Context, driver func(agent.CLIConfig) *agent.CLI) *agent.CLI {
	a := driver(agent.CLIConfig{Env: c.Env, Keys: c.Keys})
	if c.Keys != nil {
		return a
	}
	if _, err := model.EnvKeys(c.Env).Key(ctx, "", a.Profile().Models[0]); err == nil {
		return a
	}
	if own := driver(agent.CLIConfig{Env: c.Env, Login: true}); own.HasLogin(ctx) {
		return own
	}
	return a
}

func (c Config) grant() (agent.Grant, error) {
	values := map[string]string{}
	for _, pair := range c.Env {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	g := agent.Grant{Files: c.Grant.Files, Home: cmp.Or(c.Grant.Home, values["HOME"]), Path: cmp.Or(c.Grant.Path, values["PATH"])}
	for _, entry := range c.Grant.Env {
		if !strings.Contains(entry, "=") {
			value, ok := values[entry]
			if !ok {
				return g, fmt.Errorf("%w: %s is to be handed to the agent, but is not set", ErrUsage, entry)
			}
			entry += "=" + value
		}
		g.Env = append(g.Env, entry)
	}
	return g, nil
}

// Status is whether one agent program can work on this machine.
type Status struct {
	// Agent is what [New] returns for it. Its profile has its name, and is
	// Unmetered if it would use a login.
	Agent agent.Agent
	// Err is nil if it is usable. Otherwise it says what to do, and wraps
	// [agent.ErrNotInstalled], [agent.ErrNotLoggedIn] or [model.ErrNoKey].
	Err error
}

// Detect reports on Claude Code and Codex, in order of preference: the first
// with no Err is the default for a user with no model. It runs neither program,
// and uses no network.
func Detect(ctx context.Context, env []string) []Status {
	var all []Status
	for _, driver := range []func(agent.CLIConfig) *agent.CLI{agent.Claude, agent.Codex} {
		a := Config{Env: env}.cli(ctx, driver)
		all = append(all, Status{Agent: a, Err: a.Check(ctx, "")})
	}
	return all
}
