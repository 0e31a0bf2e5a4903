package job

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/toolchain"
	"github.com/muster/muster/model"
	"github.com/muster/muster/workspace"
)

// Config is what a [Local] runner needs. Workspace and Dir are required.
type Config struct {
	Workspace *workspace.Workspace
	// Dir holds the jobs' temporary folders and build caches. Any number of
	// runners and processes may share it.
	Dir string
	// CacheDir, if set, holds the build caches in place of Dir. There, all the
	// repositories of one owner share them, whatever their state dirs.
	CacheDir string
	// CacheLimit is the size in bytes past which a build cache is dropped, once
	// no job is using it. It is measured hourly. The default is 10 GiB.
	CacheLimit int64
	// Hide lists folders that no job may see, such as the state dir.
	Hide []string
	// Env is the user's environment. A job gets only what chooses a toolchain,
	// and what its [Access] names.
	Env []string
	// FilesDir is the folder that [Access.Files] are taken from.
	FilesDir string
	// Sandbox is "none" or a level: "bwrap", "landlock+ns", "landlock" or
	// "sandbox-exec". Empty or "auto" takes the strongest that works.
	Sandbox string
	// Owner is whose jobs these are. Only the empty owner, the machine's one
	// user, can read the Go modules and Rust crates that this user has downloaded.
	Owner string
	// Models answers the built-in agent.
	Models *model.Client
	// Agents finds an agent by the name in its profile.
	Agents func(name string) (agent.Agent, error)
}

// Local runs jobs on this machine.
type Local struct {
	cfg   Config
	box   *sandbox.Sandbox
	tools *toolchain.Host
	// instance tells this runner from all others.
	instance string
}

var _ Runner = (*Local)(nil)

// NewLocal returns a runner, or an error if the sandbox cannot be had. It clears
// away what a killed runner left in cfg.Dir, and any secret that it left in a
// checkout or a cache.
func NewLocal(ctx context.Context, cfg Config) (*Local, error) {
	if cfg.Workspace == nil || cfg.Dir == "" {
		return nil, errors.New("job.Config needs a Workspace and a Dir")
	}
	hide := slices.Clone(cfg.Hide)
	for _, dir := range []*string{&cfg.Dir, &cfg.CacheDir} {
		if *dir != "" {
			var err error
			*dir, err = realFolder(*dir)
			if err != nil {
				return nil, fmt.Errorf("making the jobs' folder: %w", err)
			}
			hide = append(hide, *dir)
		}
	}
	// The user's working tree may lie in a readable folder, such as /usr/src.
	for _, tree := range []string{cfg.FilesDir, cfg.Workspace.URL()} {
		if tree != "" && exists(filepath.Join(tree, ".git")) {
			hide = append(hide, tree)
		}
	}
	for i, path := range hide {
		var err error
		hide[i], err = filepath.Abs(path)
		if err != nil {
			return nil, err
		}
	}
	box, err := sandbox.New(ctx, sandbox.Config{Level: sandbox.Level(cfg.Sandbox), Env: cfg.Env, Hide: hide})
	if err != nil {
		return nil, err
	}
	// What stays is in no job's way.
	_ = cfg.Workspace.ClearMarked()
	cfg.collect(ctx, math.MaxInt64)
	tools := findToolchains(box, cfg)
	return &Local{cfg: cfg, box: box, tools: tools, instance: rand.Text()}, nil
}

func realFolder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Probe returns the strongest sandbox level that works with this environment,
// or "none" and the reason for each level that does not.
func Probe(ctx context.Context, env []string) (level string, why error) {
	box, err := sandbox.New(ctx, sandbox.Config{Env: env})
	if err != nil {
		return string(sandbox.None), err
	}
	return string(box.Level()), nil
}

// Level returns the sandbox level that jobs run at.
func (l *Local) Level() string { return string(l.box.Level()) }

// Close drops the caches that no runner has used for a month. It does not close
// the workspace.
func (l *Local) Close() error {
	l.cfg.collect(context.Background(), maxIdle)
	return nil
}

// collect is [GC] for the folders of c. Housekeeping must not fail a run.
func (c Config) collect(ctx context.Context, idle time.Duration) {
	for _, dir := range []string{c.Dir, c.CacheDir} {
		if dir != "" {
			_, _ = GC(ctx, dir, idle)
		}
	}
}

// Run implements [Runner].
func (l *Local) Run(ctx context.Context, j Job, h Hooks) (Result, error) {
	isCommand := j.Kind == KindWork && j.Agent == nil
	reachesOut := l.box.Level() == sandbox.None || j.Access.Network || len(j.Access.Env)+len(j.Access.Files) > 0
	j.Clean = j.Clean || j.Effect || isCommand && reachesOut // so that it never runs twice
	res, err := l.runOnce(ctx, j, h)
	if err != nil || res.Origin != fault.Code || res.Clean || !isCommand {
		return res, err
	}
	// Nobody else would ask whether the borrowed Setup is to blame.
	j.Clean = true
	return l.runOnce(ctx, j, h)
}

func (l *Local) runOnce(ctx context.Context, j Job, h Hooks) (res Result, err error) {
	r := &run{Local: l, job: j, hooks: h}
	r.log = newLog(h.Log)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
		err = r.secrets.Error(err)
		res.From = j.Commit
		res.Sandbox = l.Level()
		res.Clean = r.isClean
		res.Failure = oneLine(r.redact(res.Failure))
		res.Answer = r.redact(res.Answer)
	}()
	defer fault.Recover(&err, "job "+j.ID)
	if err := l.check(j); err != nil {
		return Result{}, fault.Errorf(fault.Infra, "job %q %w", j.ID, err)
	}
	return r.do(ctx)
}

func (l *Local) check(j Job) error {
	switch {
	case !slices.Contains([]Kind{KindWork, KindProof, KindAsk, KindSetup}, j.Kind):
		return fmt.Errorf("is of kind %q; the kinds are work, proof, ask and setup", j.Kind)
	case j.Owner != l.cfg.Owner:
		return fmt.Errorf("is for owner %q, and this runner for %q", j.Owner, l.cfg.Owner)
	case j.Commit == "":
		return errors.New("names no commit")
	case j.Kind == KindSetup && (j.Command != "" || j.Agent != nil):
		return errors.New("is of kind setup, which takes no command and no agent")
	case j.Kind != KindSetup && (j.Command == "") == (j.Agent == nil):
		return errors.New("needs either a command or an agent")
	case j.Kind == KindProof && j.Agent != nil:
		return errors.New("is a proof, which an agent cannot do")
	case strings.ContainsRune(j.Command+strings.Join(j.Setup.Commands, "")+strings.Join(j.Env, ""), 0):
		return errors.New("has a NUL in a command or a variable")
	}
	for name, value := range j.Constants {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf("has the constant %q, which cannot be a variable", name)
		}
	}
	return nil
}
