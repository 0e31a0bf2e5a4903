package swarm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/tasklog"
)

var lockNames = []string{".", "a", "a/x", "a/y", "a/x/1", "ab", "b", "c"}

func overlap(these, those []string) bool {
	covers := func(a, b string) bool { return a == "." || a == b || strings.HasPrefix(b, a+"/") }
	for _, a := range these {
		for _, b := range those {
			if covers(a, b) || covers(b, a) {
				return true
			}
		}
	}
	return false
}

func drawTasks(t *rapid.T) []Task {
	oneIn := func(n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }
	tasks := make([]Task, rapid.IntRange(1, 9).Draw(t, "tasks"))
	for i := range tasks {
		task := Task{ID: fmt.Sprint("t", i), Attempts: rapid.IntRange(0, 4).Draw(t, "attempts"), NoSlot: oneIn(4, "no slot"),
			Group: rapid.SampledFrom([]string{"", "", "g", "h"}).Draw(t, "group"),
			Locks: rapid.SliceOfN(rapid.SampledFrom(lockNames), 0, 2).Draw(t, "locks")}
		for j := range i {
			if oneIn(4, "needs") {
				task.Needs = append(task.Needs, tasks[j].ID)
			}
		}
		if oneIn(3, "gated") {
			task.Gate, task.Repeatable = "gate", oneIn(3, "repeatable")
		}
		tasks[i] = task
	}
	return rapid.Permutation(tasks).Draw(t, "order")
}

// witness checks the promises from outside. Like any reader of a run, it knows
// only the records and the calls.
type witness struct {
	*sim
	outputs  map[string]string // of the tasks that are done
	serials  map[string]int    // the least that the next start may have
	starts   map[string]int    // by park digest
	started  map[string]bool   // by task, ever
	approved map[string]bool   // by digest
	rejected map[string]bool   // by task
	waves    map[string]string // by checkpoint and task, the inputs when it was checked
	checks   int
	results  int
}

func (w *witness) task(id string) Task {
	return w.spec.Tasks[slices.IndexFunc(w.spec.Tasks, func(t Task) bool { return t.ID == id })]
}

func (w *witness) inputs(t Task) (text string) {
	for _, need := range t.Needs {
		require.Contains(w.t, w.outputs, need, "%s is ahead of its need", t.ID)
		text += w.outputs[need] + ","
	}
	return text
}

func (w *witness) locks(t Task) (all []string) {
	for _, other := range w.spec.Tasks {
		if sameGroup(t, other) {
			all = append(all, other.Locks...)
		}
	}
	return all
}

func sameGroup(a, b Task) bool { return a.ID == b.ID || a.Group != "" && a.Group == b.Group }

func (w *witness) read(r record) {
	if r.park != nil {
		require.Equal(w.t, w.started[r.park.Task], r.park.Uncertain)
		return
	}
	e := r.event
	for _, id := range append(slices.Clone(e.Reset), e.Task) {
		if r.kind != tasklog.Started && r.kind != tasklog.Rejected {
			delete(w.outputs, id)
		}
	}
	switch r.kind {
	case tasklog.Done:
		w.outputs[e.Task] = string(e.Output)
	case tasklog.Started:
		require.NotContains(w.t, w.outputs, e.Task, "done work is repeated")
		w.started[e.Task] = true
		if t := w.task(e.Task); t.Gate != "" {
			w.starts[e.Digest]++
			require.True(w.t, w.approved[e.Digest], "%s starts unapproved", t.ID)
			require.False(w.t, w.rejected[t.ID], "%s starts though rejected", t.ID)
			require.True(w.t, t.Repeatable || w.starts[e.Digest] == 1, "one approval starts %s twice", t.ID)
		}
	}
}

func (w *witness) step(st step) {
	firstStart := map[string]bool{}
	for _, r := range st.records {
		if r.kind == tasklog.Started {
			firstStart[r.event.Task] = w.starts[r.event.Digest] == 0
		}
		w.read(r)
	}
	busy := slices.Clone(w.inFlight)
	for _, s := range st.start {
		a := s.attempt
		require.Contains(w.t, firstStart, a.Task.ID, "executed without a record")
		inputs := w.inputs(a.Task)
		for _, need := range a.Task.Needs {
			require.Equal(w.t, w.outputs[need], string(a.Inputs[need].Output))
		}
		require.GreaterOrEqual(w.t, a.Serial, max(1, w.serials[a.Task.ID]))
		w.serials[a.Task.ID] = a.Serial
		if a.Task.Gate != "" && firstStart[a.Task.ID] {
			require.Equal(w.t, w.waves[a.Approval.Checkpoint+a.Task.ID], "checked "+inputs, "%s starts on other inputs than were approved", a.Task.ID)
		}
		slots := 0
		for _, other := range busy {
			t := other.attempt.Task
			require.NotEqual(w.t, t.ID, a.Task.ID, "it runs twice at once")
			require.False(w.t, !sameGroup(t, a.Task) && overlap(w.locks(t), w.locks(a.Task)), "%s and %s share a lock", t.ID, a.Task.ID)
			if !t.NoSlot {
				slots++
			}
		}
		require.True(w.t, a.Task.NoSlot || slots < w.parallel, "too many at once")
		busy = append(busy, s)
	}
	if st.check != nil {
		w.checks++
		require.True(w.t, len(st.check.tasks) > 0 || len(busy) == 0, "the run is not idle")
		for _, t := range st.check.tasks {
			w.waves[fmt.Sprint(w.checks, t.ID)] = "checked " + w.inputs(t)
		}
	}
}

// invariants holds between steps of a live run.
func (w *witness) invariants(t *rapid.T) {
	if w.s == nil {
		return
	}
	resumed, _ := w.restored()
	for i, got := range w.s.report().Tasks {
		_, done := w.outputs[got.ID]
		require.Equal(t, done, got.Status == Done, "a reader and the report disagree on %s", got.ID)
		if done {
			w.inputs(w.spec.Tasks[i])
		}
		live, again := &w.s.nodes[i], &resumed.nodes[i]
		require.Equal(t, []int32{live.serial, live.resetAt, live.unmet, live.number}, []int32{again.serial, again.resetAt, again.unmet, again.number})
		require.Equal(t, live.output, again.output)
		if live.phase != failed && live.setback != nil && live.setback.feedback != "" {
			require.Equal(t, live.setback.feedback, again.setback.feedback)
			require.Equal(t, live.setback.previous, again.setback.previous)
		}
		if live.queued && !w.s.stopping && (w.checking == nil || len(w.checking.wave) > 0) {
			require.True(t, w.kept(w.spec.Tasks[i]), "%s could start", got.ID)
		}
	}
}

// kept reports whether a slot or a lock explains why a ready task waits.
func (w *witness) kept(t Task) bool {
	if !t.NoSlot && w.s.slots == 0 {
		return true
	}
	for i, other := range w.spec.Tasks {
		n := &w.s.nodes[i]
		if locks := w.s.groups[n.group].locks; n.active && locks.held && !sameGroup(t, other) && overlap(w.locks(t), w.locks(other)) {
			return true
		}
	}
	return false
}

func (w *witness) succeed(id string) {
	w.results++
	w.finish(id, result{output: fmt.Append(nil, w.results)})
}

func (w *witness) decide(id string, approve bool) {
	d, err := Decide(context.Background(), w.store, w.run, Decision{Task: id, Approved: approve})
	if err != nil {
		require.True(w.t, errors.Is(err, ErrNotParked) || errors.Is(err, ErrDecided), "%v", err)
		return
	}
	w.approved[d.Digest] = approve
	w.rejected[id] = !approve
}

func (w *witness) drawResult(t *rapid.T) (r result) {
	for range rapid.IntRange(1, 2).Draw(t, "redos") {
		r.redos = append(r.redos, Redo{Task: rapid.SampledFrom(w.spec.Tasks).Draw(t, "target").ID, Feedback: fmt.Sprint("f", w.results),
			Free: rapid.Bool().Draw(t, "free"), Serial: rapid.IntRange(0, 2).Draw(t, "serial")})
	}
	return r
}

// act does one thing that can happen to a run.
func (w *witness) act(t *rapid.T) {
	choice := rapid.Uint64().Draw(t, "choice") * 0x9e3779b97f4a7c15 >> 32 % 40 // uniform, unlike rapid's integers
	switch {
	case choice < 8:
		parks, err := Parks(context.Background(), w.store, w.run)
		require.NoError(t, err)
		if len(parks) > 0 {
			w.decide(rapid.SampledFrom(parks).Draw(t, "park").Task, choice != 1)
		}
		if w.s != nil && choice%2 == 0 {
			w.poll()
		}
	case choice < 10:
		w.keep = rapid.IntRange(0, 3).Draw(t, "keep")
	case choice == 10 && len(w.run) < 8:
		w.propose()
		clear(w.rejected)
	case w.s == nil || choice == 11 || w.s.idle():
		w.open()
	case choice == 12:
		w.s.stop()
	case w.checking != nil && (len(w.inFlight) == 0 || choice%3 == 0):
		r := result{checkpoint: fmt.Sprint(w.checks)}
		if choice > 35 {
			r = w.drawResult(t)
		}
		w.finishCheck(r)
		w.advance()
	default:
		for range rapid.IntRange(1, min(2, len(w.inFlight))).Draw(t, "results") {
			switch id := rapid.SampledFrom(w.inFlight).Draw(t, "task").attempt.Task.ID; {
			case choice == 13 || choice == 14:
				w.finish(id, result{err: errors.New("failed")})
			case choice > 32:
				w.finish(id, w.drawResult(t))
			default:
				w.succeed(id)
			}
		}
		w.advance()
	}
}

// drain lets everything succeed and approves all that parks.
func (w *witness) drain(t *rapid.T) {
	w.keep = -1
	w.open()
	for range 200 {
		switch {
		case len(w.inFlight) > 0:
			w.succeed(w.inFlight[0].attempt.Task.ID)
		case w.checking != nil:
			w.finishCheck(result{checkpoint: fmt.Sprint(w.checks)})
		case w.s.undecided > 0:
			for _, task := range w.spec.Tasks {
				w.decide(task.ID, true)
			}
			w.poll()
		default:
			return
		}
		w.advance()
	}
	t.Fatal("the run does not end")
}

// Any run keeps the promises at every step, and can be finished. rapid prints
// the seed of a failure; -rapid.checks sets the number of runs.
func TestPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &witness{sim: newSim(t), outputs: map[string]string{}, serials: map[string]int{}, starts: map[string]int{},
			started: map[string]bool{}, approved: map[string]bool{}, rejected: map[string]bool{}, waves: map[string]string{}}
		w.spec.Tasks, w.parallel, w.onStep = drawTasks(t), rapid.IntRange(1, 3).Draw(t, "parallel"), w.step
		for range 80 {
			w.act(t)
			w.invariants(t)
		}
		w.drain(t)
		var stuck func(task Task) bool
		stuck = func(task Task) bool {
			return w.rejected[task.ID] || slices.ContainsFunc(task.Needs, func(id string) bool { return stuck(w.task(id)) })
		}
		for i, got := range w.s.report().Tasks {
			if stuck(w.spec.Tasks[i]) {
				require.Contains(t, []Status{Rejected, Blocked}, got.Status, got.ID)
			} else {
				require.Equal(t, Done, got.Status, got.ID)
			}
		}
	})
}
