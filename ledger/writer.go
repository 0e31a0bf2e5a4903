package ledger

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/muster/muster/fault"
)

// Writer is the [Lease] that every store shares: it checks batches, gathers
// those that wait together, and stops after a failure. It has no goroutine. The
// caller that finds it idle commits, for itself and for whoever is queued.
type Writer struct {
	run     string
	commit  func(context.Context, *Group) error
	release func() error

	mu       sync.Mutex
	idle     sync.Cond
	busy     bool
	queue    []*pending
	stopped  error
	released bool
}

// NewWriter returns a writer for a run. commit makes the records of
// [Group.Seal] durable. It is never called twice at once, nor after it failed.
// Its context is that of one of the appends in the group, so a commit that
// serves a lease should ignore its cancellation. release is called once, by
// [Writer.Release].
func NewWriter(run string, commit func(context.Context, *Group) error, release func() error) *Writer {
	w := &Writer{run: run, commit: commit, release: release}
	w.idle.L = &w.mu
	return w
}

// Append implements [Lease].
func (w *Writer) Append(ctx context.Context, b Batch) ([]Record, error) {
	if err := b.check(ctx, w.run); err != nil {
		return nil, err
	}
	p := &pending{batch: b}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, p)
	for !p.done {
		if w.busy {
			w.idle.Wait()
		} else {
			w.flush(ctx)
		}
	}
	return p.records, p.err
}

// flush commits the queued batches of the log that has waited longest. Keeping
// a group to one log means that a batch is never durable before a record of
// another log that its condition counted.
func (w *Writer) flush(ctx context.Context) {
	g := &Group{Run: w.run, Log: w.queue[0].batch.Log}
	w.queue = slices.DeleteFunc(w.queue, func(p *pending) bool {
		joins := p.batch.Log == g.Log
		if joins {
			g.members = append(g.members, p)
		}
		return joins
	})
	err := w.stopped
	if err == nil {
		w.busy = true
		w.mu.Unlock()
		err = w.write(ctx, g)
		w.mu.Lock()
		w.busy = false
		if err != nil {
			err = fault.Errorf(fault.Infra, "appending to %s of run %s: %w", g.Log, w.run, err)
			w.stopped = err
		}
	}
	for _, p := range g.members {
		p.done = true
		if err != nil {
			p.records = nil
			p.err = err
		}
	}
	w.idle.Broadcast()
}

func (w *Writer) write(ctx context.Context, g *Group) (err error) {
	defer fault.Recover(&err, "the ledger's store")
	return w.commit(ctx, g)
}

// Release implements [Lease].
func (w *Writer) Release() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = fmt.Errorf("the lease on run %s was released", w.run)
	for w.busy {
		w.idle.Wait()
	}
	if w.released {
		return nil
	}
	w.released = true
	return w.release()
}
