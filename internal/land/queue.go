package land

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Git is the part of a repository that merges.
type Git interface {
	Tree(ctx context.Context, commit ids.Commit) (ids.Tree, error)
	// Merge applies the difference between from and to onto a commit.
	Merge(ctx context.Context, onto, from, to ids.Commit) (tree ids.Tree, conflicts []string, err error)
}

// Config connects a queue to git, to the proofs and to the ledger.
type Config struct {
	Git      Git
	Parallel int
	// Missions returns the run's missions so far. The last is the one under way.
	Missions func() spec.Missions
	// Commit returns a change's commit of a tree. Asked twice, it gives the same.
	Commit func(ctx context.Context, c event.Change, tree ids.Tree, parent ids.Commit) (ids.Commit, error)
	// BaseJudges says that the full check also holds agents' code against the base's judges.
	BaseJudges bool
	// Prove runs a proof afresh.
	Prove func(context.Context, Run) (Verdict, error)
	// Record makes an event durable, with the commits that it names.
	Record func(context.Context, event.Payload) error
}

// Queue is the one writer of a run's line. Its methods may be called at once.
type Queue struct {
	cfg    Config
	passes *passes
	// turn is held by whoever lands or checks.
	turn chan struct{}

	mu      sync.Mutex
	line    Line
	index   map[ids.Unit]int // of each unit in the line
	waiting []*request
}

// request is a call of [Queue.Land] that waits for its answer.
type request struct {
	change    event.Change
	prove     bool // on the merged tree
	answer    chan landing
	withdrawn bool // its caller has gone; under Queue.mu
}

type landing struct {
	rejection *event.Rejection
	err       error
}

// New returns a queue that goes on from line.
func New(cfg Config, line Line) *Queue {
	line.Entries = slices.Clone(line.Entries)
	line.Rewinds = slices.Clone(line.Rewinds)
	line.Intermittent = slices.Clone(line.Intermittent)
	q := &Queue{cfg: cfg, passes: newPasses(), turn: make(chan struct{}, 1), line: line, index: map[ids.Unit]int{}}
	for i, e := range line.Entries {
		q.index[e.Unit] = i
	}
	return q
}

// Line returns the line as it is now. The caller must not change it.
func (q *Queue) Line() Line {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.line
}

// Entry returns a unit's place on the line.
func (q *Queue) Entry(unit ids.Unit) (event.Entry, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i, ok := q.index[unit]
	if !ok {
		return event.Entry{}, false
	}
	return q.line.Entries[i], true
}

// Undermined reports whether a unit that u needs has been taken off the line,
// and has not landed again.
func (q *Queue) Undermined(u *spec.Unit) bool {
	return slices.ContainsFunc(u.Needs, func(need *spec.Unit) bool {
		_, landed := q.Entry(need.ID)
		return !landed && q.wasEvicted(need.ID)
	})
}

func (q *Queue) wasEvicted(unit ids.Unit) bool {
	return slices.ContainsFunc(q.Line().Rewinds, func(units []ids.Unit) bool { return slices.Contains(units, unit) })
}

// Land puts a change on the line, together with whatever else waits, or says why
// it cannot be there. A change that is on the line already stays as it is.
func (q *Queue) Land(ctx context.Context, c event.Change) (*event.Rejection, error) {
	return q.land(ctx, c, true)
}

// Stack is Land without the proofs on the merged tree. They only spare later work a
// broken tip, so when none that is paid for is to come, the full check is soon enough.
func (q *Queue) Stack(ctx context.Context, c event.Change) (*event.Rejection, error) {
	return q.land(ctx, c, false)
}

func (q *Queue) land(ctx context.Context, c event.Change, prove bool) (*event.Rejection, error) {
	c, err := q.noteProofs(ctx, c)
	if err != nil {
		return nil, err
	}
	req := &request{change: c, prove: prove, answer: make(chan landing, 1)}
	q.enqueue(req)
	defer q.withdraw(req)
	for {
		select {
		case l := <-req.answer:
			return l.rejection, l.err
		case <-ctx.Done():
			return nil, ctx.Err()
		case q.turn <- struct{}{}:
			if len(req.answer) == 0 {
				q.landWaiting(ctx)
			}
			q.endTurn()
		}
	}
}

// Adopt puts changes that are stacked on the tip already on the line, without proving
// them. Their proofs are due from the next full check on.
func (q *Queue) Adopt(ctx context.Context, changes []event.Change) error {
	if err := q.takeTurn(ctx); err != nil {
		return err
	}
	defer q.endTurn()
	m := event.Moved{Keep: len(q.Line().Entries)}
	for _, c := range changes {
		m.Landed = append(m.Landed, event.Entry{Change: c, Commit: c.Snapshot})
	}
	return q.move(ctx, m)
}

// noteProofs takes the scheduler's word, as advice, that the change's proofs have
// passed on its snapshot, perhaps in an earlier process. It marks the change if
// they are known to have passed cleanly.
func (q *Queue) noteProofs(ctx context.Context, c event.Change) (event.Change, error) {
	tree, err := q.cfg.Git.Tree(ctx, c.Snapshot)
	if err != nil {
		return c, err
	}
	u := q.cfg.Missions().Unit(c.Unit)
	c.Clean = true
	for _, command := range u.Proofs {
		c.Clean = c.Clean && q.passes.hasClean(u.Proof(command), c.Snapshot)
		if !c.Skipped {
			q.passes.add(u.Proof(command), c.Snapshot, tree, false)
		}
	}
	return c, nil
}

func (q *Queue) takeTurn(ctx context.Context) error {
	select {
	case q.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue) endTurn() { <-q.turn }

func (q *Queue) enqueue(req *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, req)
}

func (q *Queue) withdraw(req *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	req.withdrawn = true
}

// takeWaiting empties the queue, answering at once what needs no landing.
func (q *Queue) takeWaiting() []*request {
	missions := q.cfg.Missions()
	q.mu.Lock()
	defer q.mu.Unlock()
	var open []*request
	for _, req := range q.waiting {
		c := req.change
		gone := map[ids.Unit]bool{}
		for _, unit := range slices.Concat(q.line.Rewinds[c.Epoch:]...) {
			gone[unit] = true
		}
		i, landed := q.index[c.Unit]
		switch {
		case req.withdrawn:
		case landed && sameWork(q.line.Entries[i].Change, c):
			req.answer <- landing{}
		case landed:
			req.answer <- landing{err: fmt.Errorf("%s is on the tip already, with another change", c.Unit)}
		case gone[c.Unit] || missions.Unit(c.Unit).BuiltOn(gone):
			req.answer <- landing{rejection: &event.Rejection{Change: c}}
		default:
			open = append(open, req)
		}
	}
	q.waiting = nil
	return open
}

func sameWork(a, b event.Change) bool {
	// A withdrawal gives the later entries other snapshots, and leaves their serials.
	return a.Snapshot == b.Snapshot || a.Empty() && b.Empty() || a.Early && a.Serial == b.Serial
}

// landWaiting runs one batch on behalf of all who wait. If its own caller is
// cancelled, the others go back to the queue.
func (q *Queue) landWaiting(ctx context.Context) {
	requests := q.takeWaiting()
	open := map[ids.Unit]*request{}
	var changes []event.Change
	for _, req := range requests {
		open[req.change.Unit] = req
		changes = append(changes, req.change)
	}
	prove := slices.ContainsFunc(requests, func(req *request) bool { return req.prove })
	err := q.landBatch(ctx, changes, prove, func(unit ids.Unit, r *event.Rejection) {
		open[unit].answer <- landing{rejection: r}
		delete(open, unit)
	})
	for _, req := range requests {
		switch {
		case open[req.change.Unit] == nil:
		case err == nil || ctx.Err() != nil:
			q.enqueue(req)
		default:
			req.answer <- landing{err: err}
		}
	}
}

// landBatch answers each change, but for those that deserve another try.
func (q *Queue) landBatch(ctx context.Context, changes []event.Change, prove bool, answer func(ids.Unit, *event.Rejection)) error {
	before := q.Line()
	x := newExtension(q.newEvidence(), before.Tip())
	x.unproved = !prove
	if err := x.extend(ctx, changes); err != nil {
		return err
	}
	if len(x.built.entries) > 0 {
		if err := q.move(ctx, event.Moved{Keep: len(before.Entries), Landed: x.built.entries}); err != nil {
			return err
		}
	}
	for _, e := range x.built.entries {
		answer(e.Unit, nil)
	}
	var suspects []*event.Rejection
	for _, r := range x.rejected {
		if r.Broke == nil {
			answer(r.Unit, &r)
		} else {
			suspects = append(suspects, &r)
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	// The tip is provisional, and may have been broken before they came.
	if _, err := q.check(ctx); err != nil {
		return err
	}
	if q.Line().Epoch() == before.Epoch() {
		for _, r := range suspects {
			q.passes.distrustAdvice(r.Broke.Proof)
			answer(r.Unit, r)
		}
	}
	return nil
}

// move records a change of the line, and then makes it. Once begun it is not
// cancelled, so that the ledger and the queue cannot disagree.
func (q *Queue) move(ctx context.Context, m event.Moved) error {
	if err := q.cfg.Record(context.WithoutCancel(ctx), m); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.line.Entries[m.Keep:] {
		delete(q.index, e.Unit)
	}
	for i, e := range m.Landed {
		q.index[e.Unit] = m.Keep + i
	}
	q.line.Move(m)
	return nil
}
