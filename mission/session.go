package mission

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// session is one process's turn at a run: its start, or a resume.
type session struct {
	cfg     Config
	profile agent.Profile
	// models are those that the agent can use.
	models tier.Registry
	meta   journal.Meta
	dir    rundir.Run
	// uncommitted are the changes in the user's checkout that a new run leaves out.
	uncommitted []string
	// stood is how a resumed run had ended, if it had.
	stood journal.Ended
	// shared says that an earlier session left refs on the remote.
	shared bool
	dry    bool

	repo    engine.Repo
	local   *job.Local
	runner  job.Runner
	client  *model.Client
	closers []func() error

	// beginMu guards what begin sets: journal, for a new run, and engine.
	beginMu sync.Mutex
	journal *journal.Writer
	engine  *engine.Engine
	specs   map[string]journal.Spec
	answers answers

	observer *observer
	trackMu  sync.Mutex
	tracker  Tracker
}

func (c Config) layout() rundir.State { return rundir.State(c.StateDir) }

// newRunID sorts by time, and is safe as a path and in a ref.
func newRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
}

// open readies all that a run needs, and stores nothing of it.
func open(ctx context.Context, cfg Config) (_ *session, err error) {
	if cfg, err = cfg.withDefaults(); err != nil {
		return nil, err
	}
	if err := cfg.layout().Create(); err != nil {
		return nil, err
	}
	s := &session{cfg: cfg, profile: cfg.Agent.Profile(), specs: map[string]journal.Spec{}}
	s.models = usable(cfg.Models, s.profile)
	if cfg.Observe != nil {
		s.observer = newObserver(cfg.Observe, s.warn)
	}
	defer func() {
		if err != nil {
			s.close(ctx)
		}
	}()
	defer fault.Recover(&err, "opening the run") // the lease must not outlive it
	if cfg.Resume != "" {
		return s, s.resume(ctx)
	}
	s.meta = journal.Meta{
		Version: journal.Version, Run: newRunID(), Goal: cfg.Goal, Contract: cfg.Contract, PlanDigest: cfg.PlanDigest,
		Owner: cfg.Owner, Created: time.Now().UTC(),
	}
	s.dir = cfg.layout().Run(s.meta.Run)
	if err := s.connect(ctx, cfg.Repo); err != nil {
		return nil, err
	}
	base, err := s.repo.Fetch(ctx, cfg.Base)
	if err != nil {
		return nil, asInput(err)
	}
	s.meta.Repo, s.meta.Base, s.meta.BaseRef, s.meta.DefaultBranch = s.repo.URL(), base.Commit, base.Ref, base.DefaultBranch
	s.uncommitted = base.Uncommitted
	return s, nil
}

// asInput marks a repository or a base that does not exist as the caller's mistake.
func asInput(err error) error {
	if errors.Is(err, workspace.ErrNoRepo) || errors.Is(err, workspace.ErrNoBase) {
		return invalid("%w", err)
	}
	return err
}

// usable returns the models that an agent can work with.
func usable(models tier.Registry, p agent.Profile) tier.Registry {
	models = slices.DeleteFunc(slices.Clone(models), func(m tier.Model) bool { return p.Provider != "" && m.Provider != p.Provider })
	if len(models) == 0 {
		return p.Models
	}
	return models
}

func (c Config) workspace(ctx context.Context, repo, owner string) (*workspace.Workspace, error) {
	return workspace.Open(ctx, workspace.Config{Repo: repo, Dir: c.layout().Workspaces(), Owner: owner, Credentials: c.Credentials, Env: c.Env})
}

// connect opens the repository and the sandbox, for the run's owner.
func (s *session) connect(ctx context.Context, repo string) error {
	cfg := s.cfg
	providers := cfg.Providers
	if providers == nil {
		providers = model.SourceFunc(func(_ context.Context, _ string, m tier.Model) (model.Provider, error) {
			return nil, fmt.Errorf("%w: Config.Providers is not set, so %s cannot be called; see package model/providers", model.ErrUnavailable, m.ID)
		})
	}
	s.client = model.NewClient(providers, s.meta.Owner)
	if cfg.backend != nil {
		s.repo, s.runner = cfg.backend()
		return nil
	}
	ws, err := cfg.workspace(ctx, repo, s.meta.Owner)
	if err != nil {
		return asInput(err)
	}
	s.repo, s.closers = ws, append(s.closers, ws.Close)
	files := "."
	if filepath.IsAbs(ws.URL()) {
		files = ws.URL()
	}
	if s.local, err = job.NewLocal(ctx, job.Config{
		Workspace: ws, Dir: cfg.layout().Jobs(), CacheDir: cfg.BuildCacheDir, Hide: []string{cfg.StateDir}, Env: cfg.Env,
		FilesDir: cmp.Or(cfg.FilesDir, files), Sandbox: cfg.Sandbox, Owner: s.meta.Owner, Models: s.client,
	}); err != nil {
		return err
	}
	s.runner, s.closers = s.local, append(s.closers, s.local.Close)
	if cfg.Runner != nil {
		s.runner, err = cfg.Runner(ws, s.local)
	}
	return err
}

func (s *session) sandbox() string {
	if s.local == nil {
		return "none"
	}
	return s.local.Level()
}

// lease makes this session the run's one runner.
func (s *session) lease(ctx context.Context, run string) (err error) {
	replaying := true
	defer func() { replaying = false }()
	s.journal, err = journal.Open(ctx, s.cfg.Ledger, run, func(r ledger.Record) {
		e := Event{Run: run, Record: r, Replayed: replaying}
		s.trackMu.Lock()
		s.tracker.Apply(e)
		s.trackMu.Unlock()
		if s.observer != nil {
			s.observer.send(e)
		}
	})
	if errors.Is(err, ledger.ErrLeased) {
		return kindError{invalid("run %s is live in another process: wait for it to end, or stop it", run), err}
	}
	if err == nil {
		s.closers = append(s.closers, s.journal.Release)
	}
	return err
}

// begin stores a new run, or the start of a resume, the first time it is called.
func (s *session) begin(ctx context.Context) error {
	s.beginMu.Lock()
	defer s.beginMu.Unlock()
	if s.engine != nil {
		return nil
	}
	cfg := s.cfg
	opened := journal.Opened{Budget: cfg.Budget, Agent: s.profile.Name, Sandbox: s.sandbox(), Portable: cfg.Portable, Shares: s.shares()}
	if !opened.Budget.IsSet() {
		opened.Budget = s.storedBudget()
	}
	events := []journal.Payload{opened}
	if cfg.Resume == "" {
		if s.dir != "" {
			if err := engine.Keep(ctx, s.repo, s.meta.Run, cfg.Portable, s.meta.Base); err != nil {
				return err
			}
		}
		if err := s.lease(ctx, s.meta.Run); err != nil {
			return err
		}
		events = []journal.Payload{s.meta, opened}
	}
	if err := s.journal.Record(ctx, events...); err != nil {
		return err
	}
	s.engine = engine.New(s.engineConfig())
	if s.dir == "" {
		return nil
	}
	meta, err := json.Marshal(s.meta)
	if err != nil {
		return err
	}
	return s.dir.WriteMeta(meta)
}

// begun reports whether the run is stored.
func (s *session) begun() bool {
	s.beginMu.Lock()
	defer s.beginMu.Unlock()
	return s.journal != nil
}

func (s *session) storedBudget() tier.USD {
	if budget := s.report().Budget; budget.IsSet() {
		return budget
	}
	return tier.Dollars(10)
}

func (s *session) engineConfig() engine.Config {
	cfg := s.cfg
	c := engine.Config{
		Meta: s.meta, Dir: s.dir, Ledger: cfg.Ledger, Journal: s.journal, Repo: s.repo, Runner: s.runner,
		Attaches: cfg.Runner != nil, Portable: cfg.Portable, Agent: cfg.Agent, Models: s.models, Client: s.client,
		Council: cfg.Council, Parallel: cfg.Parallel, Wait: cfg.Wait, Activity: s.activity(),
	}
	if !cfg.NoCache {
		c.Cache = &guardedCache{store: cfg.Cache, warn: s.warn}
	}
	if cfg.Notify != nil {
		c.Notify = func(ctx context.Context, u *engine.Unit, commit, diff string) (err error) {
			defer fault.Recover(&err, "Notify")
			mission, _, _ := strings.Cut(u.ID, "/")
			return cfg.Notify(ctx, Notice{Run: s.meta.Run, Mission: mission, Unit: u.Name, Commit: commit, Diff: diff, Proofs: u.Args.Proofs})
		}
	}
	return c
}

// shares reports whether the run has, or will have, refs on the remote.
func (s *session) shares() bool { return s.cfg.Portable || s.cfg.Runner != nil || s.shared }

func (s *session) report() Report {
	s.trackMu.Lock()
	defer s.trackMu.Unlock()
	r := s.tracker.Report()
	r.Run, r.Dir = s.meta.Run, string(s.dir)
	return r
}

func (s *session) close(ctx context.Context) {
	for _, release := range slices.Backward(s.closers) {
		_ = release() // all is recorded, and what is left behind heals when it is next used
	}
	if s.observer != nil {
		s.observer.close(ctx)
	}
}
