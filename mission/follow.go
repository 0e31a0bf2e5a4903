package mission

import (
	"context"
	"iter"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// Follow is [Runs.Events] that goes on with each new event as it commits,
// whichever process runs the run. It ends when the run does, or its process
// dies; [Runs.Status] then says which. The end of ctx is yielded as an error.
//
// A run that [Start] has only just begun is waited for, and is [ErrUnknownRun]
// if it ends before it is stored.
func (r *Runs) Follow(ctx context.Context, run string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := r.awaitStored(ctx, run); err != nil {
			yield(Event{}, err)
			return
		}
		follow(ctx, r.cfg.Ledger, run, after)(yield)
	}
}

// awaitStored waits for the first event of a live run, which says whose it is.
func (r *Runs) awaitStored(ctx context.Context, run string) error {
	if ledger.CheckName(run) == nil {
		for _, err := range follow(ctx, r.cfg.Ledger, run, 0) {
			if err != nil {
				return err
			}
			break
		}
	}
	_, err := r.meta(ctx, run)
	return err
}

func follow(ctx context.Context, store ledger.Store, run string, after uint64) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for record, err := range ledger.Follow(ctx, store, run, tasklog.EventsLog, after) {
			if !yield(Event{Run: run, Record: record}, err) {
				return
			}
		}
	}
}
