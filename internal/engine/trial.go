package engine

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// trial starts all the runs that one change needs at once, so that the change
// waits for one run, and not for one after another. It decides nothing. Each
// proof task takes its own proof's result. The rest is only remembered, for the
// old judges and the full check to find.
type trial struct {
	serial   int
	snapshot ids.Commit
	proofs   map[string]*future[*event.Failure]
	rest     *future[struct{}]
	// stopRest drops the runs that a failed proof has made needless.
	stop, stopRest context.CancelFunc
}

// trials has the trial of each unit whose change is on its way to the line.
//
// A redo cancels a unit's tasks, and starts its next attempt without waiting for them. So
// a cancelled task may find the next attempt's trial here, and must leave it alone.
type trials struct {
	mu     sync.Mutex
	byUnit map[ids.Unit]*trial
}

// take removes and returns the unit's trial. It returns nil if there is none, or ctx is done.
func (all *trials) take(ctx context.Context, unit ids.Unit) *trial {
	all.mu.Lock()
	defer all.mu.Unlock()
	if ctx.Err() != nil {
		return nil
	}
	t := all.byUnit[unit]
	delete(all.byUnit, unit)
	return t
}

// drop stops the unit's trial, if it has one.
func (all *trials) drop(ctx context.Context, unit ids.Unit) {
	if t := all.take(ctx, unit); t != nil {
		t.stop()
	}
}

// finish waits for the rest of the unit's trial. Whoever needs one of those runs
// meets its error again.
func (all *trials) finish(ctx context.Context, unit ids.Unit) error {
	if t := all.take(ctx, unit); t != nil {
		defer t.stop()
		_, _ = t.rest.wait(ctx)
	}
	return ctx.Err()
}

// trialOf returns the change's trial, which it starts if need be.
func (x *execution) trialOf(ctx context.Context, u *spec.Unit, change event.Change) (*trial, error) {
	all := x.trials
	all.mu.Lock()
	defer all.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := all.byUnit[u.ID]
	if t != nil && t.serial == change.Serial && t.snapshot == change.Snapshot {
		return t, nil
	}
	if t != nil {
		t.stop()
	}
	t = x.startTrial(u, change)
	all.byUnit[u.ID] = t
	return t, nil
}

func (x *execution) startTrial(u *spec.Unit, change event.Change) *trial {
	t := &trial{serial: change.Serial, snapshot: change.Snapshot, proofs: map[string]*future[*event.Failure]{}}
	ctx, stop := context.WithCancel(x.background.ctx)
	restCtx, stopRest := context.WithCancel(ctx)
	t.stop = stop
	t.stopRest = stopRest
	planned := sync.OnceValues(func() (trialPlan, error) { return x.planTrial(ctx, u, change) })
	for _, command := range u.Proofs {
		if t.proofs[command] != nil {
			continue
		}
		t.proofs[command] = inBackground(x.background, func() (*event.Failure, error) {
			plan, err := planned()
			if err != nil {
				return nil, err
			}
			return x.engine.queue.Prove(ctx, plan.proofs[command])
		})
	}
	t.rest = inBackground(x.background, func() (struct{}, error) {
		plan, err := planned()
		if err != nil {
			return struct{}{}, err
		}
		return struct{}{}, x.engine.runRest(restCtx, plan)
	})
	return t
}

// trialPlan is what a trial runs.
type trialPlan struct {
	// proofs, by their commands, and guards run on the change.
	proofs map[string]land.Run
	guards []land.Run
	// others run on the trees that the change is compared with.
	others []land.Run
}

// planTrial asks for a clean run wherever one will be needed, as advice would
// then only be a run more.
func (x *execution) planTrial(ctx context.Context, u *spec.Unit, change event.Change) (trialPlan, error) {
	plan := trialPlan{proofs: map[string]land.Run{}}
	j := x.newJudging(u, change)
	judged := isAgents(u, change) && !change.Empty()
	if judged {
		if err := j.prepare(ctx); err != nil {
			return plan, err
		}
	}
	// The full check will be of this very commit, and can share the wait for its proofs.
	isFinal := x.isLastToLand(u, change) && slices.ContainsFunc(j.proofs, func(r land.Run) bool {
		return !x.engine.queue.HasPassed(ctx, r.On(change.Snapshot))
	})
	for _, r := range j.proofs {
		r.Clean = isFinal || judged && j.lacksCleanRun(r)
		plan.proofs[r.Proof.Command] = r.On(change.Snapshot)
	}
	// Judging and the full check will make the other runs, in turn.
	if x.engine.prover.mayCollide(slices.Concat(j.proofs, j.guards)...) {
		return plan, nil
	}
	if judged {
		plan.others = j.otherRuns()
	}
	for _, r := range j.guards {
		r.Clean = isFinal || judged && j.lacksCleanRun(r)
		if r.Clean && plan.proofs[r.Proof.Command].Proof != r.Proof {
			plan.guards = append(plan.guards, r.On(change.Snapshot))
		}
	}
	return plan, nil
}

func (e *Engine) runRest(ctx context.Context, plan trialPlan) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range plan.guards {
		group.Go(func() error {
			_, err := e.queue.Probe(ctx, r)
			return err
		})
	}
	group.Go(func() error { return e.prover.observeAll(ctx, plan.others) })
	return group.Wait()
}
