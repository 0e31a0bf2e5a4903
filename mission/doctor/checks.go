package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// remoteTimeout bounds the wait for a host that does not answer.
const remoteTimeout = 20 * time.Second

// git leaves the version to [repository], whose workspace knows what it needs.
func git(ctx context.Context) Check {
	out, err := exec.CommandContext(ctx, "git", "--version").Output()
	if err != nil {
		return Check{"git", Fail, err.Error(), "Install git, and put it on PATH."}
	}
	return Check{"git", OK, strings.TrimSpace(string(out)), ""}
}

func stateDir(dir string) Check {
	if err := tryWriting(dir); err != nil {
		return Check{"state dir", Fail, err.Error(), "Give --state-dir, or set MUSTER_STATE_DIR, to a folder that you can write to."}
	}
	return Check{"state dir", OK, dir, ""}
}

func tryWriting(dir string) error {
	if err := rundir.State(dir).Create(); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, "doctor-")
	if err != nil {
		return err
	}
	return os.Remove(probe)
}

// workers checks the models' keys and the agent programs. A key is only looked
// for: whether its provider takes it shows at the first request.
func workers(ctx context.Context, env []string, models tier.Registry) []Check {
	var checks []Check
	var usable, missing []string
	for _, m := range models {
		if key, err := model.EnvKeys(env).Key(ctx, "", m); key == "" && m.Cloud != "" && m.KeyEnv == "" {
			usable = append(usable, fmt.Sprintf("%s (if you are logged in to %s)", m.ID, m.Cloud))
		} else if err == nil {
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
			c.Level = Absent
			c.Detail = s.Err.Error()
		case s.Err != nil:
			c.Level = Warn
			c.Detail = s.Err.Error()
		case profile.Unmetered:
			c.Detail = "ready, with your login; its cost is unmetered"
		}
		checks = append(checks, c)
		ready = ready || s.Err == nil
	}
	keys := Check{"keys", OK, "found for " + strings.Join(usable, ", "), ""}
	switch {
	case !ready:
		keys = Check{"keys", Warn, "no model or agent is ready, so only command units can run",
			fmt.Sprintf("Set a key (%s), use a subscription as the lines for claude and codex say, or give --models or --agent.", strings.Join(missing, ", "))}
	case len(usable) == 0:
		keys.Level = Absent
		keys.Detail = "none, so a logged-in agent does the work"
	case len(missing) > 0:
		keys.Detail += "; not set: " + strings.Join(missing, ", ")
	}
	return append([]Check{keys}, checks...)
}

// repository checks that a run could start from cfg.Repo. A remote is only
// asked for its refs, which shows the right to read and not that to push.
func repository(ctx context.Context, name string, cfg mission.Config) Check {
	ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
	defer cancel()
	ws, err := workspace.Open(ctx, workspace.Config{Repo: cfg.Repo, Dir: rundir.State(cfg.StateDir).Workspaces(), Owner: cfg.Owner, Credentials: cfg.Credentials, Env: cfg.Env})
	if err != nil {
		return Check{name, Fail, err.Error(), "Run this in a git repository, or give --repo."}
	}
	defer ws.Close()
	detail, err := describe(ctx, ws)
	fix := "Check the address, the network and the host's certificate or SSH key: `git ls-remote` must work."
	switch {
	case errors.Is(err, workspace.ErrSigning):
		fix = "Make `git commit` work in this shell."
	case err == nil:
		return Check{name, OK, detail, ""}
	case errors.Is(err, workspace.ErrCredential):
		fix = "Set MUSTER_GIT_TOKEN to a token that can read and push, or make `git push` work in this shell."
	case errors.Is(err, workspace.ErrNoBase):
		fix = "Make a first commit."
	case ctx.Err() != nil:
		err = fmt.Errorf("%s gave no answer in %s", ws.URL(), remoteTimeout)
	}
	return Check{name, Fail, err.Error(), fix}
}

// describe reads a repository, and says what it found.
func describe(ctx context.Context, ws *workspace.Workspace) (string, error) {
	if !filepath.IsAbs(ws.URL()) {
		_, err := ws.Branch(ctx, "muster/doctor")
		return ws.URL() + " can be read", err
	}
	base, err := ws.Fetch(ctx, "")
	if err != nil {
		return "", err
	}
	detail := fmt.Sprintf("%s, %s at %.12s", ws.URL(), cmp.Or(base.Ref, "HEAD"), base.Commit)
	if len(base.Uncommitted) > 0 {
		detail += fmt.Sprintf("; a run will not see what is uncommitted (%d)", len(base.Uncommitted))
	}
	if format := ws.Signing(); format != "" {
		detail += "; commits are signed (" + format + ")"
	}
	return detail, ws.CheckSigning(ctx)
}
