package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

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
		if e.Effect != "" {
			s.Effects = append(s.Effects, event.Effect{Run: s.Created.Run, Unit: e.Task.Unit(), Command: e.Effect, RanOn: e.From})
		}
	case event.Said:
		with(e.Unit, func(u *Unit) { u.said(e) })
	case event.TaskRequeued:
		with(e.Task.Unit(), func(u *Unit) { u.requeue(e) })
	case event.TaskHeld:
		with(e.Task.Unit(), func(u *Unit) { u.Held = true })
	case event.Worked:
		with(e.Unit, func(u *Unit) { u.worked(e) })
	case event.TaskDone:
		with(e.Task.Unit(), func(u *Unit) { u.done(e, at) })
	case event.Vetted:
		with(e.Unit, func(u *Unit) { u.Vetted = e })
	case event.Notified:
		with(e.Unit, func(u *Unit) { u.Notified = append(u.Notified, e) })
	case event.TaskRedo:
		s.undo(e.Setback)
		if e.Retry.Steer != nil {
			s.steer(Steering{e.Steering, e.Task.Unit(), e.Retry})
			return
		}
		with(e.Task.Unit(), func(u *Unit) { u.sendBack(e) })
	case event.TaskFailed:
		s.undo(e.Setback)
		with(e.Task.Unit(), func(u *Unit) { u.fail(e, at) })
	case event.TaskParked:
		s.Parks++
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
	u.Held = false
	u.undone = true
	u.Spent = nil
	u.OffLine = false
	u.Vetted = event.Vetted{}
	u.Ended = time.Time{}
}

func (u *Unit) start(e event.TaskStarted, at time.Time) {
	if u.Started.IsZero() {
		u.Started = at
	}
	u.Waits = false
	u.undone = u.undone && !u.Outline.Milestone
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

func (u *Unit) requeue(e event.TaskRequeued) {
	if e.Task.Step() == ids.WorkStep && u.Step == Working {
		u.Step = ""
		u.Waits = true
	}
}

func (u *Unit) work(e event.Working) {
	u.Working = e
	u.Model = e.Model
	u.CacheMiss = cmp.Or(e.CacheMiss, u.CacheMiss)
	u.HasStarted = u.HasStarted || e.Effect != ""
	u.ApprovedOn = ""
	u.Unread = false
}

func (u *Unit) said(e event.Said) {
	u.Summary = e.Summary
	if e.Model == "" {
		return
	}
	u.Model = e.Model
	try := Try{Said: e, Attempt: u.Attempts, Cost: u.unassigned[e.Model]}
	delete(u.unassigned, e.Model)
	// To resolve a conflict, or to go on after an answer, is no new try.
	if n := len(u.Tries); n > 0 && u.Tries[n-1].Model == e.Model && u.Tries[n-1].Failure == "" {
		try.Cost = try.Cost.Add(u.Tries[n-1].Cost)
		try.StrongProof = u.Tries[n-1].StrongProof
		u.Tries = u.Tries[:n-1]
	}
	u.Tries = append(slices.Clip(u.Tries), try)
}

// setLatest notes the unit's newest change, which is also that of its open try.
func (u *Unit) setLatest(r event.Retry, failure string) {
	u.FirstFrom = cmp.Or(u.FirstFrom, r.From)
	if r.Snapshot == "" {
		u.Latest.Intact = false
		u.Latest.Steer = nil
	} else {
		u.Latest = r
	}
	if n := len(u.Made); u.Outline.Model != "" && !r.ByHand && !r.Empty() && (n == 0 || u.Made[n-1].Snapshot != r.Snapshot) {
		u.Made = append(slices.Clip(u.Made), event.Change{From: r.From, Snapshot: r.Snapshot})
	}
	if n := len(u.Tries); n > 0 && u.Tries[n-1].Failure == "" && !r.ByHand && !r.Unfinished {
		u.Tries = slices.Clone(u.Tries)
		u.Tries[n-1].Change = r.Change
		u.Tries[n-1].Failure = failure
	}
}

func (u *Unit) worked(e event.Worked) {
	u.setLatest(event.Retry{Change: e.Change, Intact: !e.Unfinished, Unfinished: e.Unfinished, Marked: e.Marked}, "")
	u.Newer = true
}

func (u *Unit) done(e event.TaskDone, at time.Time) {
	u.Spent = nil
	if e.Task.Step() == ids.WorkStep {
		u.setLatest(event.Retry{Change: e.Change, Intact: true}, "")
		u.Newer = false
		u.undone = false
		u.Held = false
		u.Feedback = ""
		u.Cached = e.Change.Cached
		u.Unread = u.Unread && e.Change.Reused
	}
	if !u.IsLastTask(e.Task) {
		return
	}
	u.Latest.Asks = false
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

func (u *Unit) sendBack(e event.TaskRedo) {
	u.reset()
	u.Error = e.Error
	// One with no cause holds nothing against any change, so it outdates none.
	if e.Cause != "" || !u.Newer {
		u.note(e.Setback, !e.Free)
	}
}

func (u *Unit) fail(e event.TaskFailed, at time.Time) {
	u.setStatus(event.StatusFailed)
	u.Error = e.Error
	u.Origin = e.Origin
	u.Cause = e.Cause
	u.Exhausted = e.Exhausted
	u.Ended = at
	if e.Exhausted {
		u.Spent = &e.Setback
		u.undone = true
		u.note(e.Setback, true)
	}
}

// note takes what a setback leaves for the next attempt.
func (u *Unit) note(e event.Setback, costs bool) {
	failure := ""
	if costs {
		failure = e.Error
	}
	u.setLatest(e.Retry, failure)
	u.Feedback = e.Error
	u.Newer = false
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
