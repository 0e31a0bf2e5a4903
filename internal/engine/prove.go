package engine

import (
	"context"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// proveChange is a unit's proof task: one of its proofs, on its snapshot.
func (x *execution) proveChange(ctx context.Context, u *spec.Unit, command string, change event.Change) error {
	// One that an amendment kept has its proofs run by the full check.
	entry, landed := x.engine.queue.Entry(u.ID)
	if change.Skipped || landed && entry.Snapshot == change.Snapshot || u.IsEffect() && change.RanOn != "" {
		return nil
	}
	run := land.Run{Proof: u.Proof(command), Owner: u.ID, Commit: change.Snapshot}
	failure, err := x.failureOf(ctx, u, run, change)
	if failure == nil || err != nil {
		return err
	}
	lacking, err := x.lacksProgram(ctx, u, run, change, failure.MissingProgram)
	if err != nil {
		return err
	}
	if lacking {
		return fault.Because(fault.Proof, fault.Errorf(fault.Code,
			"`%s` is not installed: install it and resume, or have the plan's setup install it. It failed its proof %w", failure.MissingProgram, failure))
	}
	feedback := "it failed its proof " + failure.Error() + ignoredText(change)
	return x.redoUnlessUndermined(ctx, u, attempt.Outcome{Kind: attempt.ProofFailed, Change: change, Feedback: feedback})
}

// lacksProgram reports whether a proof's missing program is one that no further
// attempt can be expected to supply: the change neither took it away nor names it.
func (x *execution) lacksProgram(ctx context.Context, u *spec.Unit, r land.Run, change event.Change, program string) (bool, error) {
	// What only a script calls may be a function that the task is to write.
	if program == "" || !strings.Contains(r.Proof.Command, program) && strings.Contains(u.Task(), program) {
		return false, nil
	}
	diff, err := x.engine.cfg.Repo.Diff(ctx, change.From, change.Snapshot)
	if err != nil || strings.Contains(diff, program) {
		return false, err
	}
	before, err := x.engine.prover.observe(ctx, r.Before(change.From))
	return !before.Passed(), err
}

// failureOf returns a proof's failure on the change, or nil.
func (x *execution) failureOf(ctx context.Context, u *spec.Unit, r land.Run, change event.Change) (*event.Failure, error) {
	// It speaks of the world, and not of a tree, so no earlier pass can vouch for it.
	if u.IsEffect() && change.Empty() {
		run, err := x.engine.prover.runClean(ctx, r)
		return run.Failure, err
	}
	t, err := x.trialOf(ctx, u, change)
	if err != nil {
		return nil, err
	}
	failure, err := t.proofs[r.Proof.Command].wait(ctx)
	switch {
	case ctx.Err() != nil: // all of the unit's tasks are cancelled together
		t.stop()
	case failure != nil || err != nil:
		t.stopRest()
	}
	return failure, err
}
