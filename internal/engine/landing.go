package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// prove runs one of a unit's proofs on its snapshot.
func (x *execution) prove(ctx context.Context, u *Unit, a swarm.Attempt, work journal.Work) error {
	proof := u.Proofs[slices.Index(u.Args.Proofs, a.Task.Command)]
	prove := x.queue.Prove
	if !work.Changed() {
		prove = x.runProof // it proves an effect, which no tree can vouch for
	}
	failure, err := prove(ctx, proof, u.ID, work.Snapshot)
	if failure == nil || err != nil {
		return err
	}
	if !work.Reused {
		x.noteFailure(u, a, work)
	}
	return redoWork(u, work, "it failed its proof "+failure.Error(), fault.Code)
}

// redoWork sends a unit's change back to its worker. A change for which no
// agent was asked costs no attempt, and one from the cache is dropped.
func redoWork(u *Unit, work journal.Work, feedback string, origin fault.Origin) *swarm.Redo {
	redo := &swarm.Redo{Task: u.ID, Serial: work.Serial, Free: work.Reused, Origin: origin}
	if work.Cached {
		redo.State = encode(carry{Miss: "its cached patch no longer holds: " + firstLine(feedback)})
	} else {
		redo.Feedback, redo.State = feedback, encode(carry{From: work.From, Snapshot: work.Snapshot})
	}
	return redo
}

// land takes a proven change through the last gates and onto the tip.
func (x *execution) land(ctx context.Context, u *Unit, work journal.Work) error {
	commit := ""
	if work.Changed() {
		if _, landed := x.queue.Entry(u.ID); !landed {
			if err := x.vetTests(ctx, u, work); err != nil {
				return err
			}
			if err := x.review(ctx, u, work); err != nil {
				return err
			}
		}
		err := x.queue.Land(ctx, land.Patch{Unit: u.ID, From: work.From, Snapshot: work.Snapshot, Serial: work.Serial, Epoch: work.Epoch, Cached: work.Cached})
		if r, ok := errors.AsType[*land.Rejection](err); ok {
			return errors.Join(x.evictions(), x.sendBack(u, r))
		}
		if errors.Is(err, land.ErrRed) {
			return fault.Wrap(fault.Code, err)
		}
		if err != nil {
			return err
		}
		entry, _ := x.queue.Entry(u.ID)
		commit = entry.Commit
	}
	return x.notify(ctx, u, work, commit)
}

// sendBack turns the queue's rejection into a redo. Only a unit that is to
// blame spends an attempt, or one whose command cannot safely run again.
func (x *execution) sendBack(u *Unit, r *land.Rejection) *swarm.Redo {
	if r.Broke != nil {
		work := journal.Work{From: r.From, Snapshot: r.Snapshot, Serial: r.Serial, Cached: r.Cached, Reused: r.Cached}
		return redoWork(u, work, x.brokeText(u, r.Broke), fault.Code)
	}
	redo := &swarm.Redo{Task: u.ID, Serial: r.Serial, Free: true, State: encode(carry{From: r.From, Snapshot: r.Snapshot, Intact: true})}
	if len(r.Conflicts) > 0 {
		redo.Feedback, redo.Free = conflictLine(r.Conflicts), u.repeatable()
		if !redo.Free {
			redo.State = nil
		}
	}
	return redo
}

// vetTests looks at the tests that a prompt unit wrote. They must not pass its
// proofs without the rest of its change; and the proofs that fail without them
// are recorded, as they rest on the unit's own word.
func (x *execution) vetTests(ctx context.Context, u *Unit, work journal.Work) error {
	if !work.Tests || !u.prompted() {
		return nil
	}
	f, paths, err := x.finding(ctx, u, work.From, work.Snapshot)
	if err != nil {
		return err
	}
	if len(f.Inline) > 0 {
		// Tests in the same file as the code cannot be run apart from it.
		return x.cfg.Journal.Record(ctx, journal.Vetted{Task: u.ID, OwnTests: u.Args.Proofs})
	}
	if f.Other && u.Args.AlreadyPassing != passingRun {
		testsAlone, err := x.only(ctx, work, f.Tests)
		if err != nil {
			return err
		}
		if passes, err := x.allPass(ctx, u, testsAlone); err != nil {
			return err
		} else if passes {
			return redoWork(u, work, "its proofs pass with only its new tests, and none of the rest of its change: "+
				"the tests must fail without the work", fault.Code)
		}
	}
	tests := map[string]bool{}
	for _, path := range f.Tests {
		tests[path] = true
	}
	bare, err := x.only(ctx, work, slices.DeleteFunc(paths, func(path string) bool { return tests[path] }))
	if err != nil {
		return err
	}
	vetted := journal.Vetted{Task: u.ID}
	for _, proof := range u.Proofs {
		if failure, err := x.queue.Prove(ctx, proof, u.ID, bare); err != nil {
			return err
		} else if failure != nil {
			vetted.OwnTests = append(vetted.OwnTests, proof.Command)
		}
	}
	return x.cfg.Journal.Record(ctx, vetted)
}

// allPass reports whether none of a unit's proofs fails on the commit.
func (e *Engine) allPass(ctx context.Context, u *Unit, commit string) (bool, error) {
	for _, proof := range u.Proofs {
		if failure, err := e.queue.Prove(ctx, proof, u.ID, commit); failure != nil || err != nil {
			return false, err
		}
	}
	return true, nil
}

// notify tells a T2 unit's reviewer, once for each change.
func (x *execution) notify(ctx context.Context, u *Unit, work journal.Work, commit string) error {
	told := journal.Notified{Task: u.ID, Snapshot: work.Snapshot}
	if u.Task.Tier != tier.T2 || x.cfg.Notify == nil || journal.View(x.cfg.Journal, func(s *journal.State) bool { return s.Notified[told] }) {
		return nil
	}
	diff, err := x.cfg.Repo.Diff(ctx, work.From, work.Snapshot)
	if err != nil {
		return err
	}
	if err := x.cfg.Notify(ctx, u, commit, diff); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return x.warn(ctx, fmt.Sprintf("the reviewer of %s was not notified: %v", u.Name, err))
	}
	return x.cfg.Journal.Record(ctx, told)
}
