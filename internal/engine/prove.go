package engine

import (
	"context"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// proveChange is a unit's proof task: one of its proofs, on its snapshot.
func (x *execution) proveChange(ctx context.Context, u *spec.Unit, command string, change event.Change) error {
	if change.Skipped {
		return nil
	}
	run := land.Run{Proof: u.Proof(command), Owner: u.ID, Commit: change.Snapshot}
	failure, err := x.failureOf(ctx, run, u.IsEffect() && change.Empty())
	if failure == nil || err != nil {
		return err
	}
	if failure.MissingProgram != "" {
		// If it was missing before too, no further attempt can be expected to mend that.
		before, err := x.engine.prover.observe(ctx, run.On(change.From))
		if err != nil {
			return err
		}
		if !before.Passed() && before.Failure.MissingProgram == failure.MissingProgram {
			return fault.Because(fault.Proof, fault.Errorf(fault.Code,
				"`%s` is not installed: install it and resume, or have the plan's setup install it. It failed its proof %w", failure.MissingProgram, failure))
		}
	}
	feedback := "it failed its proof " + failure.Error() + ignoredText(change)
	return x.redoUnlessUndermined(ctx, u, attempt.Outcome{Kind: attempt.ProofFailed, Change: change, Feedback: feedback})
}

// failureOf runs a proof. One that speaks of the world, and not of a tree, is
// always run anew, as no earlier pass can vouch for it.
func (x *execution) failureOf(ctx context.Context, r land.Run, ofTheWorld bool) (*event.Failure, error) {
	if !ofTheWorld {
		return x.engine.queue.Prove(ctx, r)
	}
	run, err := x.engine.prover.runClean(ctx, r)
	return run.Failure, err
}
