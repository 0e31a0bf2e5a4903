package swarm

import (
	"cmp"
	"encoding/json"

	"github.com/muster/muster/internal/tasklog"
)

// scheduler decides what runs. It does no IO and has no clock: results and
// decisions go in, and next returns what to record and then do.
type scheduler struct {
	state
	slots    int // free ones
	inFlight int
	// The ready tasks that take a slot, that do not, and that [Config.Workers] bounds.
	slotted, unslotted, workers *queue
	maxWorkers, busyWorkers     int
	inactive                    []*groupLocks // held by groups that may have gone inactive
	out                         step

	waiting      []int32          // gated tasks that may need a wave
	taskOfDigest map[string]int32 // the task of each park digest
	undecided    int              // parked tasks that wait for a person

	checking *check // the Checkpoint in flight
	checked  bool   // nothing has happened since a Checkpoint with no tasks
	dropped  int    // Checkpoints in a row whose redos were all dropped
	stopping bool

	later   []int32 // tasks that were put aside
	movedOn bool    // some task has, since those last started

	keepFailed bool                   // see [Config.KeepFailed]
	ungated    func(task string) bool // see [Config.Ungated]
}

// step is what the runner must do, in the order of the fields.
type step struct {
	records []record
	cancel  []int32
	start   []start
	check   *check
}

func (s *step) empty() bool {
	return len(s.records) == 0 && len(s.cancel) == 0 && len(s.start) == 0 && s.check == nil
}

// record is an entry of tasklog.ParkedLog if park is set, and otherwise of tasklog.EventsLog.
type record struct {
	kind  string
	event tasklog.Event
	park  *Park
}

type start struct {
	task    int32
	attempt Attempt
}

// result is how a call of Execute or Checkpoint ended.
type result struct {
	output     json.RawMessage
	checkpoint string
	redos      []Redo
	err        error // what is not a redo
}

type groupLocks struct {
	paths   []string
	held    bool
	active  int32   // tasks that are busy or can start
	stopped []int32 // tasks that wait for these locks
}

// maxDropped ends a loop of redos that are always dropped.
const maxDropped = 100

// maxStarts bounds a step, so that a wide graph is recorded and started in parts.
const maxStarts = 1024

func newScheduler(g *graph, parallel int) *scheduler {
	s := &scheduler{state: newState(g), slots: parallel, slotted: newQueue(), unslotted: newQueue(), workers: newQueue(), taskOfDigest: map[string]int32{}, movedOn: true}
	s.out = step{records: make([]record, 0, 1+s.widestStep()), start: make([]start, 0, s.widestStep())}
	return s
}

// widestStep returns how many tasks the free slots could start at once. Records and
// starts are large, so a step that grew to that size by appending would copy much.
func (s *scheduler) widestStep() int { return min(s.slots, len(s.nodes), maxStarts) }

// open ends the replay, and begins the live run.
func (s *scheduler) open(parks []Park, decisions []Decision) error {
	s.reopen(s.keepFailed)
	opened := tasklog.Event{Spec: s.spec.ID, Hash: s.spec.Hash, Version: eventVersion, KeepFailed: s.keepFailed}
	s.out.records = append(s.out.records, record{kind: tasklog.Opened, event: opened})
	s.changed = s.review
	if err := s.restoreGates(parks, decisions); err != nil {
		return err
	}
	for i := range s.nodes {
		s.review(int32(i))
	}
	return nil
}

// emit applies an event and queues its record.
func (s *scheduler) emit(kind string, i int32, e tasklog.Event) {
	e.Task = s.spec.Tasks[i].ID
	e.Reset = s.apply(kind, i, &e)
	s.out.records = append(s.out.records, record{kind: kind, event: e})
	s.checked = false
	s.movedOn = s.movedOn || kind != tasklog.Started && kind != tasklog.Requeued
}

// review brings the queues and the counts in line with task i's state.
func (s *scheduler) review(i int32) {
	n := &s.nodes[i]
	ready := n.unmet == 0 && !n.busy && !n.later && (n.phase == pending || n.phase == parked)
	if n.gate != nil {
		ready = s.reviewGate(i, ready)
	}
	if ready && !n.queued {
		s.enqueue(i)
	}
	n.queued = ready
	locks := s.groups[n.group].locks
	if active := ready || n.busy; locks != nil && active != n.active {
		n.active = active
		if active {
			locks.active++
		} else {
			locks.active--
		}
		if locks.active == 0 {
			s.inactive = append(s.inactive, locks)
		}
	}
}

func (s *scheduler) enqueue(i int32) { s.queueOf(i).push(rankOf(i, s.nodes[i].depth)) }

func (s *scheduler) queueOf(i int32) *queue {
	switch t := &s.spec.Tasks[i]; {
	case t.NoSlot:
		return s.unslotted
	case s.maxWorkers > 0 && cmp.Or(t.Kind, KindWorker) == KindWorker:
		return s.workers
	}
	return s.slotted
}

// occupy takes what a task needs to run if delta is 1, and gives that back if it is -1.
func (s *scheduler) occupy(i int32, delta int) {
	s.inFlight += delta
	q := s.queueOf(i)
	if q != s.unslotted {
		s.slots -= delta
	}
	if q == s.workers {
		s.busyWorkers += delta
	}
}

// next returns all that can be done now. spare is an earlier step to reuse.
func (s *scheduler) next(spare step) step {
	// Locks are released only here, so that they pass from one task of a group to the next.
	for _, locks := range s.inactive {
		if locks.held && locks.active == 0 {
			s.setHeld(locks, false)
		}
	}
	s.inactive = s.inactive[:0]
	// A Checkpoint with no tasks was promised an idle run.
	if !s.stopping && (s.checking == nil || len(s.checking.wave) > 0) {
		s.startReady()
		if s.inFlight == 0 && s.movedOn && len(s.later) > 0 {
			s.recall()
			s.startReady()
		}
		s.beginCheck()
	}
	out := s.out
	s.out = step{records: spare.records[:0], cancel: spare.cancel[:0], start: spare.start[:0]}
	return out
}

func (s *scheduler) startReady() {
	for len(s.out.start) < maxStarts {
		started := s.startFrom(s.unslotted) || s.slots > 0 && (s.startFrom(s.slotted) || s.busyWorkers < s.maxWorkers && s.startFrom(s.workers))
		if !started {
			return
		}
	}
}

// recall makes ready the tasks that were put aside.
func (s *scheduler) recall() {
	for _, i := range s.later {
		n := &s.nodes[i]
		n.waited = n.waited || n.later
		n.later = false
		s.review(i)
	}
	s.later = s.later[:0]
	s.movedOn = false
}

func (s *scheduler) setHeld(locks *groupLocks, held bool) {
	delta := int32(-1)
	locks.held = held
	if held {
		delta = 1
	}
	s.slotted.addHolds(locks.paths, delta)
	s.unslotted.addHolds(locks.paths, delta)
	s.workers.addHolds(locks.paths, delta)
}

func (s *scheduler) wants(i int32) ([]string, bool) {
	n := &s.nodes[i]
	if locks := s.groups[n.group].locks; locks != nil && !locks.held {
		return locks.paths, n.queued
	}
	return nil, n.queued
}

func (s *scheduler) stopped(i int32) {
	locks := s.groups[s.nodes[i].group].locks
	locks.stopped = append(locks.stopped, i)
}

func (s *scheduler) startFrom(q *queue) bool {
	i, ok := q.pop(s.wants, s.stopped)
	if !ok {
		return false
	}
	n := &s.nodes[i]
	if locks := s.groups[n.group].locks; locks != nil && !locks.held {
		s.setHeld(locks, true)
		// The group's other tasks would now be waiting for the group itself.
		for _, j := range locks.stopped {
			if j != i && s.nodes[j].queued {
				s.enqueue(j)
			}
		}
		locks.stopped = nil
	}
	a := s.attempt(i)
	s.occupy(i, 1)
	e := tasklog.Event{Attempt: a.Number}
	if s.gated(i) {
		e.Digest = n.gate.digest
	}
	n.busy = true
	n.waited = false
	s.emit(tasklog.Started, i, e)
	s.out.start = append(s.out.start, start{i, a})
	return true
}

func (s *scheduler) attempt(i int32) Attempt {
	n := &s.nodes[i]
	a := Attempt{Task: s.spec.Tasks[i], Number: s.groups[n.group].spent + 1, Serial: int(n.serial), Waited: n.waited}
	a.Task.Kind = cmp.Or(a.Task.Kind, KindWorker)
	if len(a.Task.Needs) > 0 {
		a.Inputs = make(map[string]Outcome, len(a.Task.Needs))
		for _, id := range a.Task.Needs {
			a.Inputs[id] = Outcome{Output: s.nodes[s.index[id]].output}
		}
	}
	if b := n.setback; b != nil {
		a.Feedback = b.feedback
		a.State = b.state
		a.Previous = Outcome{Output: b.previous}
	}
	if s.gated(i) {
		a.Approval = new(*n.gate.approval)
	}
	return a
}

// finish takes the result of a task that next started.
func (s *scheduler) finish(i int32, r result) {
	n := &s.nodes[i]
	n.busy = false
	s.occupy(i, -1)
	switch {
	case n.phase != running: // it was reset meanwhile
	case r.err == nil && len(r.redos) == 0:
		s.emit(tasklog.Done, i, tasklog.Event{Attempt: int(n.number), Output: r.output})
	case s.stopping:
		n.phase = pending
	default:
		s.setBack(i, r)
	}
	s.review(i)
}

func (s *scheduler) cancel(i int32) {
	if s.nodes[i].busy {
		s.out.cancel = append(s.out.cancel, i)
	}
}

// stop starts nothing more. From now on only successes are recorded.
func (s *scheduler) stop() { s.stopping = true }

// idle reports, after a call of next that returned nothing, that only a
// decision can change anything.
func (s *scheduler) idle() bool { return s.inFlight == 0 && s.checking == nil }
