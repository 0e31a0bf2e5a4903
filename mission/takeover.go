package mission

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
)

const (
	// stopPoll is how often an amendment tries for the lease of a live run.
	stopPoll = 100 * time.Millisecond
	// stopAfter is how many tries come before it asks. A rival amendment, which has
	// the lease of a killed run for a moment, is then not taken for that run's process.
	stopAfter = 3
)

// takeOver stops and closes the run that the session amends, and reads it as it then
// stands. The caller releases its lease, once the successor is stored. So of two
// amendments, one closes the run, and the other finds that.
func (s *session) takeOver(ctx context.Context) (old *journal.Writer, err error) {
	runs := &Runs{s.cfg}
	old, err = runs.stop(ctx, s.cfg.Amend.Run)
	if err != nil {
		return nil, err
	}
	if _, err = runs.amendable(ctx, s.cfg.Amend.Run); err == nil {
		err = s.draft.readAmended(ctx)
	}
	if err == nil {
		err = old.Record(ctx, event.Closed{Successor: s.id, Amended: true})
	}
	if err != nil {
		return nil, errors.Join(err, old.Release())
	}
	return old, nil
}

// stop returns a run's lease, asking its process for it if it is live.
func (r *Runs) stop(ctx context.Context, run string) (*journal.Writer, error) {
	asked := 0
	for try := 1; ; try++ {
		w, err := journal.Open(ctx, r.cfg.Ledger, run, func(ledger.Record) {})
		if !errors.Is(err, ledger.ErrLeased) {
			return w, err
		}
		s, err := r.fold(ctx, run, only(event.Created{}, event.Opened{}, event.Ended{}, event.Closed{}))
		switch {
		case err != nil:
			return nil, err
		case s.Closed.Successor != "":
			return nil, closedError(run, s.Closed.Successor)
		case s.Ended.Status == Running && s.Openings != asked && try > stopAfter:
			asked = s.Openings
			if err := r.askToStop(ctx, run, asked); err != nil {
				return nil, err
			}
		}
		select {
		case <-time.After(stopPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *Runs) askToStop(ctx context.Context, run string, opening int) error {
	stop := journal.Stop{Opening: opening}
	stops, err := journal.ReadAll[journal.Stop](ctx, r.cfg.Ledger, run, journal.StopsLog)
	if err != nil {
		return err
	}
	entry, err := journal.Entry(stop)
	if err != nil {
		return err
	}
	if !slices.Contains(stops, stop) {
		_, err = r.cfg.Ledger.Append(ctx, run, ledger.Batch{Log: journal.StopsLog, Entries: []ledger.Entry{entry}, If: map[ledger.Log]uint64{journal.StopsLog: uint64(len(stops))}})
		if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
	return invalid("another amendment is stopping run %s: wait for its successor, and amend that", run)
}
