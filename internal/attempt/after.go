package attempt

import (
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
)

// Kind is a way in which a change is not accepted.
type Kind int

// The kinds, in the order of the steps at which they happen.
const (
	// NotStarted: the worker did nothing, as the tip that it was given is unfit. The
	// outcome's change is the one that it had to go on from.
	NotStarted Kind = iota
	// CommandFailed: the unit's command exited with a status that is not zero.
	CommandFailed
	// NoSnapshot: what the agent left cannot all be committed. The outcome's change is what can.
	NoSnapshot
	// NothingChanged: the agent left the tree as it was.
	NothingChanged
	// MarkersLeft: the agent left conflict markers.
	MarkersLeft
	// Forbidden: it changed what it may not. The outcome's change is the rest.
	Forbidden
	// ProofFailed: one of its own proofs fails on its snapshot, cleanly; or setup does.
	ProofFailed
	// Softened: something that failed before passes only through an edit to a judge.
	Softened
	// Hollow: its new tests pass without its code.
	Hollow
	// Vetoed: the council said NO_GO to its diff.
	Vetoed
	// Conflict: it does not merge with what has landed meanwhile.
	Conflict
	// Broke: merged, it breaks a guard or a proof that held without it.
	Broke
	// BrokeBaseJudges: it passes today's tests, but contradicts one of the base's.
	// The outcome's change has that as its Breach.
	BrokeBaseJudges
	// SetupRewrites: on its tree, setup changes a tracked file that it lacks.
	SetupRewrites
	// Undermined: it was built, or failed, on a commit that has been rewound.
	Undermined
)

// Outcome is a change that was not accepted, and why.
type Outcome struct {
	Kind   Kind
	Change event.Change
	// Feedback is the reason, in words for the unit's agent and for a person.
	Feedback string
	// Origin is that of a failed job. Other outcomes leave it empty.
	Origin fault.Origin
	// Marked are files that may hold conflict markers.
	Marked []string
}

// Next is what follows an outcome. The unit always goes back to its worker; if
// that costs its last attempt, it fails there with Origin, Cause and Feedback.
type Next struct {
	// Free says that no attempt is spent.
	Free bool
	// Final says that all the attempts that are left are spent.
	Final    bool
	Retry    event.Retry
	Feedback string
	Origin   fault.Origin
	Cause    fault.Cause
}

// After says what follows when a change of the unit is not accepted.
func After(u *spec.Unit, o Outcome) Next {
	c := o.Change
	kept := event.Change{From: c.From, Snapshot: c.Snapshot}.Carrying(c)
	n := Next{Retry: event.Retry{Change: kept}, Feedback: o.Feedback, Origin: o.Origin}
	switch o.Kind {
	case NotStarted:
		n.Free = true
		n.Retry.Marked = o.Marked
	case CommandFailed:
		n.Cause = fault.Command
		// It parks again, as uncertain, for a person to judge.
		n.Free = u.Parks()
	case NoSnapshot:
		n.Cause = fault.NoChange
	case NothingChanged:
		n.Cause = fault.NoChange
		n.Origin = fault.Model
		if !c.Asks {
			n.Retry = event.Retry{}
		}
	case MarkersLeft:
		n.Cause = fault.Conflict
		n.Retry.Marked = o.Marked
	case Forbidden:
		n.Cause = fault.Forbidden
	case ProofFailed:
		n.Cause = fault.Proof
		n.Free = c.Reused
	case Softened:
		n.Cause = fault.Forbidden
		n.Free = c.Reused || c.Skipped
	case Hollow:
		n.Cause = fault.Proof
		n.Free = c.Reused
		n.Retry.Hollow = true
	case Vetoed:
		n.Cause = fault.Council
		n.Origin = fault.Policy
		n.Free = c.Reused
	case Conflict:
		n.Cause = fault.Conflict
		// An effect's change cannot be merged, and to make it again is to have
		// the effect again.
		n.Free = !u.IsEffect()
		n.Retry.Intact = !u.IsEffect()
	case Broke:
		n.Cause = fault.Broke
		// An empty change broke nothing. Its proof held when it ran, and the
		// tip has moved since: now there may be work to do.
		n.Free = c.Empty() && !u.IsEffect()
	case BrokeBaseJudges:
		n.Cause = fault.Broke
		// The same change comes again, as a contested one.
		n.Free = true
		n.Retry.Intact = true
	case SetupRewrites:
		n.Cause = fault.Setup
		n.Free = true
		n.Retry.Intact = true
		n.Retry.RunSetup = true
	case Undermined:
		n.Free = true
		n.Retry.Intact = true
	}
	faulted := o.Kind != NotStarted && !n.Retry.Intact
	switch {
	case c.Cached && !n.Retry.Intact:
		return dropCached(n)
	case c.Early && faulted:
		// It may only lack the work that it once came after, and now waits for that.
		n.Free = true
		n.Feedback = ""
		n.Retry.Intact = true
		n.Retry.Early = true
		n.Retry.Hollow = c.Hollow
	case c.OnTrial && (faulted || o.Kind == Conflict):
		n.Free = false
		n.Final = true
		n.Retry.Intact = false
	case c.Asks && faulted:
		n.Free = true
		n.Cause = fault.Question
	}
	n.Retry.Failed = !n.Free
	return n
}

// dropCached turns a verdict against a cached patch into a miss. The agent did
// not write that patch in this run, so it starts afresh and is told nothing.
func dropCached(n Next) Next {
	return Next{Free: true, Retry: event.Retry{CacheMiss: "its cached patch no longer holds: " + text.FirstLine(n.Feedback)}}
}

// MayBePardoned reports whether a unit that ran out of attempts for this cause
// gets one more if the commit that it started from is rewound, as the fault may
// then not have been its own.
func MayBePardoned(u *spec.Unit, cause fault.Cause) bool {
	return !u.IsEffect() && (cause == fault.Command || cause == fault.Proof || cause == fault.NoChange)
}
