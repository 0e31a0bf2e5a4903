package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// maxIdleSites bounds the git processes that a worker keeps for later jobs.
const maxIdleSites = 8

// site is what a worker has open for one owner's repository.
type site struct {
	owner, repo   string
	ws            *workspace.Workspace
	local         *job.Local
	share, obtain *batcher
	users         int
}

func (s *site) close() {
	// Both only tidy up, and what they leave heals when it is next used.
	_ = s.local.Close()
	_ = s.ws.Close()
}

// sites opens each site when a job first needs it.
type sites struct {
	cfg WorkerConfig

	mu   sync.Mutex
	open []*site // the one that was used last is at the end
}

func newSites(cfg WorkerConfig) *sites {
	if cfg.Providers == nil {
		cfg.Providers = model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) {
			return nil, errors.New("this worker has no Providers; see package model/providers")
		})
	}
	if cfg.Agents == nil {
		cfg.Agents = func(name string) (agent.Agent, error) {
			if builtin := agent.Builtin(); name == builtin.Profile().Name {
				return builtin, nil
			}
			return nil, fmt.Errorf("this worker has no agent %q; set WorkerConfig.Agents", name)
		}
	}
	return &sites{cfg: cfg}
}

// acquire returns a site, which the caller must release.
func (all *sites) acquire(ctx context.Context, owner, repo string) (s *site, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if i := slices.IndexFunc(all.open, func(s *site) bool { return s.owner == owner && s.repo == repo }); i >= 0 {
		s = all.open[i]
		all.open = slices.Delete(all.open, i, i+1)
	} else {
		s, err = all.create(ctx, owner, repo)
		if err != nil {
			return nil, err
		}
	}
	s.users++
	all.open = append(all.open, s)
	return s, nil
}

func (all *sites) create(ctx context.Context, owner, repo string) (*site, error) {
	cfg := all.cfg
	state := rundir.State(all.cfg.StateDir)
	ws, err := workspace.Open(ctx, workspace.Config{Repo: repo, Dir: state.Workspaces(), Owner: owner, Credentials: cfg.Credentials, Env: cfg.Env})
	if err != nil {
		return nil, err
	}
	local, err := job.NewLocal(ctx, job.Config{
		Workspace: ws, Dir: state.Jobs(), CacheDir: cfg.BuildCacheDir, Hide: []string{cfg.StateDir}, Env: cfg.Env, FilesDir: cfg.FilesDir,
		Sandbox: cfg.Sandbox, Owner: owner, Models: model.NewClient(cfg.Providers, owner), Agents: cfg.Agents,
	})
	if err != nil {
		return nil, errors.Join(err, ws.Close())
	}
	return &site{owner: owner, repo: repo, ws: ws, local: local, share: newBatcher(ws.Share), obtain: newBatcher(ws.Obtain)}, nil
}

func (all *sites) release(s *site) {
	all.mu.Lock()
	s.users--
	var oldest *site
	if i := slices.IndexFunc(all.open, func(s *site) bool { return s.users == 0 }); i >= 0 && len(all.open) > all.cfg.Slots+maxIdleSites {
		oldest = all.open[i]
		all.open = slices.Delete(all.open, i, i+1)
	}
	all.mu.Unlock()
	if oldest != nil {
		oldest.close()
	}
}

// close closes every site, once all jobs have ended.
func (all *sites) close() {
	for _, s := range all.open {
		s.close()
	}
}
