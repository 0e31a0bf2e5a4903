package htmlreport

import (
	"time"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

// history is what the events say and a report does not: when each task ran.
// Its clock stands still while no process has the run, so that a night spent
// parked does not squeeze the work into a sliver.
type history struct {
	// now is the clock at the latest event, and zero the time at which it would
	// have read 0 had it never stood still.
	now     time.Duration
	zero    time.Time
	resumes []time.Duration

	spans map[ids.Unit][]*span
	open  map[ids.Task]*span
	// unmetered and unmeteredModels hold those whose cost is not known.
	unmetered       map[ids.Task]bool
	unmeteredModels map[string]bool
	// setbacks are why a unit was sent back to its worker, in order.
	setbacks map[ids.Unit][]string
}

// span is one start of a task.
type span struct {
	kind     swarm.Kind
	from, to time.Duration
	failed   bool
}

var kinds = map[ids.Step]swarm.Kind{ids.WorkStep: swarm.KindWorker, ids.ProofStep: swarm.KindProof, ids.LandStep: swarm.KindLand}

func newHistory() history {
	return history{
		spans: map[ids.Unit][]*span{}, open: map[ids.Task]*span{}, setbacks: map[ids.Unit][]string{},
		unmetered: map[ids.Task]bool{}, unmeteredModels: map[string]bool{},
	}
}

func (h *history) apply(e mission.Event) error {
	payload, err := e.Payload()
	if err != nil {
		return err
	}
	if h.zero.IsZero() {
		h.zero = e.Time
	}
	switch payload.(type) {
	case event.Closed, event.Inherited:
		return nil // they are written between sessions
	case event.Opened:
		h.resume(e.Time)
	}
	h.now = max(h.now, e.Time.Sub(h.zero))
	switch p := payload.(type) {
	case event.Working:
		if p.Unmetered {
			h.unmetered[p.Task] = true
			h.unmeteredModels[p.Model] = true
		}
	case event.TaskStarted:
		h.start(p.Task)
	case event.TaskRedo:
		h.setBack(p.Setback, !p.Free)
		if p.Error != "" {
			h.setbacks[p.Task.Unit()] = append(h.setbacks[p.Task.Unit()], p.Error)
		}
	case event.TaskFailed:
		h.setBack(p.Setback, true)
	case event.TaskEvent:
		h.end(p.TaskID(), false)
	}
	return nil
}

// resume starts the clock again where it stood.
func (h *history) resume(at time.Time) {
	for task := range h.open {
		h.end(task, false)
	}
	h.zero = at.Add(-h.now)
	if h.now > 0 {
		h.resumes = append(h.resumes, h.now)
	}
}

func (h *history) start(task ids.Task) {
	h.end(task, false)
	s := &span{kind: kinds[task.Step()], from: h.now, to: -1}
	h.spans[task.Unit()] = append(h.spans[task.Unit()], s)
	h.open[task] = s
}

func (h *history) setBack(e event.Setback, failed bool) {
	h.end(e.Task, failed)
	for _, task := range e.Reset {
		h.end(task, failed && task.Unit() == e.Task.Unit())
	}
}

func (h *history) end(task ids.Task, failed bool) {
	if s := h.open[task]; s != nil {
		s.to = h.now
		s.failed = failed
		delete(h.open, task)
	}
}

// of returns a unit's spans. One that is in flight ends at the latest event.
func (h *history) of(unit ids.Unit) []*span {
	for _, s := range h.spans[unit] {
		if s.to < 0 {
			s.to = h.now
		}
	}
	return h.spans[unit]
}
