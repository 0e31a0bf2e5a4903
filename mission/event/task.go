package event

import (
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission/ids"
)

// Change is what a unit's worker made: the difference between two commits. The
// same value goes from the worker through the proofs onto the line, and back to
// the worker if it is not accepted.
type Change struct {
	Unit ids.Unit `json:"unit,omitempty"`
	// From is where the worker started, and Snapshot what it left. They are
	// equal if it changed nothing.
	From     ids.Commit `json:"from,omitempty"`
	Snapshot ids.Commit `json:"snapshot,omitempty"`
	// Serial tells the runs of the unit's worker apart.
	Serial int `json:"serial,omitempty"`
	// Epoch is how many rewinds the line had seen when From was its tip.
	Epoch int `json:"epoch,omitempty"`
	// Skipped says that no worker ran, as the proofs passed before any work.
	Skipped bool `json:"skipped,omitempty"`
	// Cached marks a patch from an earlier run, and Reused any change for which
	// no agent was asked in this attempt.
	Cached bool `json:"cached,omitempty"`
	Reused bool `json:"reused,omitempty"`
	// Message is the commit message that its agent wrote, as it was written.
	Message string `json:"message,omitempty"`
	// Objection is the agent's word that a test is wrong, or if it changed
	// nothing, its reason for that.
	Objection string `json:"objection,omitempty"`
	// Asks says that the agent stopped with Objection, and nobody has dealt with that.
	Asks bool `json:"asks,omitempty"`
	// ByHand marks a person's own commits. While OnTrial, which is until they first
	// land, no agent is paid to mend them.
	ByHand  bool `json:"by_hand,omitempty"`
	OnTrial bool `json:"on_trial,omitempty"`
	// Early says that it is tried without some of the work that it once came after.
	Early bool `json:"early,omitempty"`
	// RanOn is set for an effect that changed no file, and whose proofs passed on
	// this commit of an earlier line. They do not run again.
	RanOn ids.Commit `json:"ran_on,omitempty"`
	// Ignored names the agent's new files that an ignore rule kept out of it.
	Ignored []string `json:"ignored,omitempty"`
	// Hollow says that it has gone back before, for tests that pass without its code.
	Hollow bool `json:"hollow,omitempty"`
	// Breach is what a full check held against it under the base's judges. It is
	// contested for that.
	Breach *Failure `json:"breach,omitempty"`
	// EditsJudges says that it changes a judge that was there, or adds a setting or
	// a script, in a way that the plan did not allow in advance.
	EditsJudges bool `json:"edits_judges,omitempty"`
	// Accepted says that its edits of judges were read, or are a command's, so that
	// later changes answer to its judges. Unprotected says the same of those of its
	// edits that the plan allowed in advance.
	Accepted    bool `json:"accepted,omitempty"`
	Unprotected bool `json:"unprotected,omitempty"`
	// Joined are the tracked files that setup rewrote because of the change,
	// and that are part of it for that reason.
	Joined []string `json:"joined,omitempty"`
	// Generated are those of them that the worker did not touch.
	Generated []string `json:"generated,omitempty"`
	// Restless are those of them that setup changes anew each time that it runs.
	Restless []string `json:"restless,omitempty"`
	// Clean is set once all the unit's proofs have clean passes on Snapshot.
	Clean bool `json:"clean,omitempty"`
}

// Empty reports whether the change touches no file.
func (c Change) Empty() bool { return c.Snapshot == c.From }

// Carrying returns c with what a change of the same unit passes on to the next.
func (c Change) Carrying(earlier Change) Change {
	if !earlier.Empty() {
		c.Message = earlier.Message
	}
	c.Joined = earlier.Joined
	c.Generated = earlier.Generated
	c.Objection = earlier.Objection
	c.Asks = earlier.Asks
	c.ByHand = earlier.ByHand
	c.OnTrial = earlier.OnTrial
	c.Accepted = earlier.Accepted && earlier.ByHand
	c.RanOn = earlier.RanOn
	c.Hollow = earlier.Hollow
	c.Breach = earlier.Breach
	return c
}

// Retry is what a setback leaves for the unit's next attempt.
type Retry struct {
	// Change is the work to go on from. It is empty if there is none.
	Change
	// Intact says that nothing is known against the change. If it applies to
	// the tip, it is proved again without asking for more work.
	Intact bool `json:"intact,omitempty"`
	// SameTree says that a command's change is intact, and that all it ran on stands.
	SameTree bool `json:"same_tree,omitempty"`
	// Failed says that the change cost an attempt, and Unfinished that its worker was stopped.
	Failed     bool `json:"failed,omitempty"`
	Unfinished bool `json:"unfinished,omitempty"`
	// Steer is set if a person sent the unit back.
	Steer *Steer `json:"steer,omitempty"`
	// Marked are files that may still hold conflict markers.
	Marked []string `json:"marked,omitempty"`
	// CacheMiss says why a cached patch is not tried again.
	CacheMiss string `json:"miss,omitempty"`
	// RunSetup asks for setup to be run on the change whatever its inputs are,
	// to take in the tracked files that it rewrites.
	RunSetup bool `json:"run_setup,omitempty"`
}

// TaskStarted is recorded before a task does anything.
type TaskStarted struct {
	Task    ids.Task `json:"task"`
	Attempt int      `json:"attempt,omitempty"`
}

// TaskDone is a task that succeeded. Each task of a unit hands on its change.
type TaskDone struct {
	Task    ids.Task `json:"task"`
	Attempt int      `json:"attempt,omitempty"`
	Change  Change   `json:"output,omitzero"`
}

// Setback is what went wrong with a task, and what it undid.
type Setback struct {
	Task    ids.Task     `json:"task"`
	Attempt int          `json:"attempt,omitempty"`
	Origin  fault.Origin `json:"origin,omitempty"`
	Cause   fault.Cause  `json:"cause,omitempty"`
	// Error is also what the unit's next attempt is told.
	Error string `json:"error,omitempty"`
	// Reset lists the tasks that had built on this one, and are pending again.
	Reset []ids.Task `json:"reset,omitempty"`
	Retry Retry      `json:"state,omitzero"`
}

// TaskRedo sends a unit back to its worker.
type TaskRedo struct {
	Setback
	// Free says that it cost no attempt.
	Free bool `json:"free,omitempty"`
	// Steering is the number of the person's record that it applies, if it does.
	Steering uint64 `json:"steering,omitempty"`
}

// TaskFailed is a task that will not run again without a resume.
type TaskFailed struct {
	Setback
	// Exhausted says that its unit has no attempt left.
	Exhausted bool `json:"exhausted,omitempty"`
}

// TaskRequeued is a task that will start again. It only sent other units back, or
// let them go first.
type TaskRequeued struct {
	Task ids.Task `json:"task"`
}

// TaskHeld is a task that found that it needs a person. A [TaskParked] follows.
type TaskHeld struct {
	Task   ids.Task `json:"task"`
	Reason string   `json:"error,omitempty"`
}

// TaskParked is a task that waits for a person.
type TaskParked struct {
	Task   ids.Task `json:"task"`
	Reason string   `json:"error,omitempty"`
	// Digest names the park record that a decision is for.
	Digest string `json:"digest,omitempty"`
	// Uncertain says that it has started before, and may have had its effect.
	Uncertain bool `json:"uncertain,omitempty"`
}

// TaskRejected is a parked task that a person refused.
type TaskRejected struct {
	Task ids.Task `json:"task"`
	// Reason says who rejected it, and why.
	Reason string `json:"error,omitempty"`
}

// TaskEvent is any of the scheduler's records: those whose names begin with Task.
type TaskEvent interface {
	Payload
	TaskID() ids.Task
}

func (e TaskStarted) TaskID() ids.Task  { return e.Task }
func (e TaskDone) TaskID() ids.Task     { return e.Task }
func (e Setback) TaskID() ids.Task      { return e.Task }
func (e TaskRequeued) TaskID() ids.Task { return e.Task }
func (e TaskHeld) TaskID() ids.Task     { return e.Task }
func (e TaskParked) TaskID() ids.Task   { return e.Task }
func (e TaskRejected) TaskID() ids.Task { return e.Task }
