package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cache"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// Repo is what a run needs of a [workspace.Workspace].
type Repo interface {
	land.Git
	guard.Repo
	ID() string
	URL() string
	Fetch(ctx context.Context, ref string) (workspace.Base, error)
	Pick(ctx context.Context, from, to string, paths []string) (string, error)
	Changes(ctx context.Context, from, to string) ([]workspace.Change, error)
	Diff(ctx context.Context, from, to string) (string, error)
	Patch(ctx context.Context, from, to string) ([]byte, error)
	PatchID(ctx context.Context, from, to string) (string, error)
	ApplyPatch(ctx context.Context, onto string, patch []byte) (string, error)
	Context(ctx context.Context, commit string) (workspace.Project, error)
	Keep(ctx context.Context, run string, commits ...string) error
	Share(ctx context.Context, run string, commits ...string) error
	Obtain(ctx context.Context, run string, commits ...string) error
	Unshare(ctx context.Context, run string) error
	Deliver(ctx context.Context, branch, commit string) error
}

// Config is the parts of one run.
type Config struct {
	Meta    journal.Meta
	Dir     rundir.Run // empty keeps no logs
	Ledger  ledger.Store
	Journal *journal.Writer
	Repo    Repo
	Runner  job.Runner
	// Attaches says that Runner can find a job of an earlier process by its id.
	Attaches bool
	Portable bool
	// Cache is nil when patches are not cached.
	Cache cache.Store

	Agent agent.Agent
	// Models are those that Agent can use.
	Models   tier.Registry
	Client   *model.Client
	Council  []council.Member
	Parallel int
	Wait     bool

	Notify   func(ctx context.Context, u *Unit, commit, diff string) error
	Activity func(mission, unit, action string)
}

// Engine runs the missions of one run, one at a time.
type Engine struct {
	cfg     Config
	profile agent.Profile
	book    *budget.Book
	queue   *land.Queue
	// proofs bounds the proofs of workers, landings and checks together.
	proofs *semaphore.Weighted
	// session tells this process's jobs from those of the run's earlier ones.
	session string

	mu       sync.Mutex
	missions []*Mission
	down     map[string]time.Time // models that were unavailable, and when
	patchIDs map[string]string    // by snapshot
	jobs     int
}

// New returns an engine that goes on from the journal's state.
func New(cfg Config) *Engine {
	state := journal.View(cfg.Journal, func(s *journal.State) journal.State { return *s })
	e := &Engine{
		cfg:      cfg,
		profile:  cfg.Agent.Profile(),
		book:     budget.New(cfg.Journal, state.Opened.Budget, state.Spending),
		proofs:   semaphore.NewWeighted(int64(cfg.Parallel)),
		session:  digest([]byte(time.Now().String()))[:8],
		down:     map[string]time.Time{},
		patchIDs: map[string]string{},
	}
	e.queue = land.New(land.Config{
		Git: cfg.Repo, Parallel: cfg.Parallel,
		Unit:    func(id string) *land.Unit { return &e.unit(id).Unit },
		Message: func(id string) string { return e.message(e.unit(id)) },
		Guards:  e.guards,
		Prove:   e.runProof,
		Moved: func(ctx context.Context, m land.Move, tip string) error {
			if err := e.keep(ctx, tip); err != nil {
				return err
			}
			return cfg.Journal.Record(ctx, journal.Moved{Move: m})
		},
		Checked: func(ctx context.Context, floor int, commit string) error {
			return cfg.Journal.Record(ctx, journal.Checked{Floor: floor, Commit: commit})
		},
		Flaky: func(ctx context.Context, p land.Proof, commit string) error {
			return cfg.Journal.Record(ctx, journal.Flaky{Command: p.Command, Commit: commit})
		},
	}, state.Line)
	return e
}

// Add makes a mission's units and guards part of the run. Each mission is
// added, in order, whether or not there is anything left of it to run.
func (e *Engine) Add(m *Mission) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.missions = append(e.missions, m)
}

// OutOfBudget reports whether a request has been refused for want of money.
func (e *Engine) OutOfBudget() bool { return e.book.Ended() }

func (e *Engine) added() []*Mission {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.missions
}

func (e *Engine) unit(task string) *Unit {
	for _, m := range slices.Backward(e.added()) {
		if u := m.byTask[task]; u != nil {
			return u
		}
	}
	return nil
}

func (e *Engine) guards() []land.Proof {
	var guards []land.Proof
	for _, m := range e.added() {
		guards = append(guards, m.guards...)
	}
	return guards
}

func (e *Engine) setting(name string) setting {
	for _, m := range slices.Backward(e.added()) {
		if s, ok := m.settings[name]; ok {
			return s
		}
	}
	return setting{}
}

// Keep makes commits durable, as they must be before the ledger names them.
// Those of a portable run are pushed as well.
func Keep(ctx context.Context, repo Repo, run string, portable bool, commits ...string) error {
	if err := repo.Keep(ctx, run, commits...); err != nil || !portable {
		return err
	}
	return repo.Share(ctx, run, commits...)
}

func (e *Engine) keep(ctx context.Context, commits ...string) error {
	return Keep(ctx, e.cfg.Repo, e.cfg.Meta.Run, e.cfg.Portable, commits...)
}

func (e *Engine) warn(ctx context.Context, message string) error {
	return e.cfg.Journal.Record(ctx, journal.Warning{Message: message})
}
