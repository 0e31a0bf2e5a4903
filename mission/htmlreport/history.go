package htmlreport

import (
	"strings"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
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

	spans map[string][]*span // by unit, as "mission/id"
	open  map[string]*span   // by task
	// unmetered holds the tasks, and the models, whose cost is not known.
	unmetered, unmeteredModels map[string]bool
	// setbacks are why a unit was sent back to its worker, in order.
	setbacks map[string][]string
}

// span is one start of a task.
type span struct {
	kind     swarm.Kind
	from, to time.Duration
	failed   bool
}

func (h *history) apply(r ledger.Record) error {
	if h.spans == nil {
		h.spans, h.open, h.setbacks = map[string][]*span{}, map[string]*span{}, map[string][]string{}
		h.unmetered, h.unmeteredModels, h.zero = map[string]bool{}, map[string]bool{}, r.Time
	}
	switch r.Type {
	case journal.TypeClosed, journal.TypeInherited:
		return nil // they are written between sessions
	case journal.TypeOpened:
		for task := range h.open {
			h.end(task, false)
		}
		if h.zero = r.Time.Add(-h.now); h.now > 0 {
			h.resumes = append(h.resumes, h.now)
		}
	}
	h.now = max(h.now, r.Time.Sub(h.zero))
	switch {
	case r.Type == journal.TypeWorking:
		return journal.Decode(r, func(w journal.Working) {
			if w.Unmetered {
				h.unmetered[w.Task], h.unmeteredModels[w.Model] = true, true
			}
		})
	case strings.HasPrefix(r.Type, "task."):
		return journal.Decode(r, func(e swarm.Event) { h.task(r.Type, e) })
	}
	return nil
}

func (h *history) task(typ string, e swarm.Event) {
	unit, kind := journal.SplitTask(e.Task)
	failed := typ == swarm.EventFailed || typ == swarm.EventRedo && !e.Free
	h.end(e.Task, failed)
	for _, task := range e.Reset {
		other, _ := journal.SplitTask(task)
		h.end(task, failed && other == unit)
	}
	switch {
	case typ == swarm.EventStarted:
		s := &span{kind: kind, from: h.now, to: -1}
		h.spans[unit], h.open[e.Task] = append(h.spans[unit], s), s
	case typ == swarm.EventRedo && e.Error != "":
		h.setbacks[unit] = append(h.setbacks[unit], e.Error)
	}
}

func (h *history) end(task string, failed bool) {
	if s := h.open[task]; s != nil {
		s.to, s.failed = h.now, failed
		delete(h.open, task)
	}
}

// of returns a unit's spans. One that is in flight ends at the latest event.
func (h *history) of(unit string) []*span {
	for _, s := range h.spans[unit] {
		if s.to < 0 {
			s.to = h.now
		}
	}
	return h.spans[unit]
}
