package land

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// Config connects a queue to git, to the proofs and to the ledger.
type Config struct {
	Git      Git
	Parallel int
	Unit     func(id string) *Unit
	Message  func(unit string) string
	Guards   func() []Proof
	// Prove runs a proof afresh, and returns nil if it passed.
	Prove func(ctx context.Context, p Proof, owner, commit string) (*Failure, error)
	// Moved, Checked and Flaky record what happened, durably.
	Moved   func(ctx context.Context, m Move, tip string) error
	Checked func(ctx context.Context, floor int, commit string) error
	Flaky   func(ctx context.Context, p Proof, commit string) error
}

// Queue is the one writer of a run's line. Its methods may be called at once.
type Queue struct {
	cfg Config
	// turn is held by whoever lands or checks.
	turn chan struct{}

	mu      sync.Mutex
	state   State
	index   map[string]int // of each unit in the line
	waiting []*request
	passes  map[run]bool
}

type request struct {
	patch Patch
	done  chan error
}

// New returns a queue that goes on from state.
func New(cfg Config, state State) *Queue {
	q := &Queue{cfg: cfg, turn: make(chan struct{}, 1), state: state, index: map[string]int{}, passes: map[run]bool{}}
	q.state.Line = slices.Clone(state.Line)
	q.state.Rewinds = slices.Clone(state.Rewinds)
	for i, e := range state.Line {
		q.index[e.Unit] = i
	}
	return q
}

// State returns the line as it is now. The caller must not change it.
func (q *Queue) State() State {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.state
}

// Tip returns the newest commit, and the epoch for a [Patch] that starts there.
func (q *Queue) Tip() (commit string, epoch int) {
	s := q.State()
	return span{s.Base, s.Line}.tip(), len(s.Rewinds)
}

// Entry returns a unit's place on the line.
func (q *Queue) Entry(unit string) (Entry, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	i, ok := q.index[unit]
	if !ok {
		return Entry{}, false
	}
	return q.state.Line[i], true
}

// Prove runs a proof on a commit, unless it has passed on that tree.
func (q *Queue) Prove(ctx context.Context, p Proof, owner, commit string) (*Failure, error) {
	return q.newTrial().test(ctx, duty{proof: p, owner: owner}, commit, 1, true)
}

// Holds returns the first of the proofs that fails twice on the commit.
func (q *Queue) Holds(ctx context.Context, proofs []Proof, commit string) (*Failure, error) {
	_, failure, err := q.newTrial().red(ctx, q.duties(proofs, nil, 0, nil), commit)
	return failure, err
}

func (q *Queue) passed(r run) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.passes[r]
}

func (q *Queue) remember(r run) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.passes[r] = true
}

// Land puts p on the line, together with whatever else waits, or returns a
// [*Rejection]. A patch that is on the line already stays as it is.
func (q *Queue) Land(ctx context.Context, p Patch) error {
	tree, err := q.cfg.Git.Tree(ctx, p.Snapshot)
	if err != nil {
		return err
	}
	for _, proof := range q.cfg.Unit(p.Unit).Proofs {
		q.remember(run{proof, tree})
	}
	req := &request{p, make(chan error, 1)}
	q.enqueue(req)
	defer q.withdraw(req)
	for {
		select {
		case err := <-req.done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case q.turn <- struct{}{}:
			if len(req.done) == 0 {
				q.landWaiting(ctx)
			}
			<-q.turn
		}
	}
}

func (q *Queue) enqueue(reqs ...*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, reqs...)
}

func (q *Queue) withdraw(req *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	req.patch.Unit = "" // a batch that holds it may put it back; it is then dropped
}

// take empties the queue, answering at once what needs no landing.
func (q *Queue) take() (map[string]*request, []Patch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	open := map[string]*request{}
	var list []Patch
	for _, req := range q.waiting {
		p := req.patch
		if p.Unit == "" {
			continue
		}
		gone := map[string]bool{}
		for _, unit := range slices.Concat(q.state.Rewinds[p.Epoch:]...) {
			gone[unit] = true
		}
		switch i, landed := q.index[p.Unit]; {
		case landed && q.state.Line[i].Snapshot == p.Snapshot:
			req.done <- nil
		case landed:
			req.done <- fmt.Errorf("%s is on the tip already, with another change", p.Unit)
		case gone[p.Unit] || builtOn(q.cfg.Unit(p.Unit), gone):
			req.done <- &Rejection{Patch: p}
		default:
			open[p.Unit] = req
			list = append(list, p)
		}
	}
	q.waiting = nil
	return open, list
}

// landWaiting runs one batch on behalf of all who wait. If its own caller is
// cancelled, the others go back to the queue.
func (q *Queue) landWaiting(ctx context.Context) {
	open, list := q.take()
	err := q.landBatch(ctx, list, func(unit string, err error) {
		open[unit].done <- err
		delete(open, unit)
	})
	for _, p := range list {
		switch req := open[p.Unit]; {
		case req == nil:
		case err == nil || ctx.Err() != nil:
			q.enqueue(req)
		default:
			req.done <- err
		}
	}
}

// landBatch answers each patch, but for those that deserve another try.
func (q *Queue) landBatch(ctx context.Context, list []Patch, answer func(unit string, err error)) error {
	before := q.State()
	x := extension{trial: q.newTrial(), span: span{base: span{before.Base, before.Line}.tip()}}
	if err := x.extend(ctx, list); err != nil {
		return err
	}
	if len(x.entries) > 0 {
		if err := q.move(ctx, Move{Keep: len(before.Line), Landed: x.entries}, x.tip()); err != nil {
			return err
		}
	}
	for _, e := range x.entries {
		answer(e.Unit, nil)
	}
	var suspects []*Rejection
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
	if len(q.State().Rewinds) == len(before.Rewinds) {
		for _, r := range suspects {
			answer(r.Unit, r)
		}
	}
	return nil
}

// move records a change of the line, and then makes it. Once begun it is not
// cancelled, so that the ledger and the queue cannot disagree.
func (q *Queue) move(ctx context.Context, m Move, tip string) error {
	if err := q.cfg.Moved(context.WithoutCancel(ctx), m, tip); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.state.Line[m.Keep:] {
		delete(q.index, e.Unit)
	}
	for i, e := range m.Landed {
		q.index[e.Unit] = m.Keep + i
	}
	q.state.Apply(m)
	return nil
}

// ErrRed means that a proof fails on the tip and no landed unit is to blame.
// The [*Failure] is in the same chain.
var ErrRed = errors.New("no unit is to blame")
