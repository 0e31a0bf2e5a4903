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
	// Objection is the agent's word that a test is wrong, or if it changed
	// nothing, its reason for that.
	Objection string `json:"objection,omitempty"`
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
	// Restless are those of them that setup changes anew each time that it runs.
	Restless []string `json:"restless,omitempty"`
	// Clean is set once all the unit's proofs have clean passes on Snapshot.
	Clean bool `json:"clean,omitempty"`
}

// Empty reports whether the change touches no file.
func (c Change) Empty() bool { return c.Snapshot == c.From }

// Carrying returns c with what a change of the same unit passes on to the next.
func (c Change) Carrying(earlier Change) Change {
	c.Joined = earlier.Joined
	c.Objection = earlier.Objection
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
}

// TaskFailed is a task that will not run again without a resume.
type TaskFailed struct {
	Setback
	// Exhausted says that its unit has no attempt left.
	Exhausted bool `json:"exhausted,omitempty"`
}

// TaskRequeued is a task that only sent other units back, and will start again.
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

// Working says that an agent, or a command on another machine, starts.
type Working struct {
	Task ids.Task `json:"task"`
	// Change has no Snapshot yet.
	Change
	Model     string `json:"model,omitempty"`
	CacheMiss string `json:"cache_miss,omitempty"`
	Unmetered bool   `json:"unmetered,omitempty"`
}

// Worked is what an agent or an effect has made, recorded before setup is run on
// it. That can be slow or fail, and the work must not be done again for it.
type Worked struct{ Change }

// Evidence is how much a unit's passing proofs say about its change.
type Evidence string

// The grades, from the strongest.
const (
	// ProofWasRed: a proof that was there already failed before the change.
	ProofWasRed Evidence = "proof_was_red"
	// OwnTestsFail: the tests that the unit wrote fail without the rest of its change.
	OwnTestsFail Evidence = "own_tests_fail"
	// NothingBroke: all passes as before, which is all that a refactoring can show.
	NothingBroke Evidence = "nothing_broke"
)

// Vetted is the judgement of a prompt unit's change that passes its proofs.
type Vetted struct {
	Unit     ids.Unit   `json:"task"`
	Snapshot ids.Commit `json:"snapshot,omitempty"`
	Evidence Evidence   `json:"evidence,omitempty"`
	// OwnTests are its proofs that fail without the tests that it wrote.
	OwnTests []string `json:"own_tests"`
	// Edits leave out tests and fixtures that are new.
	Edits []JudgeEdit `json:"edits,omitempty"`
	// LostTests passed before it, and are gone or skipped with it.
	LostTests []string `json:"lost_tests,omitempty"`
	// Contested are the reasons why it must be read before it lands, and Output
	// is what the old judges printed.
	Contested []string `json:"contested,omitempty"`
	Output    string   `json:"output,omitempty"`
}

// JudgeEdit is a change to a file that judges: a test, a fixture, a runner's
// settings, a check or setup script, or CI configuration.
type JudgeEdit struct {
	Path string `json:"path"`
	// Lost are the lines that it no longer has.
	Lost []string `json:"lost,omitempty"`
	// Unprotected says that the plan allowed the edit in advance.
	Unprotected bool `json:"unprotected,omitempty"`
}

// Notified says that a reviewer was told of a snapshot.
type Notified struct {
	Unit     ids.Unit   `json:"task"`
	Snapshot ids.Commit `json:"snapshot"`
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
