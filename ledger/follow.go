package ledger

import (
	"context"
	"iter"
	"time"
)

// Watcher is a [Store] that can tell when a run changes, so that [Follow] need
// not poll its logs.
type Watcher interface {
	// Watch watches a run that has been appended to or leased. From its return
	// until stop is called, changes gets a value after each append to the run and
	// after each release of its lease, by any process. Values that were not taken
	// may merge into one, and there may be one for no reason. If the store loses
	// track of the run it closes changes, and the caller may watch again.
	//
	// ctx bounds only this call. stop must be called, once.
	Watch(ctx context.Context, run string) (changes <-chan struct{}, stop func(), err error)
}

const (
	// pollEvery is how often Follow reads a store that is no Watcher.
	pollEvery = 100 * time.Millisecond
	// probeEvery is how often it asks a Watcher whether the runner lives, since
	// one that is killed tells nobody.
	probeEvery = time.Second
)

// Follow yields the records of a log whose Seq is above after: those that are
// stored, and then each new one as it commits. It ends when the run has no
// runner and all has been yielded, or with an error, such as ctx's.
func Follow(ctx context.Context, s Store, run string, log Log, after uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := follow(ctx, s, run, log, after, yield); err != nil {
			yield(Record{}, err)
		}
	}
}

func follow(ctx context.Context, s Store, run string, log Log, after uint64, yield func(Record, error) bool) error {
	w := waiter{store: s, run: run}
	defer w.close()
	for {
		// Asked first, as a runner that ends in between has written all that it will.
		live, err := s.Leased(ctx, run)
		if err != nil {
			return err
		}
		for r, err := range s.Read(ctx, run, log, after) {
			if err != nil {
				return err
			}
			after = r.Seq
			if !yield(r, nil) {
				return nil
			}
		}
		if !live {
			return nil
		}
		if err := w.wait(ctx); err != nil {
			return err
		}
	}
}

// waiter waits for changes to one run.
type waiter struct {
	store Store
	run   string
	// changes and stop are set while the run is watched.
	changes <-chan struct{}
	stop    func()
}

// wait returns when the run may have changed since it last returned.
func (w *waiter) wait(ctx context.Context) (err error) {
	watcher, ok := w.store.(Watcher)
	if !ok {
		return w.sleep(ctx, pollEvery)
	}
	if w.stop == nil {
		// The run may have changed before the watch began, so there is no waiting yet.
		w.changes, w.stop, err = watcher.Watch(ctx, w.run)
		return err
	}
	return w.sleep(ctx, probeEvery)
}

func (w *waiter) sleep(ctx context.Context, limit time.Duration) error {
	select {
	case _, open := <-w.changes:
		if !open {
			w.close()
		}
	case <-time.After(limit):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *waiter) close() {
	if w.stop != nil {
		w.stop()
	}
	w.changes = nil
	w.stop = nil
}
