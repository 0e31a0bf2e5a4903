package engine

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/cache"
	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/history"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Config is the parts of one run.
type Config struct {
	Site
	Ledger  ledger.Store
	Journal *journal.Writer
	// Attaches says that the runner can find a job of an earlier process by its id.
	Attaches bool
	Portable bool
	Wait     bool
	// Cache is nil when patches are not cached.
	Cache cache.Store

	Agent agent.Agent
	// Models are those that Agent can use.
	Models  tier.Registry
	Client  *model.Client
	Council []council.Member
	// RulesAlone says that the user chose a council in which no seat reads a diff.
	RulesAlone bool

	// SharedBudget is set if the run draws on one budget with others.
	SharedBudget *budget.Pool

	// History is nil if no outcomes are kept. Learned routes by it.
	History *history.Store
	Learned bool
	// OutageWait is how long a model that has answered before is waited for.
	OutageWait time.Duration

	// Earlier is set in a run that amends others.
	Earlier Earlier

	Notify func(ctx context.Context, u *spec.Unit, commit ids.Commit, diff string) error
}

// Earlier tells the commits of the runs that were amended from those that people made.
type Earlier struct {
	Bases []ids.Commit
	// Commits has the unit of each commit that was on one of their lines.
	Commits map[ids.Commit]ids.Unit
	// Delivered says that one of them has made the branch.
	Delivered bool
}

// Engine runs the missions of one run, one at a time.
type Engine struct {
	cfg     Config
	profile agent.Profile
	book    *budget.Book
	queue   *land.Queue
	jobs    *jobs
	prover  *prover
	commits *commits
	outages outages

	mu    sync.Mutex
	added spec.Missions
	// rules are those of the mission under way.
	rules *protect.Rules

	// mixedJudges maps a stretch's judges and the commit that ends it to the next one's.
	mixedJudges sync.Map
	// kept has the commits that this process has made durable.
	kept sync.Map
}

// New returns an engine that goes on from the journal's state.
func New(cfg Config) *Engine {
	e := &Engine{cfg: cfg, profile: cfg.Agent.Profile()}
	state := journal.View(cfg.Journal, func(s *journal.State) journal.State { return *s })
	e.book = budget.New(cfg.Journal, state.Opened.Budget, state.Spending, cfg.SharedBudget)
	e.jobs = newJobs(cfg.Site, e.Checked)
	e.jobs.book = e.book
	e.prover = newProver(e.jobs, e.missions)
	e.commits = &commits{repo: cfg.Repo, run: cfg.Run}
	e.queue = land.New(land.Config{
		Git: cfg.Repo, Parallel: cfg.Parallel, Missions: e.missions, Prove: e.runForQueue, Record: e.recordLine,
		// Version 1 forbade edits of judges, and did not record those that a plan allowed.
		BaseJudges: cfg.Run.Version > 1,
		Commit:     e.commitOf,
	}, state.Line)
	return e
}

// Add makes a mission's units and guards part of the run. Each mission is
// added, in order, whether or not there is anything left of it to run.
func (e *Engine) Add(m *spec.Mission) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.added = append(e.added, m)
	var commands []string
	for _, m := range e.added {
		commands = spec.Union(commands, m.Commands())
	}
	e.rules = protect.New(e.cfg.Repo, commands, m.Setup.Commands, m.Protect)
}

func (e *Engine) currentRules() *protect.Rules {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.rules
}

// commitOf returns the commit with which a change lands.
func (e *Engine) commitOf(ctx context.Context, c event.Change, tree ids.Tree, parent ids.Commit) (commit ids.Commit, err error) {
	if c.Unit.IsGuest() {
		commit, err = e.commits.like(ctx, c, tree, parent)
	} else {
		commit, err = e.commits.of(ctx, e.missions().Unit(c.Unit), c.Message, tree, parent)
	}
	// A person's commit that has not moved stays as they made it.
	if err != nil || c.Unit.IsGuest() && commit == c.Snapshot {
		return commit, err
	}
	return e.commits.signed(ctx, commit)
}

// runForQueue does whichever kind of run the queue asks for.
func (e *Engine) runForQueue(ctx context.Context, r land.Run) (land.Verdict, error) {
	switch {
	case r.Proof.BaseJudges:
		return e.proveUnderBaseJudges(ctx, r)
	case r.Proof.Command == "":
		return e.prover.proveSetup(ctx, r, e.restless())
	}
	return e.prover.runOnce(ctx, r)
}

func (e *Engine) missions() spec.Missions {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.added
}

// Checked returns the commit of the last full check.
func (e *Engine) Checked() ids.Commit { return e.queue.Line().Checked() }

// recordLine records an event of the line, once the commits in it are durable.
func (e *Engine) recordLine(ctx context.Context, p event.Payload) error {
	if m, ok := p.(event.Moved); ok && len(m.Landed) > 0 {
		if err := e.keep(ctx, m.Landed[len(m.Landed)-1].Commit); err != nil {
			return err
		}
	}
	return e.record(ctx, p)
}

func (e *Engine) record(ctx context.Context, p event.Payload) error {
	return e.cfg.Journal.Record(ctx, p)
}

func (e *Engine) keep(ctx context.Context, commit ids.Commit) error {
	if _, kept := e.kept.Load(commit); kept {
		return nil
	}
	err := e.cfg.Repo.Keep(ctx, e.cfg.Run.Run, e.cfg.Portable, commit)
	if err == nil {
		e.kept.Store(commit, true)
	}
	return err
}

// stateOf returns a copy of what the events say of a unit.
func (e *Engine) stateOf(u *spec.Unit) journal.Unit {
	return journal.View(e.cfg.Journal, func(s *journal.State) journal.Unit { return *s.Unit(u.ID) })
}
