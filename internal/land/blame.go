package land

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

const (
	// failuresToConvict is how often a proof must fail on a commit before
	// anything is held against that commit.
	failuresToConvict = 2
	// extraRuns is how many more times a proof runs on a commit on which it has
	// both failed and passed, and how often it must pass on the parent.
	extraRuns = 5
)

// nobody is the culprit of a breach that no entry is to blame for.
const nobody = -1

// breach is a proof that does not hold at the top of a span.
type breach struct {
	due
	failure *event.Failure
	// culprit is the index of the entry to blame, once [evidence.blame] has looked.
	culprit int
	// convicted says that the culprit is known already.
	convicted bool
}

// findBreach returns the first of the proofs that does not hold at the top of s,
// or nil. One that both fails and passes there is held against an entry only if
// that entry can be shown to have made it so; otherwise it is reported as flaky.
func (e *evidence) findBreach(ctx context.Context, s span, list []due, clean bool) (*breach, error) {
	failed := make([]bool, len(list))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(e.queue.cfg.Parallel)
	intermittent := e.queue.Line().Intermittent
	for i, d := range list {
		group.Go(func() error {
			if clean && e.wasLucky(d, s.tip()) {
				failed[i] = true
				return nil
			}
			if clean && len(s.entries) > 0 && slices.Contains(intermittent, d.proof) {
				// One pass says little of a proof that a change has unsettled before.
				steady, err := e.steady(groupCtx, d, s.tip())
				failed[i] = !steady
				return err
			}
			failure, err := e.firstLook(groupCtx, d, s.tip(), clean)
			failed[i] = failure != nil || clean && e.wasLucky(d, s.tip())
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, d := range list {
		if !failed[i] {
			continue
		}
		t, err := e.untilPass(ctx, d, s.tip(), failuresToConvict)
		if err != nil {
			return nil, err
		}
		if t.passes == 0 {
			return &breach{due: d, failure: t.last, culprit: nobody}, nil
		}
		if b, err := e.blameIntermittent(ctx, s, d); b != nil || err != nil {
			return b, err
		}
	}
	return nil, nil
}

// wasLucky reports whether d has passed on the commit and failed a probe there, as
// when an agent checks until it passes. It counts both runs.
func (e *evidence) wasLucky(d due, commit ids.Commit) bool {
	failure := e.queue.passes.failedProbe(d.proof, commit)
	if failure != nil {
		t := e.tally(d, commit)
		*t = tally{passes: max(t.passes, 1), failures: max(t.failures, 1), last: failure}
	}
	return failure != nil
}

// blame finds the entry that broke b's proof: one on whose commit it fails twice,
// and on whose parent it passes. It returns nil if the proof turns out to be flaky.
//
// Only fresh runs count, since a proof can go red for reasons outside the tree.
func (e *evidence) blame(ctx context.Context, s span, b *breach) (*breach, error) {
	if b.convicted || s.suspects(b.due) == 0 {
		return b, nil
	}
	passesOnce := func(commit ids.Commit) (bool, error) {
		t, err := e.untilPass(ctx, b.due, commit, 1)
		return err == nil && t.passes > 0, err
	}
	for good := s.firstSuspect(b.due); ; {
		suspect, err := s.bisect(good, passesOnce)
		if err != nil {
			return nil, err
		}
		after, err := e.untilPass(ctx, b.due, s.at(suspect+1), failuresToConvict)
		if err != nil {
			return nil, err
		}
		if after.passes > 0 {
			// A stray failure misled the search. The break is further up.
			if err := e.reportFlaky(ctx, b.due, s.at(suspect+1)); err != nil {
				return nil, err
			}
			good = suspect + 1
			continue
		}
		return e.convict(ctx, s, b, suspect, after.last)
	}
}

// convict decides on an entry on whose commit b's proof has failed twice.
func (e *evidence) convict(ctx context.Context, s span, b *breach, suspect int, failure *event.Failure) (*breach, error) {
	guilty := &breach{due: b.due, failure: failure, culprit: suspect, convicted: true}
	before, err := e.untilPass(ctx, b.due, s.without(suspect, b.due), failuresToConvict)
	switch {
	case err != nil:
		return nil, err
	case before.passes == 0 && suspect < b.since && (b.proof.BaseJudges || !s.entries[suspect].Clean):
		// No clean run ever said that the unit's own proof passes.
		return guilty, nil
	case before.passes == 0:
		return b, nil
	case before.failures == 0:
		return guilty, nil
	}
	// The proof is unsteady without the suspect, so two failures may be chance.
	after, err := e.untilPass(ctx, b.due, s.tip(), failuresToConvict+extraRuns)
	if err != nil {
		return nil, err
	}
	if after.passes > 0 {
		return e.blameIntermittent(ctx, s, b.due)
	}
	return guilty, e.reportFlaky(ctx, b.due, s.without(suspect, b.due))
}

// blameIntermittent looks into a proof that has both failed and passed at the top
// of s. It convicts an entry on whose commit the proof fails twice within seven
// runs, and without which it passes five times. Anything less is reported as
// flaky, and gives nil.
func (e *evidence) blameIntermittent(ctx context.Context, s span, d due) (*breach, error) {
	if s.suspects(d) == 0 {
		return nil, e.reportFlaky(ctx, d, s.tip())
	}
	again, err := e.failsAgain(ctx, d, s.tip())
	if err != nil {
		return nil, err
	}
	if again == nil {
		return nil, e.reportFlaky(ctx, d, s.tip())
	}
	suspect, err := s.bisect(s.firstSuspect(d), func(commit ids.Commit) (bool, error) { return e.steady(ctx, d, commit) })
	if err != nil {
		return nil, err
	}
	steadyBefore, err := e.steady(ctx, d, s.without(suspect, d))
	if err != nil {
		return nil, err
	}
	if !steadyBefore {
		return nil, e.reportFlaky(ctx, d, s.tip())
	}
	failure, err := e.failsAgain(ctx, d, s.at(suspect+1))
	if err != nil {
		return nil, err
	}
	if failure == nil {
		return nil, e.reportFlaky(ctx, d, s.tip())
	}
	failure.Intermittent = true
	return &breach{due: d, failure: failure, culprit: suspect, convicted: true}, nil
}

// failsAgain returns the second failure of d on the commit, if there is one
// within the extra runs.
func (e *evidence) failsAgain(ctx context.Context, d due, commit ids.Commit) (*event.Failure, error) {
	t, err := e.runWhile(ctx, d, commit, func(t *tally) bool {
		return t.failures < failuresToConvict && t.runs() < failuresToConvict+extraRuns
	})
	if err != nil || t.failures < failuresToConvict {
		return nil, err
	}
	return t.last, nil
}

// steady reports whether d passes five times on the commit, and never fails.
func (e *evidence) steady(ctx context.Context, d due, commit ids.Commit) (bool, error) {
	t, err := e.runWhile(ctx, d, commit, func(t *tally) bool { return t.failures == 0 && t.passes < extraRuns })
	return err == nil && t.failures == 0, err
}

func (e *evidence) reportFlaky(ctx context.Context, d due, commit ids.Commit) error {
	return e.queue.cfg.Record(ctx, event.Flaky{Command: d.proof.Command, Commit: commit})
}

// firstSuspect returns the index of the first entry of s that could have broken
// d: the one that brought it, or the span's first.
func (s span) firstSuspect(d due) int { return max(0, d.since-1) }

func (s span) suspects(d due) int { return len(s.entries) - s.firstSuspect(d) }

// without returns the commit on which d should pass if entry i broke it: its
// parent, or for the entry that brought d, its own snapshot.
func (s span) without(i int, d due) ids.Commit {
	if i < d.since {
		return s.entries[i].Snapshot
	}
	return s.at(i)
}

// bisect returns the index of an entry, from first on, whose commit is not good
// though the one before it is. It takes s.at(first) for good, and the tip for bad.
func (s span) bisect(first int, good func(ids.Commit) (bool, error)) (int, error) {
	low := first
	high := len(s.entries)
	for high-low > 1 {
		middle := (low + high) / 2
		ok, err := good(s.at(middle))
		if err != nil {
			return 0, err
		}
		if ok {
			low = middle
		} else {
			high = middle
		}
	}
	return low, nil
}
