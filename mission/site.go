package mission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// site is what a run works with, opened for its owner: the repository, the
// sandbox, and the way to the models.
type site struct {
	repo   repo.Repo
	client *model.Client
	runner job.Runner
	// local is this machine's runner, and nil in a simulation.
	local *job.Local
	// fleet says that jobs may run on other machines.
	fleet   bool
	closers []func() error
}

// openSite opens the repository at address. The caller closes the site.
func openSite(ctx context.Context, cfg Config, address, owner string) (_ *site, err error) {
	providers := cfg.Providers
	if providers == nil {
		providers = model.SourceFunc(noProviders)
	}
	s := &site{client: model.NewClient(providers, owner), fleet: cfg.Runner != nil}
	if cfg.backend != nil {
		s.repo, s.runner = cfg.backend()
		return s, nil
	}
	opened := false
	defer func() {
		if !opened { // after a panic in cfg.Runner too
			s.close()
		}
	}()
	ws, err := cfg.workspace(ctx, address, owner)
	if err != nil {
		return nil, asInput(err)
	}
	s.repo = repo.Of(ws)
	s.closers = append(s.closers, ws.Close)
	files := "."
	if filepath.IsAbs(ws.URL()) {
		files = ws.URL()
	}
	s.local, err = job.NewLocal(ctx, job.Config{
		Workspace: ws, Dir: cfg.layout().Jobs(), CacheDir: cfg.BuildCacheDir, Hide: []string{cfg.StateDir}, Env: cfg.Env,
		FilesDir: cmp.Or(cfg.FilesDir, files), Sandbox: cfg.Sandbox, Owner: owner, Models: s.client,
	})
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, s.local.Close)
	s.runner = s.local
	if s.fleet {
		s.runner, err = cfg.Runner(ws, s.local)
		if err != nil {
			return nil, err
		}
	}
	opened = true
	return s, nil
}

func noProviders(_ context.Context, _ string, m tier.Model) (model.Provider, error) {
	return nil, fmt.Errorf("%w: Config.Providers is not set, so %s cannot be called; see package model/providers", model.ErrUnavailable, m.ID)
}

func (c Config) workspace(ctx context.Context, address, owner string) (*workspace.Workspace, error) {
	return workspace.Open(ctx, workspace.Config{Repo: address, Checkout: c.Checkout, Dir: c.layout().Workspaces(), Owner: owner, Credentials: c.Credentials, Env: c.Env})
}

// asInput marks a repository, a base, a branch's name or a key that cannot be used as the caller's mistake.
func asInput(err error) error {
	if errors.Is(err, workspace.ErrNoRepo) || errors.Is(err, workspace.ErrNoBase) || errors.Is(err, workspace.ErrBranchName) || errors.Is(err, workspace.ErrSigning) {
		return invalid("%w", err)
	}
	return err
}

func (s *site) close() {
	for _, release := range slices.Backward(s.closers) {
		_ = release() // what is left behind heals when it is next used
	}
}

// forEngine returns the site as the engine takes it, with no logs.
func (s *site) forEngine(run event.Created, parallel int) engine.Site {
	return engine.Site{Run: run, Repo: s.repo, Runner: s.runner, Parallel: parallel, Unconfined: s.local != nil && s.sandbox() == "none"}
}

func (s *site) sandbox() string {
	if s.local == nil {
		return "none"
	}
	return s.local.Level()
}

// lacks says which of the variables and files are not at hand.
func (s *site) lacks(a job.Access) error {
	// On other machines, the values are the workers' to have.
	if s.local == nil || s.fleet || len(a.Env)+len(a.Files) == 0 {
		return nil
	}
	return s.local.CheckAccess(a)
}
