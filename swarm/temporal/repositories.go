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

// maxIdleRepositories bounds the git processes that a worker keeps for later jobs.
const maxIdleRepositories = 8

// repository is what a worker has open for one owner's repository.
type repository struct {
	owner, repo   string
	ws            *workspace.Workspace
	local         *job.Local
	share, obtain *batcher
	users         int
}

func (r *repository) close() {
	// Both only tidy up, and what they leave heals when it is next used.
	_ = r.local.Close()
	_ = r.ws.Close()
}

// repositories opens each repository when a job first needs it.
type repositories struct {
	cfg WorkerConfig

	mu   sync.Mutex
	open []*repository // the one that was used last is at the end
}

func newRepositories(cfg WorkerConfig) *repositories {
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
	return &repositories{cfg: cfg}
}

// acquire returns a repository, which the caller must release.
func (all *repositories) acquire(ctx context.Context, owner, repo string) (r *repository, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if i := slices.IndexFunc(all.open, func(r *repository) bool { return r.owner == owner && r.repo == repo }); i >= 0 {
		r = all.open[i]
		all.open = slices.Delete(all.open, i, i+1)
	} else {
		r, err = all.create(ctx, owner, repo)
		if err != nil {
			return nil, err
		}
	}
	r.users++
	all.open = append(all.open, r)
	return r, nil
}

func (all *repositories) create(ctx context.Context, owner, repo string) (*repository, error) {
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
	return &repository{owner: owner, repo: repo, ws: ws, local: local, share: newBatcher(ws.Share), obtain: newBatcher(ws.Obtain)}, nil
}

func (all *repositories) release(r *repository) {
	all.mu.Lock()
	r.users--
	var oldest *repository
	if i := slices.IndexFunc(all.open, func(r *repository) bool { return r.users == 0 }); i >= 0 && len(all.open) > all.cfg.Slots+maxIdleRepositories {
		oldest = all.open[i]
		all.open = slices.Delete(all.open, i, i+1)
	}
	all.mu.Unlock()
	if oldest != nil {
		oldest.close()
	}
}

// close closes every repository, once all jobs have ended.
func (all *repositories) close() {
	for _, r := range all.open {
		r.close()
	}
}
