package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/agent/internal/install"
	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gateway"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// CLIConfig says where to find Claude Code or Codex, and who pays for it.
type CLIConfig struct {
	// Env is the user's environment, as NAME=value. It is read for PATH, the
	// login, and ANTHROPIC_BASE_URL or OPENAI_BASE_URL. It is not handed to the
	// program.
	Env []string
	// Keys gives the task owner's API key, which stays in a loopback gateway that
	// meters each request. It defaults to the keys in Env.
	Keys model.Keys
	// Login uses the user's own login to the program instead, except for a model
	// with a BaseURL or KeyEnv: CLAUDE_CODE_OAUTH_TOKEN, or what `codex login`
	// stored. A subscription is unmetered.
	Login bool
}

// getenv returns the last value of a variable, as a shell would.
func (c CLIConfig) getenv(name string) string { return text.Getenv(c.Env, name) }

// CLI is an agent that drives a maker's own program. The program and the
// commands that it runs have the host's network. It reads no settings, hooks or
// servers from the user's home or from the checkout.
type CLI struct {
	cfg     CLIConfig
	program program
	// retriers holds a *gateway.Retrier for each owner.
	retriers sync.Map
}

// program is what differs between the two.
type program struct {
	name, title, provider string
	npm, baseURLVar       string
	// logIn tells the user how to get a login, as a clause.
	logIn     string
	readLogin func(CLIConfig) (login, error)
	// command returns the arguments after the program's name, and the settings.
	// With a nil gateway it is to use the login.
	command func(CLIConfig, Task, *gateway.Gateway) Command
	// parse takes one line of the program's output.
	parse func(line []byte, o *outcome, rec *transcript.Recorder)
}

func newCLI(cfg CLIConfig, p program) *CLI {
	if cfg.Keys == nil {
		cfg.Keys = model.EnvKeys(cfg.Env)
	}
	return &CLI{cfg: cfg, program: p}
}

// Profile limits the agent to its maker's models.
func (a *CLI) Profile() Profile {
	models := slices.DeleteFunc(tier.Builtin(), func(m tier.Model) bool { return m.Provider != a.program.provider })
	return Profile{Name: a.program.name, Provider: a.program.provider, Models: models, Remote: true, Unmetered: a.cfg.Login}
}

// Check reports, without running the program, why it could not work for an
// owner: it is not installed, or there is no key, or no login that is still valid.
func (a *CLI) Check(ctx context.Context, owner string) error {
	if _, err := a.find(); err != nil {
		return err
	}
	_, _, err := a.credential(ctx, owner, a.Profile().Models[0])
	return err
}

func (a *CLI) find() (install.Program, error) {
	p, ok := install.Find(a.program.name, a.cfg.getenv("PATH"))
	if !ok {
		return p, fault.Errorf(fault.Infra, "%s is %w: there is no %s on PATH; install it with `npm install -g %s`", a.program.title, ErrNotInstalled, a.program.name, a.program.npm)
	}
	return p, nil
}

// credential returns a source of the key for the gateway, or else a subscription.
func (a *CLI) credential(ctx context.Context, owner string, m tier.Model) (func(context.Context) (string, error), login, error) {
	if a.cfg.Login && m.BaseURL == "" && m.KeyEnv == "" {
		l, err := a.login()
		if err != nil || l.key == "" {
			return nil, l, err
		}
		return func(context.Context) (string, error) { return l.key, nil }, login{}, nil
	}
	key := func(ctx context.Context) (string, error) { return a.cfg.Keys.Key(ctx, owner, m) }
	if _, err := key(ctx); err != nil {
		if errors.Is(err, model.ErrNoKey) && m.KeyEnv == "" {
			err = fmt.Errorf("%w, or to use a subscription, %s", err, a.program.logIn)
		}
		return nil, login{}, fault.Errorf(fault.Infra, "%w: %s: %w", model.ErrUnavailable, a.program.title, err)
	}
	return key, login{}, nil
}

// Run runs the program once, with the prompt on its standard input.
func (a *CLI) Run(ctx context.Context, t Task) (Result, error) {
	p := a.program
	if t.Model.Provider != p.provider {
		return Result{}, fault.Errorf(fault.Infra, "%w: %s uses only models of provider %s, and %q is not one", model.ErrUnavailable, p.title, p.provider, t.Model.ID)
	}
	if t.Model.Cloud != "" {
		return Result{}, fault.Errorf(fault.Infra, "%w: %s cannot use %q, which is on %s; use the built-in agent", model.ErrUnavailable, p.title, t.Model.ID, t.Model.Cloud)
	}
	installed, err := a.find()
	if err != nil {
		return Result{}, err
	}
	key, subscription, err := a.credential(ctx, t.Owner, t.Model)
	if err != nil {
		return Result{}, err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var gate *gateway.Gateway
	if key != nil {
		gate, err = a.startGateway(running, t, key, stop)
		if err != nil {
			return Result{}, err
		}
		defer gate.Close()
	}

	rec := transcript.New(t.WorkDir(), t.Log, t.Progress, t.Redact)
	var out outcome
	events := &lineWriter{each: func(line []byte) { p.parse(line, &out, rec) }}
	stderr := transcript.NewStderr()
	c := p.command(a.cfg, t, gate)
	c.Args = append([]string{installed.Path}, c.Args...)
	c.Stdin = strings.NewReader(transcript.Prompt(t.Prompt, t.Schema))
	c.Stdout = events
	c.Stderr = io.MultiWriter(stderr, rec)
	c.Network = true
	c.Read = installed.Read
	c.Secrets = subscription.secrets
	if gate == nil {
		c.Env = append(c.Env, subscription.env...)
		maps.Copy(c.Home, subscription.home)
	} else {
		direct := strings.TrimSuffix("127.0.0.1,"+cmp.Or(a.cfg.getenv("no_proxy"), a.cfg.getenv("NO_PROXY")), ",")
		c.Env = append(c.Env, "NO_PROXY="+direct, "no_proxy="+direct)
	}

	rec.Act("start " + p.title + " with " + t.Model.ID)
	exit, err := t.Shell.Run(running, c)
	events.flush()
	if gate != nil {
		// The last request may yet fail to be settled.
		gate.Close()
	}
	err = cmp.Or(ctx.Err(), context.Cause(running), err)
	if err == nil {
		err = out.err(p, exit, stderr, rec)
	}
	return Result{Answer: transcript.Answer(rec.Redact(out.answer), t.Schema)}, err
}

func (a *CLI) startGateway(ctx context.Context, t Task, key func(context.Context) (string, error), stop func(error)) (*gateway.Gateway, error) {
	retrier, _ := a.retriers.LoadOrStore(t.Owner, gateway.NewRetrier())
	cfg := gateway.Config{Model: t.Model, BaseURL: t.Model.BaseURL, Key: key, Meter: t.Meter, Retrier: retrier.(*gateway.Retrier), Stop: stop}
	if cfg.BaseURL == "" {
		// The built-in prices hold only for the maker's own service.
		cfg.BaseURL = a.cfg.getenv(a.program.baseURLVar)
		cfg.Others = a.Profile().Models
	}
	return gateway.Start(ctx, cfg)
}
