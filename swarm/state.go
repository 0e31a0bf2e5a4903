package swarm

import (
	"encoding/json"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
)

// phase is what the events say of a task. Whether it is blocked, approved or
// rejected follows from the graph and the decisions.
type phase uint8

const (
	pending phase = iota
	running
	done
	failed
	parked
)

// state is the fold of a spec's events. A live run and a resume change it only
// through apply, so both arrive at the same state.
type state struct {
	*graph
	nodes  []node
	groups []group // indexed by node.group
	gates  []int32 // the gated tasks

	unsettled []int32 // tasks that started or failed since tasklog.Opened
	failures  int
	steered   uint64           // the Seq of the last steering that was applied
	changed   func(task int32) // told of each task that may have become ready, or ceased to be
}

type node struct {
	phase phase
	used  bool // it has started under its present serial
	// The scheduler's own, and not rebuilt by a replay:
	busy   bool // Execute has not returned, even if its result will be dropped
	queued bool // it can start
	active bool // busy or queued
	later  bool // it is put aside
	waited bool // it was, and has not started since

	group   int32
	depth   int32 // the longest path from here or from a need in its group, in tasks that take a slot
	unmet   int32 // needs that are not done
	number  int32 // of its latest start
	serial  int32
	resetAt int32 // the serial that its latest reset gave it
	output  json.RawMessage
	setback *setback
	gate    *gate
}

// setback is what a task carries from a redo or a failure until it is done.
type setback struct {
	feedback        string
	state, previous json.RawMessage

	origin    fault.Origin
	cause     fault.Cause
	err       string
	exhausted bool
	order     int // among failures
	dropped   int // results in a row whose redos were all dropped
}

func (n *node) note() *setback {
	if n.setback == nil {
		n.setback = &setback{}
	}
	return n.setback
}

type group struct {
	limit, spent int
	locks        *groupLocks
}

func newState(g *graph) state {
	tasks := g.spec.Tasks
	s := state{graph: g, nodes: make([]node, len(tasks)), groups: make([]group, len(tasks)), changed: func(int32) {}}
	named := map[string]int32{}
	for i := range int32(len(tasks)) {
		t := &tasks[i]
		n := &s.nodes[i]
		n.group = s.groupOf(i, named)
		n.serial = 1
		n.unmet = int32(len(t.Needs))
		group := &s.groups[n.group]
		group.limit = max(group.limit, t.Attempts, 1)
		for _, name := range t.Locks {
			if group.locks == nil {
				group.locks = &groupLocks{}
			}
			group.locks.paths = append(group.locks.paths, lockPath(name))
		}
		if t.gate() != "" {
			n.gate = &gate{}
			s.gates = append(s.gates, i)
		}
	}
	for k := len(g.order) - 1; k >= 0; k-- {
		i := g.order[k]
		n := &s.nodes[i]
		for _, child := range g.children(i) {
			n.depth = max(n.depth, s.nodes[child].depth)
		}
		if !tasks[i].NoSlot {
			n.depth++
		}
	}
	// Or in a wide graph no group would finish before all had begun, and each
	// would work without the results of any other.
	for _, i := range g.order {
		for _, child := range g.children(i) {
			if c := &s.nodes[child]; c.group == s.nodes[i].group {
				c.depth = max(c.depth, s.nodes[i].depth)
			}
		}
	}
	return s
}

// groupOf returns the member that stands for task i's group.
func (s *state) groupOf(i int32, named map[string]int32) int32 {
	name := s.spec.Tasks[i].Group
	if name == "" {
		return i
	}
	if j, ok := s.index[name]; ok && (s.spec.Tasks[j].Group == "" || s.spec.Tasks[j].Group == name) {
		return j
	}
	if _, ok := named[name]; !ok {
		named[name] = i
	}
	return named[name]
}

// replay applies an event from the log.
func (s *state) replay(kind string, e *tasklog.Event) error {
	if kind == tasklog.Opened {
		if e.Version > eventVersion {
			return fmt.Errorf("its events are of version %d and this build reads up to %d; upgrade Muster", e.Version, eventVersion)
		}
		if e.Hash != s.spec.Hash {
			return s.mismatch(fmt.Sprintf("was recorded with hash %s, and now has %s", e.Hash, s.spec.Hash))
		}
		s.reopen(e.KeepFailed)
		return nil
	}
	i, ok := s.index[e.Task]
	if !ok || s.nodes[i].gate == nil && (kind == tasklog.Parked || kind == tasklog.Rejected) {
		return s.mismatch(fmt.Sprintf("no longer has the task %q as it was recorded", e.Task))
	}
	s.apply(kind, i, e)
	return nil
}

func (s *state) mismatch(how string) error {
	return fault.Errorf(fault.Policy, "%w: spec %q %s; restore it, or start a new run", ErrMismatch, s.spec.ID, how)
}

// reopen makes pending what was in flight or had failed. With keepFailed, a task
// that ran out of attempts stays as it is.
func (s *state) reopen(keepFailed bool) {
	var kept []int32
	for _, i := range s.unsettled {
		n := &s.nodes[i]
		exhausted := n.phase == failed && n.setback.exhausted
		if exhausted && keepFailed {
			kept = append(kept, i)
			continue
		}
		if exhausted {
			n.setback = nil
			s.groups[n.group].spent = 0
		}
		if n.phase == failed || n.phase == running {
			n.phase = pending
		}
	}
	s.unsettled = append(s.unsettled[:0], kept...)
}

// apply folds in an event of task i, and returns the descendants that it reset.
func (s *state) apply(kind string, i int32, e *tasklog.Event) (reset []string) {
	n := &s.nodes[i]
	switch kind {
	case tasklog.Started:
		n.phase = running
		n.used = true
		n.number = int32(e.Attempt)
		s.unsettled = append(s.unsettled, i)
		if n.gate != nil {
			n.gate.started = true
			n.gate.asking = false
			s.revoke(i)
		}
	case tasklog.Done:
		n.phase = done
		n.output = e.Output
		n.setback = nil
		for _, child := range s.children(i) {
			s.nodes[child].unmet--
			if s.nodes[child].unmet == 0 {
				s.changed(child)
			}
		}
	case tasklog.Requeued:
		n.phase = pending
		n.used = false
		n.serial++
	case tasklog.Held:
		n.phase = pending
		s.holdForApproval(i, Hold{Reason: e.Error, Once: e.Once, Uncertain: e.Uncertain})
	case tasklog.Redo:
		reset = s.sendBack(i, e.Free)
		s.steered = max(s.steered, e.Steering)
		if e.Fresh {
			s.groups[n.group].spent = 0
		}
		b := n.note()
		b.feedback = e.Error
		b.state = e.State
	case tasklog.Failed:
		if e.Exhausted {
			reset = s.sendBack(i, false)
		} else {
			n.used = false
			n.serial++
		}
		s.failures++
		s.unsettled = append(s.unsettled, i)
		n.phase = failed
		b := n.note()
		b.origin = e.Origin
		b.cause = e.Cause
		b.err = e.Error
		b.exhausted = e.Exhausted
		b.order = s.failures
	case tasklog.Parked:
		n.phase = parked
		n.gate.digest = e.Digest
		n.gate.echoed = false
	case tasklog.Rejected:
		n.gate.echoed = true
	}
	s.changed(i)
	return reset
}

// sendBack resets a task and its descendants. Only a task that is done can have
// descendants that started, so the walk costs no more than the work it undoes.
func (s *state) sendBack(target int32, free bool) (reset []string) {
	if !free {
		s.groups[s.nodes[target].group].spent++
	}
	var undone []int32
	undo := func(i int32) {
		n := &s.nodes[i]
		if n.phase == done {
			undone = append(undone, i)
			if n.output != nil {
				n.note().previous = n.output
				n.output = nil
			}
		}
		if n.used || i == target {
			n.serial++
		}
		n.phase = pending
		n.used = false
		n.later = false
		n.resetAt = n.serial
		if n.setback != nil {
			n.setback.feedback = ""
			n.setback.state = nil
		}
		if n.gate != nil {
			n.gate.inWave = false
			n.gate.held = Hold{}
			n.gate.waived = false
			s.revoke(i)
		}
	}
	undo(target)
	for k := 0; k < len(undone); k++ {
		for _, i := range s.children(undone[k]) {
			n := &s.nodes[i]
			if (n.used || n.phase != pending) && !n.rejected() {
				reset = append(reset, s.spec.Tasks[i].ID)
			}
			n.unmet++
			undo(i)
			s.changed(i)
		}
	}
	return reset
}
