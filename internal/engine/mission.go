package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/swarm"
)

// execution is the scheduler's executor for one mission.
type execution struct {
	*Engine
	m       *Mission
	rules   *guard.Rules
	skipped map[string]bool
	// briefing is what every agent is told first. It is the same for all, so
	// that a provider can cache it.
	briefing func() (string, error)
	cached   int // entries of the line whose patches are in the cache

	failedMu sync.Mutex
	// failedOn has the units whose last proof failed on a provisional tip.
	failedOn map[string]journal.Work
}

// Run takes an added mission through the council, the baseline and its work,
// and delivers what passed. Its error is that of [swarm.Run], if it got so far.
func (e *Engine) Run(ctx context.Context, m *Mission) error {
	if err := e.preflight(ctx, m); err != nil {
		return err
	}
	skipped, err := e.Baseline(ctx, m)
	if err != nil {
		return err
	}
	start, _ := e.queue.Checked()
	x := &execution{
		Engine: e, m: m, rules: guard.New(e.cfg.Repo, e.commands(), m.Protect),
		skipped: map[string]bool{}, failedOn: map[string]journal.Work{},
		briefing: sync.OnceValues(func() (string, error) { return e.brief(ctx, start) }),
	}
	for _, name := range skipped {
		x.skipped[name] = true
	}
	_, err = swarm.Run(ctx, m.Spec, swarm.Config{
		Executor: x, Checkpoint: x.checkpoint, Parallel: e.cfg.Parallel, Wait: e.cfg.Wait,
		Ledger: e.cfg.Ledger, Run: e.cfg.Meta.Run, Lease: e.cfg.Journal,
	})
	return err
}

// commands returns the guards and proofs of the run so far.
func (e *Engine) commands() []string {
	var lists [][]string
	for _, m := range e.added() {
		lists = append(lists, m.Commands())
	}
	return union(lists...)
}

// Checked returns the commit of the last full check.
func (e *Engine) Checked() string {
	commit, _ := e.queue.Checked()
	return commit
}

// Execute implements [swarm.Executor].
func (x *execution) Execute(ctx context.Context, a swarm.Attempt) (swarm.Outcome, error) {
	u := x.m.byTask[a.Task.ID]
	// An approved start is spent, so it is never handed back. Its needs are
	// behind a full check, and safe from any rewind.
	if a.Approval == nil {
		if err := x.evictions(); err != nil {
			return swarm.Outcome{}, err
		}
	}
	switch a.Task.Kind {
	case swarm.KindWorker:
		work, err := x.work(ctx, u, a)
		if err == nil && work.Changed() {
			err = x.keep(ctx, work.Snapshot)
		}
		return swarm.Outcome{Output: encode(work)}, err
	case swarm.KindMilestone:
		return swarm.Outcome{}, x.milestone(ctx, u)
	}
	input := a.Inputs[a.Task.Needs[0]]
	var work journal.Work
	if err := decode(input.Output, &work); err != nil || work.Skipped {
		return input, err
	}
	if a.Task.Kind == swarm.KindProof {
		return input, x.prove(ctx, u, a, work)
	}
	return input, x.land(ctx, u, work)
}

func (x *execution) milestone(ctx context.Context, u *Unit) error {
	rewound, err := x.queue.CheckMilestone(ctx, &u.Unit)
	if failure, ok := errors.AsType[*land.Failure](err); ok {
		return fault.Errorf(fault.Code, "the milestone's check failed: %w", failure)
	}
	if !rewound {
		return err
	}
	if err := x.evictions(); err != nil {
		return err
	}
	return &swarm.Redo{Free: true} // another task has sent the culprit back already
}

// checkpoint checks the whole tip and delivers it. The scheduler calls it
// before a wave of parking, and whenever nothing else is left to do.
func (x *execution) checkpoint(ctx context.Context, wave []swarm.Task) (string, error) {
	commit, err := x.queue.Check(ctx)
	if errors.Is(err, land.ErrRed) {
		// What passed the last full check is still good.
		return "", errors.Join(fault.Wrap(fault.Code, err), x.Deliver(ctx, false))
	}
	if err != nil {
		return "", err
	}
	if err := x.evictions(); err != nil {
		return "", err
	}
	if len(wave) == 0 { // nothing is running, so each failure has been recorded
		if err := x.pardons(); err != nil {
			return "", err
		}
	}
	if err := x.Deliver(ctx, len(wave) > 0); err != nil {
		return "", err
	}
	return commit, x.cachePatches(ctx)
}

// Deliver moves the run's branch to the last full check. A run that has
// changed nothing gets a branch only if always is set.
func (e *Engine) Deliver(ctx context.Context, always bool) error {
	commit, entries := e.queue.Checked()
	next := journal.Delivered{Branch: "muster/" + e.cfg.Meta.Run, Commit: commit, Units: len(entries)}
	last := journal.View(e.cfg.Journal, func(s *journal.State) journal.Delivered { return s.Delivered })
	if next == last || len(entries) == 0 && !always && last.Branch == "" {
		return nil
	}
	if err := e.cfg.Repo.Deliver(ctx, next.Branch, commit); err != nil {
		return err
	}
	return e.cfg.Journal.Record(ctx, next)
}

// evictions returns a redo for each unit that a rewind took off the tip, and
// that the scheduler still takes for landed; nil if there is none.
func (x *execution) evictions() error {
	evicted := journal.View(x.cfg.Journal, func(s *journal.State) []land.Rejection { return s.Evicted })
	var redos []error
	for _, r := range evicted {
		if u := x.m.byTask[r.Unit]; u != nil {
			redos = append(redos, x.sendBack(u, &r))
		}
	}
	return errors.Join(redos...)
}

// pardons gives another attempt to each unit that failed on top of a commit
// that has since been rewound, as the fault may not have been its own.
func (x *execution) pardons() error {
	state := x.queue.State()
	x.failedMu.Lock()
	defer x.failedMu.Unlock()
	var redos []error
	for id, work := range x.failedOn {
		if work.From != state.Base && !slices.ContainsFunc(state.Line, func(e land.Entry) bool { return e.Commit == work.From }) {
			delete(x.failedOn, id)
			redos = append(redos, &swarm.Redo{Task: id, Free: true, State: encode(carry{From: work.From, Snapshot: work.Snapshot, Intact: true})})
		}
	}
	return errors.Join(redos...)
}
