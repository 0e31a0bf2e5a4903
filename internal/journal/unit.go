package journal

import (
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Step is how far a pending unit has come.
type Step string

// The steps, in order. A landed unit is delivered once the tip has been checked.
const (
	Working Step = "working"
	Proving Step = "proving"
	Landing Step = "landing"
	Landed  Step = "landed"
)

// Unit is a unit or a milestone, as the events leave it.
type Unit struct {
	ID      ids.Unit
	Outline event.Outline

	Status event.Status
	Step   Step
	// Origin and Cause are those of its failure. Error is also that of its last setback.
	Origin fault.Origin
	Cause  fault.Cause
	Error  string
	// Exhausted says that it failed with no attempt left.
	Exhausted bool
	// Spent is that failure. It outlasts a resume, until the next attempt has ended.
	Spent    *event.Setback
	Attempts int
	// OffLine says that it is done, and that version 1 gave it no place on the line.
	OffLine bool
	// HasParked says that it has waited for a person at some time.
	HasParked      bool
	Started, Ended time.Time

	// Held says that one of its tasks has asked for a person since it was last reset.
	Held bool
	// Waits says that its worker has let other units go first.
	Waits bool

	// Working is the record of its worker's latest job, if that wrote one.
	Working   event.Working
	Model     string
	CacheMiss string
	Bill      event.Bill
	// Tries are the changes that agents have finished for it in this run.
	Tries []Try
	// FirstFrom is the commit that its first change on record started from.
	FirstFrom ids.Commit
	// Made has the commits of every change that was on record for it, but for a person's.
	Made []event.Change
	// Summary is the agent's account of its latest change.
	Summary string

	// Latest is the last change on record from any of its attempts, failed ones
	// too, and Feedback is what was held against that. Newer says that the
	// scheduler knows only of an earlier one.
	Latest   event.Retry
	Feedback string
	Newer    bool
	// Cached says that the change that it is handing on came from the cache.
	Cached bool
	// Vetted is the judgement of that change, once there is one. ReadByPerson
	// says that a person has approved it.
	Vetted       event.Vetted
	ReadByPerson bool
	// Notified are the snapshots and park records that a reviewer has been told of.
	Notified []event.Notified

	// Advice is all that people have told it, and Retried says that some is of this run.
	Advice  []event.Steer
	Retried bool
	// These are as in [event.Past], and go on from there.
	Fate       event.Fate
	HasLanded  bool
	OnBranch   ids.Commit
	Unread     bool
	MustPark   bool
	HasStarted bool
	ApprovedOn ids.Commit

	// Commit is its own commit on the line, if it has one.
	Commit ids.Commit

	// undone says that the scheduler has reset it, and its worker has handed on nothing since.
	undone bool
	// unassigned is what its agent has spent on each model since that finished a change.
	unassigned map[string]tier.USD
}

// Try is a change that an agent finished.
type Try struct {
	event.Said
	// Attempt is the attempt's number, which starts again with each retry.
	Attempt int
	Cost    tier.USD
	Change  event.Change
	// Failure is why it cost an attempt, if it did.
	Failure string
}

// HasPast reports whether it has had work accepted, or has taken some over.
func (u *Unit) HasPast() bool {
	return u.HasLanded || u.Fate != "" && u.Fate != event.New || u.ApprovedOn != ""
}

// Question returns what its agent waits to hear about, or "".
func (u *Unit) Question() string {
	if u.Status != event.StatusParked || !u.Held {
		return ""
	}
	return u.Latest.Objection
}
