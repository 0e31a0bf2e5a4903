package postgres

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/ledger"
)

// The defaults of a [Store].
const (
	DefaultTimeout  = 15 * time.Second
	DefaultLeaseTTL = 15 * time.Second
)

// pageSize is how many records Read fetches at once. It holds no connection
// between pages, so a slow reader keeps nobody waiting.
const pageSize = 2048

// Store is a [ledger.Store] in one database. Set its fields before first use.
type Store struct {
	// Timeout is how long the server may take to answer. An append gets a
	// second more for each MiB.
	Timeout time.Duration
	// LeaseTTL is how long a runner that is paused or cut off keeps its lease.
	LeaseTTL time.Duration

	pool     *pgxpool.Pool
	ownsPool bool

	mu       sync.Mutex
	listener *listener
}

// New returns a store on the caller's pool, and creates its tables if they are
// missing. Each lease takes one connection out of the pool for good, and does
// not count against the pool's size.
func New(ctx context.Context, pool *pgxpool.Pool) (*Store, error) {
	s := &Store{Timeout: DefaultTimeout, LeaseTTL: DefaultLeaseTTL, pool: pool}
	if err := s.call(ctx, "opening the ledger", s.migrate); err != nil {
		return nil, err
	}
	return s, nil
}

// Close closes the pool if [Open] made it. Leases are released by their holders.
func (s *Store) Close() error {
	if s.ownsPool {
		s.pool.Close()
	}
	return nil
}

// call gives do the store's time limit, and its error an origin.
func (s *Store) call(ctx context.Context, what string, do func(context.Context) error) error {
	if err := within(ctx, s.Timeout, do); err != nil {
		return fault.Errorf(fault.Infra, "%s in PostgreSQL: %w", what, err)
	}
	return nil
}

// within keeps its own deadline out of the error's chain, where a caller would
// take it for theirs.
func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := do(limited)
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the server did not answer in time: %s", err.Error())
	}
	return err
}

// Runs implements [ledger.Store].
func (s *Store) Runs(ctx context.Context) (runs []string, err error) {
	err = s.call(ctx, "listing runs", func(ctx context.Context) error {
		rows, _ := s.pool.Query(ctx, `SELECT name FROM muster_runs ORDER BY name`)
		runs, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return runs, err
}

// Read implements [ledger.Store].
func (s *Store) Read(ctx context.Context, run string, log ledger.Log, after uint64) iter.Seq2[ledger.Record, error] {
	return func(yield func(ledger.Record, error) bool) {
		if err := s.read(ctx, run, log, after, yield); err != nil {
			yield(ledger.Record{}, err)
		}
	}
}

func (s *Store) read(ctx context.Context, run string, log ledger.Log, after uint64, yield func(ledger.Record, error) bool) error {
	if err := ledger.CheckCall(ctx, run, log); err != nil {
		return err
	}
	what := fmt.Sprintf("reading %s of run %s", log, run)
	head := ledger.EmptyHead(run, log)
	// Record `after` is fetched too, for the hash that the next one builds on.
	for from := min(after, math.MaxInt64); ; from = head.Seq + 1 {
		var page []ledger.Record
		err := s.call(ctx, what, func(ctx context.Context) (err error) {
			rows, _ := s.pool.Query(ctx, `
				SELECT seq, time, type, data, hash FROM muster_records
				WHERE run = (SELECT id FROM muster_runs WHERE name = $1) AND log = $2 AND seq >= $3
				ORDER BY seq LIMIT $4`, run, string(log), int64(from), pageSize)
			page, err = pgx.CollectRows(rows, scanRecord)
			return err
		})
		if err != nil {
			return err
		}
		for _, r := range page {
			if after == 0 || r.Seq != after {
				if err := head.Verify(r); err != nil {
					return fmt.Errorf("%s in PostgreSQL: %w", what, err)
				}
				if !yield(r, nil) {
					return nil
				}
			}
			head = r.Head()
		}
		if len(page) < pageSize {
			return nil
		}
	}
}

func scanRecord(row pgx.CollectableRow) (r ledger.Record, err error) {
	err = row.Scan(&r.Seq, &r.Time, &r.Type, (*[]byte)(&r.Data), &r.Hash)
	r.Time = r.Time.UTC()
	return r, err
}

// Append implements [ledger.Store].
func (s *Store) Append(ctx context.Context, run string, b ledger.Batch) ([]ledger.Record, error) {
	return ledger.NewWriter(run, (&appender{store: s, db: s.pool}).commit, nil).Append(ctx, b)
}
