package scaffold

import (
	"context"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/gobuild"
	"github.com/muster/muster/mission/internal/invalid"
)

// Options say what [Init] writes.
type Options struct {
	// Go writes the plan in Go, in a module of its own, and not in YAML.
	Go bool
}

// Result is what [Init] found and wrote.
type Result struct {
	Project
	// Root is the checkout's absolute path. Plan and Files are slash paths from it.
	Root  string `json:"root"`
	Plan  string `json:"plan"`
	Files []File `json:"files"`
}

// Init writes a goal and a plan at the root of the checkout cfg.Repo, or of the
// working directory's. It reads only what is committed, and overwrites no file.
// Of cfg it also uses StateDir and Env. A Repo that is no checkout, or has no
// commit, matches [mission.ErrInvalid].
func Init(ctx context.Context, cfg mission.Config, o Options) (Result, error) {
	r, err := study(ctx, cfg)
	if err != nil {
		return Result{}, err
	}
	if o.Go {
		r.Plan = GoPlan
		r.Files, err = r.goFilesFor(ctx, cfg)
	} else {
		r.Plan = YAMLPlan
		r.Files, err = r.yamlFiles()
	}
	if err != nil {
		return Result{}, err
	}
	if err := write(r.Root, r.Files); err != nil {
		return Result{}, err
	}
	plan := filepath.Join(r.Root, r.Plan)
	if _, err := os.Stat(plan); err != nil {
		return Result{}, invalid.Errorf("%s is there already and has no plan: move it, or leave out --go", filepath.Dir(plan))
	}
	return r, nil
}

// goFilesFor builds on this program's own SDK, or on the folder in MUSTER_SDK.
func (p Project) goFilesFor(ctx context.Context, cfg mission.Config) (files []File, err error) {
	b := gobuild.Builder{StateDir: cfg.StateDir, SDK: gobuild.OwnSDK(), Env: cfg.Env}
	if dir := text.Getenv(cfg.Env, "MUSTER_SDK"); dir != "" {
		b.SDK.Dir, err = filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
	}
	return p.goFiles(ctx, b)
}

// study finds a checkout's root, and the project in its last commit.
func study(ctx context.Context, cfg mission.Config) (Result, error) {
	ws, err := open(ctx, cfg)
	if err != nil {
		return Result{}, err
	}
	defer ws.Close()
	if _, err := os.Stat(filepath.Join(ws.URL(), ".git")); err != nil {
		return Result{}, invalid.Errorf("%s is not a checkout, so there is nowhere to write: clone it first", ws.URL())
	}
	base, err := ws.Fetch(ctx, "")
	if err != nil {
		return Result{}, invalid.Wrap(err)
	}
	project, err := projectAt(ctx, ws, base.Commit)
	return Result{Project: project, Root: ws.URL()}, err
}
