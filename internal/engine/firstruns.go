package engine

import (
	"context"

	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// overlaps reports whether proofs may run beside an agent unasked. Whoever asks
// for one thing at a time may have tests that cannot run beside others.
func (e *Engine) overlaps() bool { return e.cfg.Parallel > 1 }

// checkBaseline checks where a mission starts, and runs the first agents' proofs
// there, which routing and grading need: one round beside the guards, and one beside
// those agents. Whoever needs such a run meets its error again.
func (e *Engine) checkBaseline(ctx context.Context, m *spec.Mission, b *background) ([]*spec.Unit, error) {
	var runs []land.Run
	if e.overlaps() {
		runs = e.firstRuns(m, 2*e.cfg.Parallel)
	}
	round := min(len(runs), e.cfg.Parallel)
	// No worker runs yet, so the guards can have their places.
	borrowed := int64(min(len(m.Guards), round))
	e.prover.slots.Release(borrowed)
	b.running.Go(func() { _ = e.prover.observeAll(b.ctx, runs[:round]) })
	skipped, err := e.prover.checkBaseline(ctx, e.queue, m, spec.Refuse)
	if err != nil {
		b.stop()
	}
	_ = e.prover.slots.Acquire(context.WithoutCancel(ctx), borrowed) // only its context could fail it
	b.running.Go(func() { _ = e.prover.observeAll(b.ctx, runs[round:]) })
	return skipped, err
}

// firstRuns returns up to limit proofs of the agents' units that will start from the checked commit.
func (e *Engine) firstRuns(m *spec.Mission, limit int) (runs []land.Run) {
	base := e.Checked()
	seen := map[event.Proof]bool{}
	for _, command := range m.Guards {
		seen[m.Guard(command)] = true
	}
	for _, u := range m.Units {
		if !u.IsPrompt() || u.Parks() || len(u.Needs) > 0 || isAskedFirst(u, spec.Refuse) {
			continue
		}
		if state := e.stateOf(u); state.HasPast() {
			continue
		}
		for _, command := range u.Proofs {
			if len(runs) == limit {
				return runs
			}
			if r := (land.Run{Proof: u.Proof(command), Owner: u.ID}); !seen[r.Proof] && !e.prover.mayCollide(r) {
				seen[r.Proof] = true
				runs = append(runs, r.Before(base))
			}
		}
	}
	return runs
}
