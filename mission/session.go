package mission

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/history"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// session is one process's turn at a run: its start, or a resume. It is the
// [host] of the run's plan. session.go opens and begins it, resume.go takes over
// a stored run, missions.go and questions.go answer the plan, and end.go ends it.
type session struct {
	cfg Config
	id  string
	dir rundir.Run
	// draft is set by open.
	draft    *draft
	observer *observer
	// stood is how a resumed run had ended, if it had.
	stood event.Ended
	// shared says that an earlier session left refs on the remote.
	shared bool
	// budget is set while the session holds a budget that the run shares with others.
	budget *heldBudget

	// beginning is held by begin, which sets engine, and journal for a new run.
	beginning sync.Mutex
	engine    *engine.Engine
	missions  missions
	questions questions

	mu      sync.Mutex
	journal *journal.Writer
	// halted is an error after which the plan may do no more.
	halted error
	// warnings are this session's own, which are not in the ledger.
	warnings []string
}

func (c Config) layout() rundir.State { return rundir.State(c.StateDir) }

// newSession does no IO. cfg has its defaults.
func newSession(cfg Config) *session {
	s := &session{cfg: cfg, id: cfg.Resume}
	if s.id == "" {
		s.id = text.NewID()
	}
	s.dir = cfg.layout().Run(s.id)
	return s
}

func (s *session) runID() string { return s.id }
func (s *session) parallel() int { return s.cfg.Parallel }

// open readies all that the run needs, and stores nothing of it. The caller
// closes the session after an error too.
func (s *session) open(ctx context.Context) (err error) {
	defer fault.Recover(&err, "opening the run")
	if s.cfg.Observe != nil {
		s.observer = newObserver(s.cfg.Observe, s.warn)
	}
	if s.cfg.Resume != "" {
		return s.resume(ctx)
	}
	s.draft, err = draftNew(ctx, s.cfg, s.id)
	if err != nil {
		return err
	}
	if err := s.draft.checkSigning(ctx); err != nil {
		return err
	}
	// An amendment takes these over.
	s.cfg.Budget = s.draft.cfg.Budget
	s.cfg.Portable = s.draft.cfg.Portable
	s.shared = len(s.draft.amended) > 0 && s.draft.amended[0].state.Opened.Shares
	return s.loadAnswers(ctx)
}

// loadAnswers reads what agents have told the plan, in this run and in those that it amends.
func (s *session) loadAnswers(ctx context.Context) error {
	for _, old := range s.draft.amended {
		if err := s.questions.answers.load(ctx, s.cfg.Ledger, old.state.Created.Run); err != nil {
			return err
		}
	}
	if s.cfg.Resume == "" {
		return nil
	}
	return s.questions.answers.load(ctx, s.cfg.Ledger, s.id)
}

// lease makes this session the run's one runner.
func (s *session) lease(ctx context.Context) error {
	replaying := true
	w, err := leaseRun(ctx, s.cfg.Ledger, s.id, func(r ledger.Record) {
		if s.observer != nil {
			s.observer.send(Event{Run: s.id, Record: r, Replayed: replaying})
		}
	})
	replaying = false
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal = w
	return err
}

// leaseRun takes a run's lease, which the caller releases. It hands seen each
// event, earlier ones too.
func leaseRun(ctx context.Context, store ledger.Store, run string, seen func(ledger.Record)) (*journal.Writer, error) {
	w, err := journal.Open(ctx, store, run, seen)
	if errors.Is(err, ledger.ErrLeased) {
		return nil, liveElsewhere(run, err)
	}
	return w, err
}

func liveElsewhere(run string, err error) error {
	return kindError{invalid("run %s is live in another process: wait for it to end, or stop it", run), err}
}

// begin stores a new run, or the start of a resume, the first time it is called.
func (s *session) begin(ctx context.Context) error {
	s.beginning.Lock()
	defer s.beginning.Unlock()
	if s.engine != nil {
		return nil
	}
	d := s.draft
	limit, err := s.settleLimit(ctx)
	if err != nil {
		return err
	}
	opened := event.Opened{Budget: limit, Agent: d.profile.Name, Sandbox: d.site.sandbox(), Portable: s.cfg.Portable, Shares: s.shares()}
	for _, m := range d.models {
		opened.Models = spec.Union(opened.Models, []string{m.ID})
	}
	if s.cfg.Resume == "" {
		if err := s.create(ctx, opened); err != nil {
			return err
		}
	} else if err := s.journal.Record(ctx, opened); err != nil {
		return err
	}
	s.engine = engine.New(s.engineConfig())
	meta, err := json.Marshal(d.created)
	if err != nil {
		return err
	}
	return s.dir.WriteMeta(meta)
}

// create stores a new run, in the place of the one that it amends.
func (s *session) create(ctx context.Context, opened event.Opened) error {
	d := s.draft
	if s.cfg.Amend == nil {
		// A branch that cannot be made is better found before the work is paid for.
		if err := d.site.repo.Store.CheckBranch(ctx, d.created.BranchName()); err != nil {
			return err
		}
	} else {
		old, err := s.takeOver(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = old.Release() }() // every append has been synced
	}
	if err := d.site.repo.Keep(ctx, s.id, s.cfg.Portable, d.created.Base); err != nil {
		return err
	}
	if err := s.lease(ctx); err != nil {
		return err
	}
	return s.journal.Record(ctx, d.created, opened)
}

// stored reports whether the run is in the ledger.
func (s *session) stored() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal != nil
}

func (s *session) engineConfig() engine.Config {
	cfg := s.cfg
	d := s.draft
	c := engine.Config{
		Site: d.site.forEngine(d.created, cfg.Parallel), Ledger: cfg.Ledger, Journal: s.journal,
		Attaches: d.site.fleet, Portable: cfg.Portable, Wait: cfg.Wait,
		Agent: cfg.Agent, Models: d.models, Client: d.site.client, Council: cfg.Council, RulesAlone: cfg.rulesAlone(),
		History: new(history.Open(cfg.StateDir, d.created.Owner)), Learned: cfg.Route == RouteLearned, OutageWait: cfg.OutageWait,
		Earlier: d.amended.forEngine(),
	}
	c.Dir = s.dir
	if s.budget != nil {
		c.SharedBudget = s.budget.pool
	}
	c.Activity = s.activity()
	if !cfg.NoCache {
		c.Cache = &guardedCache{store: cfg.Cache, warn: s.warn}
	}
	if cfg.Notify != nil {
		c.Notify = func(ctx context.Context, u *spec.Unit, commit ids.Commit, diff string) (err error) {
			defer fault.Recover(&err, "Notify")
			return cfg.Notify(ctx, Notice{Run: s.id, Mission: string(u.Mission.ID), Unit: u.ID.Name(), Commit: string(commit), Diff: diff, Proofs: u.Proofs})
		}
	}
	return c
}

// shares reports whether the run has, or will have, refs on the remote.
func (s *session) shares() bool { return s.cfg.Portable || s.cfg.Runner != nil || s.shared }

// confirm asks [Config.Confirm].
func (s *session) confirm(ctx context.Context, p Preview) (err error) {
	defer fault.Recover(&err, "Confirm")
	yes, err := s.cfg.Confirm(ctx, p)
	if err == nil && !yes {
		return ErrDeclined
	}
	return err
}

// left returns what is left of the budget.
func (s *session) left() tier.USD {
	if s.budget != nil {
		return s.budget.left(s.cfg.Budget)
	}
	if !s.stored() {
		return s.draft.left()
	}
	r := s.report()
	return s.cfg.budget(r.Budget).Sub(r.Cost)
}

// halt ends the plan's use of the run with err, unless that has ended already.
func (s *session) halt(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halted == nil {
		s.halted = err
	}
	return err
}

func (s *session) haltedBy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.halted
}

// warn adds to this session's report a failure that stopped nothing.
func (s *session) warn(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, err.Error())
}

// report returns how the run stands. It may be called at any time.
func (s *session) report() Report {
	s.mu.Lock()
	w := s.journal
	warnings := s.warnings
	s.mu.Unlock()
	r := reportOf(new(journal.State))
	if w != nil {
		r = journal.View(w, reportOf)
	}
	r.Run = s.id
	r.Dir = string(s.dir)
	r.Warnings = append(r.Warnings, warnings...)
	return r
}

func (s *session) close(ctx context.Context) {
	if s.draft != nil && s.draft.site != nil {
		s.draft.site.close()
	}
	if s.journal != nil {
		_ = s.journal.Release() // all is recorded
	}
	if s.budget != nil {
		s.budget.release()
	}
	if s.observer != nil {
		s.observer.close(ctx)
	}
}
