package swarm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
)

// setBack takes the result of a task that did not succeed.
func (s *scheduler) setBack(i int32, r result) {
	n := &s.nodes[i]
	if err := s.checkRedos(r.redos); err != nil {
		r = result{err: err}
	}
	hold, held := errors.AsType[*Hold](r.err)
	switch {
	case held && hold.Reason != "":
		s.emit(tasklog.Held, i, tasklog.Event{Attempt: int(n.number), Error: validText(hold.Reason), Once: hold.Once, Uncertain: hold.Uncertain})
	case errors.Is(r.err, ErrLater):
		n.later = true
		s.later = append(s.later, i)
		s.emit(tasklog.Requeued, i, tasklog.Event{Attempt: int(n.number)})
	case r.err != nil:
		s.fail(i, r.err)
	}
	applied := s.redo(r.redos)
	if n.phase != running {
		return
	}
	b := n.note()
	b.dropped++
	if applied {
		b.dropped = 0
	}
	if b.dropped >= maxDropped {
		b.dropped = 0
		s.fail(i, errAllDropped(r.redos))
		return
	}
	s.emit(tasklog.Requeued, i, tasklog.Event{Attempt: int(n.number)})
}

func errAllDropped(redos []Redo) error {
	return fmt.Errorf("%d redos in a row were dropped, as stale or aimed at a failed task; the last was: %s", maxDropped, redos[len(redos)-1].Error())
}

func (s *scheduler) fail(i int32, err error) {
	s.emit(tasklog.Failed, i, tasklog.Event{Attempt: int(s.nodes[i].number), Origin: fault.OriginOf(err), Cause: fault.CauseOf(err), Error: validText(err.Error())})
}

func (s *scheduler) checkRedos(redos []Redo) error {
	for _, r := range redos {
		if _, ok := s.index[r.Task]; !ok {
			return fmt.Errorf("a redo names the task %q, which is not in the spec", r.Task)
		}
	}
	return nil
}

// redo applies redos in turn, and reports whether any had an effect.
func (s *scheduler) redo(redos []Redo) (applied bool) {
	for _, r := range redos {
		i := s.index[r.Task]
		n := &s.nodes[i]
		if r.Serial != 0 && r.Serial < int(n.resetAt) || n.phase == failed && !r.Free || n.rejected() {
			continue
		}
		applied = true
		group := &s.groups[n.group]
		e := tasklog.Event{
			Attempt: group.spent + 1, Origin: cmp.Or(r.Origin, fault.Code), Cause: r.Cause,
			Error: validText(r.Feedback), State: r.State, Free: r.Free,
		}
		e.Exhausted = !r.Free && (r.Final || e.Attempt >= group.limit)
		kind := tasklog.Redo
		if e.Exhausted {
			kind = tasklog.Failed
		}
		s.reset(kind, i, e)
	}
	return applied
}

// steer applies the redos that people have asked for, each once. Those for the
// tasks of other specs are not its business.
func (s *scheduler) steer(list []tasklog.Steering) {
	for _, st := range list {
		i, ours := s.index[st.Task]
		if ours && st.Seq > s.steered && !s.nodes[i].rejected() {
			spent := s.groups[s.nodes[i].group].spent
			s.reset(tasklog.Redo, i, tasklog.Event{Attempt: spent + 1, State: st.State, Free: true, Steering: st.Seq, Fresh: st.Fresh})
		}
	}
}

// reset records an event that sends a task back, and cancels what that undoes.
func (s *scheduler) reset(kind string, i int32, e tasklog.Event) {
	s.emit(kind, i, e)
	s.cancel(i)
	for _, id := range s.out.records[len(s.out.records)-1].event.Reset {
		s.cancel(s.index[id])
	}
}
