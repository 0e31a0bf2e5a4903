package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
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

	// Working is the record of its worker's latest job, if that wrote one.
	Working   event.Working
	Model     string
	CacheMiss string
	Bill      Bill

	// Change is the last on record from any of its attempts, failed ones too.
	Change event.Change
	// Interrupted says that the worker made Change, and was stopped before it
	// could hand that on.
	Interrupted bool
	// Cached says that the change that it is handing on came from the cache.
	Cached bool
	// Vetted is the judgement of that change, once there is one. ReadByPerson
	// says that a person has approved it.
	Vetted       event.Vetted
	ReadByPerson bool
	// Notified are the snapshots that a reviewer has been told of.
	Notified []ids.Commit

	// Commit is its own commit on the line, if it has one.
	Commit ids.Commit
}

// applyToUnit folds in an event of one of a unit's tasks.
func (s *State) applyToUnit(payload event.Payload, at time.Time) {
	with := func(id ids.Unit, change func(*Unit)) {
		if u := s.Unit(id); u != nil {
			change(u)
		}
	}
	switch e := payload.(type) {
	case event.TaskStarted:
		with(e.Task.Unit(), func(u *Unit) { u.start(e, at) })
	case event.Working:
		s.Unmetered = s.Unmetered || e.Unmetered
		with(e.Task.Unit(), func(u *Unit) { u.work(e) })
	case event.Worked:
		with(e.Unit, func(u *Unit) { u.worked(e) })
	case event.TaskDone:
		with(e.Task.Unit(), func(u *Unit) { u.done(e, at) })
	case event.Vetted:
		with(e.Unit, func(u *Unit) { u.Vetted = e })
	case event.Notified:
		with(e.Unit, func(u *Unit) { u.Notified = append(u.Notified, e.Snapshot) })
	case event.TaskRedo:
		s.undo(e.Setback)
		with(e.Task.Unit(), func(u *Unit) { u.sendBack(e.Setback) })
	case event.TaskFailed:
		s.undo(e.Setback)
		with(e.Task.Unit(), func(u *Unit) { u.fail(e, at) })
	case event.TaskParked:
		with(e.Task.Unit(), (*Unit).park)
	case event.TaskRejected:
		with(e.Task.Unit(), func(u *Unit) { u.reject(e) })
	}
}

// undo resets the units that a setback took with it. The scheduler has now
// heard of their eviction, and of that of the setback's own.
func (s *State) undo(e event.Setback) {
	heard := map[ids.Task]bool{e.Task: true}
	for _, task := range e.Reset {
		heard[task] = true
		if u := s.Unit(task.Unit()); u != nil {
			u.reset()
		}
	}
	s.Evicted = slices.DeleteFunc(slices.Clone(s.Evicted), func(r event.Rejection) bool { return heard[r.Unit.Work()] })
}

// reopen follows the scheduler, for which what failed is pending again on a resume.
func (s *State) reopen(e event.MissionOpened) {
	s.stopUnits()
	for _, u := range s.Units {
		staysFailed := u.Exhausted && e.KeepFailed
		if u.ID.Mission() == e.Mission && u.Status == event.StatusFailed && !staysFailed {
			u.setStatus(event.StatusPending)
			u.Error = ""
		}
	}
}

// stopUnits notes that nothing is in flight.
func (s *State) stopUnits() {
	for _, u := range s.Units {
		if u.Step != Landed {
			u.Step = ""
		}
	}
}

// setStatus also clears what only a failure or a step in flight has.
func (u *Unit) setStatus(status event.Status) {
	u.Status = status
	u.Step = ""
	u.Origin = ""
	u.Cause = ""
	u.Exhausted = false
}

func (u *Unit) reset() {
	u.setStatus(event.StatusPending)
	u.Cached = false
	u.Interrupted = false
	u.Spent = nil
	u.OffLine = false
	u.Vetted = event.Vetted{}
	u.Ended = time.Time{}
}

func (u *Unit) start(e event.TaskStarted, at time.Time) {
	if u.Started.IsZero() {
		u.Started = at
	}
	if u.Status == event.StatusFailed || u.Status == event.StatusDelivered || u.Status == event.StatusSkipped {
		return // another of its tasks has settled that
	}
	u.setStatus(event.StatusPending)
	switch e.Task.Step() {
	case ids.WorkStep:
		u.Step = Working
		u.Attempts = e.Attempt
	case ids.ProofStep:
		u.Step = Proving
	default:
		u.Step = Landing
	}
}

func (u *Unit) work(e event.Working) {
	u.Working = e
	u.Model = e.Model
	u.CacheMiss = cmp.Or(e.CacheMiss, u.CacheMiss)
}

func (u *Unit) worked(e event.Worked) {
	u.Change = e.Change
	u.Interrupted = true
}

func (u *Unit) done(e event.TaskDone, at time.Time) {
	u.Interrupted = false
	u.Spent = nil
	if !u.IsLastTask(e.Task) {
		if e.Task.Step() == ids.WorkStep {
			u.Change = e.Change
			u.Cached = e.Change.Cached
		}
		return
	}
	u.Error = ""
	u.Ended = at
	u.OffLine = e.Change.Empty() && e.Change.Unit == ""
	switch {
	case e.Change.Skipped:
		u.setStatus(event.StatusSkipped)
		u.Attempts = 0
	case u.OffLine:
		u.setStatus(event.StatusDelivered)
	case u.Status == event.StatusPending:
		u.Step = Landed
	}
}

// IsLastTask reports whether the task is the one that completes the unit.
func (u *Unit) IsLastTask(task ids.Task) bool {
	return u.Outline.Milestone || task.Step() == ids.LandStep
}

func (u *Unit) sendBack(e event.Setback) {
	u.reset()
	u.note(e)
}

func (u *Unit) fail(e event.TaskFailed, at time.Time) {
	u.setStatus(event.StatusFailed)
	u.note(e.Setback)
	u.Origin = e.Origin
	u.Cause = e.Cause
	u.Exhausted = e.Exhausted
	if e.Exhausted {
		u.Spent = &e.Setback
	}
	u.Interrupted = u.Interrupted && !e.Exhausted
	u.Ended = at
}

func (u *Unit) note(e event.Setback) {
	u.Error = e.Error
	if e.Retry.Snapshot != "" {
		u.Change = e.Retry.Change
	}
}

func (u *Unit) park() {
	u.setStatus(event.StatusParked)
	u.HasParked = true
}

func (u *Unit) reject(e event.TaskRejected) {
	u.setStatus(event.StatusRejected)
	u.Origin = fault.Policy
	u.Error = e.Reason
}
