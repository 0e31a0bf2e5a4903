package scaffold

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/workspace"
)

// open opens cfg.Repo, or else the working directory. The caller closes it.
func open(ctx context.Context, cfg mission.Config) (*workspace.Workspace, error) {
	if cfg.StateDir == "" {
		return nil, invalid.Errorf("Config.StateDir is empty: set it, or start from mission.FromEnv()")
	}
	dir, err := filepath.Abs(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	state := rundir.State(dir)
	if err := state.Create(); err != nil {
		return nil, err
	}
	ws, err := workspace.Open(ctx, workspace.Config{
		Repo: cmp.Or(cfg.Repo, "."), Dir: state.Workspaces(), Owner: cfg.Owner, Credentials: cfg.Credentials, Env: cfg.Env,
	})
	return ws, invalid.Wrap(err)
}

// projectAt returns the project in a commit that has been fetched.
func projectAt(ctx context.Context, ws *workspace.Workspace, commit string) (Project, error) {
	paths, err := ws.Files(ctx, commit)
	if err != nil {
		return Project{}, err
	}
	return detect(tree{Paths: paths, Read: func(path string) string {
		data, _ := ws.ReadFile(ctx, commit, path)
		return string(data)
	}}), nil
}

// Detect returns the project in the commit that a run of cfg starts from.
func Detect(ctx context.Context, cfg mission.Config) (Project, error) {
	old, err := earlierRun(ctx, cfg)
	if err != nil {
		return Project{}, err
	}
	cfg.Repo = cmp.Or(cfg.Repo, old.Repo)
	cfg.Owner = cmp.Or(cfg.Owner, old.Owner)
	ws, err := open(ctx, cfg)
	if err != nil {
		return Project{}, err
	}
	defer ws.Close()
	base := workspace.Base{Commit: old.Base}
	switch keepsBase := cfg.Resume != "" || cfg.Amend != nil && cfg.Base == "" && !cfg.Uncommitted; {
	case keepsBase:
		if _, missing := ws.Tree(ctx, old.Base); missing != nil {
			_, err = ws.Fetch(ctx, old.Base)
		}
	case cfg.Uncommitted:
		base, err = ws.FetchWorkingTree(ctx, cfg.OwnFiles...)
	default:
		base, err = ws.Fetch(ctx, cfg.Base)
	}
	if errors.Is(err, workspace.ErrNoBase) {
		err = invalid.Wrap(err)
	}
	if err != nil {
		return Project{}, err
	}
	return projectAt(ctx, ws, base.Commit)
}

// earlierRun returns the run that cfg resumes or amends, if any.
func earlierRun(ctx context.Context, cfg mission.Config) (mission.Report, error) {
	run := cfg.Resume
	if cfg.Amend != nil {
		run = cfg.Amend.Run
	}
	if run == "" {
		return mission.Report{}, nil
	}
	runs, err := mission.Open(cfg)
	if err != nil {
		return mission.Report{}, err
	}
	return runs.Status(ctx, run)
}
