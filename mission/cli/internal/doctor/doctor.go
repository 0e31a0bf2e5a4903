package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// Level is how a check came out.
type Level string

// A run can start unless a check has failed. What is absent is not needed.
const (
	OK     Level = "ok"
	Absent Level = "absent"
	Warn   Level = "warn"
	Fail   Level = "fail"
)

// Check is one finding.
type Check struct {
	Name   string `json:"name"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// remoteTimeout bounds the wait for a host that does not answer.
const remoteTimeout = 20 * time.Second

// Machine checks git, the state dir and the sandbox.
func Machine(ctx context.Context, cfg mission.Config) []Check {
	return []Check{git(ctx), stateDir(cfg.StateDir), sandbox(ctx, cfg.Env)}
}

// git leaves the version to [Repository], whose workspace knows what it needs.
func git(ctx context.Context) Check {
	out, err := exec.CommandContext(ctx, "git", "--version").Output()
	if err != nil {
		return Check{"git", Fail, err.Error(), "Install git, and put it on PATH."}
	}
	return Check{"git", OK, strings.TrimSpace(string(out)), ""}
}

func stateDir(dir string) Check {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(dir, "doctor-"); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return Check{"state dir", Fail, err.Error(), "Give --state-dir, or set MUSTER_STATE_DIR, to a folder that you can write to."}
	}
	return Check{"state dir", OK, dir, ""}
}

func sandbox(ctx context.Context, env []string) Check {
	const stronger = "Install bubblewrap and allow unprivileged user namespaces."
	switch level, why := job.Probe(ctx, env); {
	case why != nil && runtime.GOOS == "linux":
		return Check{"sandbox", Fail, why.Error(), stronger + " Inside a container that you trust, you can give --sandbox none."}
	case why != nil:
		return Check{"sandbox", Fail, why.Error(), "Give --sandbox none, and workers then run with all your rights."}
	case level == "landlock":
		return Check{"sandbox", Warn, "landlock: jobs have no private loopback, so tests cannot use TCP", stronger}
	default:
		return Check{"sandbox", OK, level, ""}
	}
}

// Workers checks the models' keys and the agent programs. A key is only looked
// for: whether its provider takes it shows at the first request.
func Workers(ctx context.Context, env []string, models tier.Registry) []Check {
	var checks []Check
	var usable, missing []string
	for _, m := range models {
		if _, err := model.EnvKeys(env).Key(ctx, "", m); err == nil {
			usable = append(usable, m.ID)
		} else if names := model.KeyVariables(m); len(names) > 0 && !slices.Contains(missing, names[0]) {
			missing = append(missing, names[0])
		}
	}
	ready := len(usable) > 0
	for _, s := range agents.Detect(ctx, env) {
		profile := s.Agent.Profile()
		c := Check{profile.Name, OK, "ready, with an API key", ""}
		switch {
		case errors.Is(s.Err, agent.ErrNotInstalled):
			c.Level, c.Detail = Absent, s.Err.Error()
		case s.Err != nil:
			c.Level, c.Detail = Warn, s.Err.Error()
		case profile.Unmetered:
			c.Detail = "ready, with your login; its cost is unmetered"
		}
		checks, ready = append(checks, c), ready || s.Err == nil
	}
	keys := Check{"keys", OK, "found for " + strings.Join(usable, ", "), ""}
	switch {
	case !ready:
		keys = Check{"keys", Warn, "no model or agent is ready, so only command units can run",
			fmt.Sprintf("Set a key (%s), log in to Claude Code or Codex, or give --models or --agent.", strings.Join(missing, ", "))}
	case len(usable) == 0:
		keys.Level, keys.Detail = Absent, "none, so a logged-in agent does the work"
	case len(missing) > 0:
		keys.Detail += "; not set: " + strings.Join(missing, ", ")
	}
	return append([]Check{keys}, checks...)
}

// Repository checks that a run could start from cfg.Repo. A remote is only
// asked for its refs, which shows the right to read and not that to push.
func Repository(ctx context.Context, name string, cfg mission.Config) Check {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	ws, err := workspace.Open(ctx, workspace.Config{Repo: cfg.Repo, Dir: rundir.State(cfg.StateDir).Workspaces(), Owner: cfg.Owner, Credentials: cfg.Credentials, Env: cfg.Env})
	if err != nil {
		return Check{name, Fail, err.Error(), "Run this in a git repository, or give --repo."}
	}
	defer ws.Close()
	c := Check{name, OK, ws.URL() + " can be read", ""}
	if !filepath.IsAbs(ws.URL()) {
		_, err = ws.Branch(ctx, "muster/doctor")
	} else if base, failure := ws.Fetch(ctx, ""); failure != nil {
		err = failure
	} else if c.Detail = fmt.Sprintf("%s, %s at %.12s", ws.URL(), cmp.Or(base.Ref, "HEAD"), base.Commit); len(base.Uncommitted) > 0 {
		c.Detail += fmt.Sprintf("; a run will not see what is uncommitted (%d)", len(base.Uncommitted))
	}
	switch {
	case err == nil:
		return c
	case errors.Is(err, workspace.ErrCredential):
		c.Fix = "Set MUSTER_GIT_TOKEN to a token that can read and push, or make `git push` work in this shell."
	case errors.Is(err, workspace.ErrNoBase):
		c.Fix = "Make a first commit."
	case ctx.Err() != nil:
		err = fmt.Errorf("%s gave no answer in %s", ws.URL(), remoteTimeout)
		fallthrough
	default:
		c.Fix = "Check the address, the network and the host's certificate or SSH key: `git ls-remote` must work."
	}
	return Check{name, Fail, err.Error(), c.Fix}
}
