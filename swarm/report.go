package swarm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/fault"
)

// The ways in which a run ends with work left, and a resume is refused.
var (
	// ErrFailed carries the origin and the error of the first task that failed.
	ErrFailed = errors.New("failed")
	// ErrParked means that nothing failed and a task waits for a decision.
	ErrParked = errors.New("parked")
	// ErrRejected means that all is done but rejected tasks and their descendants.
	ErrRejected = errors.New("rejected")
	// ErrMismatch means that the run recorded the spec's ID with another hash.
	ErrMismatch = errors.New("resume mismatch")
)

// Status is where a task stands.
type Status string

// The statuses of a task. A Blocked task descends from a Failed or Rejected one.
const (
	Pending  Status = "pending"
	Running  Status = "running"
	Done     Status = "done"
	Failed   Status = "failed"
	Blocked  Status = "blocked"
	Parked   Status = "parked"
	Rejected Status = "rejected"
)

// TaskReport is where one task stood when the run ended.
type TaskReport struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Origin and Error are set for a task that failed or was rejected.
	Origin fault.Origin `json:"origin,omitempty"`
	Error  string       `json:"error,omitempty"`
	// Attempts is the [Attempt.Number] of its latest start, or zero.
	Attempts int     `json:"attempts"`
	Outcome  Outcome `json:"outcome,omitzero"`
}

// Report lists the tasks of a run in the spec's order.
type Report struct {
	Tasks []TaskReport `json:"tasks"`
}

// Count returns how many tasks have the status.
func (r Report) Count(s Status) int {
	n := 0
	for i := range r.Tasks {
		if r.Tasks[i].Status == s {
			n++
		}
	}
	return n
}

// others states the size of a group of which a message names one member.
func others(n int) string {
	if n < 2 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n-1)
}

func (s *state) report() Report {
	tasks := make([]TaskReport, len(s.nodes))
	for _, i := range s.order {
		n := &s.nodes[i]
		t := &tasks[i]
		t.ID = s.spec.Tasks[i].ID
		t.Attempts = int(n.number)
		t.Outcome.Output = n.output
		switch {
		case n.phase == done:
			t.Status = Done
			continue
		case n.phase == failed:
			t.Status = Failed
			t.Origin = n.setback.origin
			t.Error = n.setback.err
		case n.rejected():
			t.Status = Rejected
			t.Origin = fault.Policy
			t.Error = n.gate.rejection.String()
		case t.Status == Blocked:
		case n.phase == running:
			t.Status = Running
			continue
		case n.phase == parked && n.gate.approval == nil:
			t.Status = Parked
			continue
		default:
			t.Status = Pending
			continue
		}
		for _, child := range s.children(i) {
			tasks[child].Status = Blocked
		}
	}
	return Report{Tasks: tasks}
}

// endError returns the error of a run that went idle with this report.
func (s *state) endError(r Report) error {
	first := func(status Status) *TaskReport {
		best := -1
		for i := range r.Tasks {
			if r.Tasks[i].Status == status && (best < 0 || status == Failed && s.nodes[i].setback.order < s.nodes[best].setback.order) {
				best = i
			}
		}
		if best < 0 {
			return nil
		}
		return &r.Tasks[best]
	}
	if t := first(Failed); t != nil {
		err := fault.Errorf(t.Origin, "task %q%s %w: %s", t.ID, others(r.Count(Failed)), ErrFailed, t.Error)
		return fault.Because(s.nodes[s.index[t.ID]].setback.cause, err)
	}
	if t := first(Parked); t != nil {
		return fault.Errorf(fault.Policy, "task %q%s %w: %s", t.ID, others(r.Count(Parked)), ErrParked, s.parkReason(s.index[t.ID]))
	}
	if t := first(Rejected); t != nil {
		return fault.Errorf(fault.Policy, "task %q%s was %w%s", t.ID, others(r.Count(Rejected)), ErrRejected, strings.TrimPrefix(t.Error, "rejected"))
	}
	if t := first(Pending); t != nil {
		return fmt.Errorf("task %q cannot go on: %w, and none is left", t.ID, ErrLater)
	}
	return nil
}
