package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/muster/muster/ledger"
)

// A run's advisory lock is keyed by the table and the run's id, so that stores
// in two schemas of one database do not meet.
const runsTable = `'muster_runs'::regclass::oid`

// handover is how long Lease waits for the server to notice that a holder has just died.
const handover = 500 * time.Millisecond

// lease is a connection that holds a run's advisory lock.
type lease struct {
	run string

	mu       sync.Mutex // guards conn, which the heartbeat shares
	conn     *pgx.Conn
	lost     error
	appender appender

	stop      chan struct{}
	heartbeat sync.WaitGroup
}

// Lease implements [ledger.Store]. A holder that dies loses the lease as soon as
// its connection closes, and one that falls silent after [Store.LeaseTTL].
func (s *Store) Lease(ctx context.Context, run string) (ledger.Lease, error) {
	if err := ledger.CheckCall(ctx, run); err != nil {
		return nil, err
	}
	l := &lease{run: run, stop: make(chan struct{})}
	err := s.call(ctx, "leasing run "+run, func(ctx context.Context) error {
		pooled, err := s.pool.Acquire(ctx)
		if err != nil {
			return err
		}
		l.conn = pooled.Hijack()
		err = l.take(ctx, run, s.LeaseTTL)
		if err != nil {
			_ = l.conn.Close(ctx)
		}
		return err
	})
	if hasCode(err, lockNotAvailable) {
		return nil, fmt.Errorf("%w %s: wait for it to end, or stop it", ledger.ErrLeased, run)
	} else if err != nil {
		return nil, err
	}
	l.appender = appender{store: s, db: l.conn}
	every := s.LeaseTTL / 5
	timeout := s.Timeout
	l.heartbeat.Go(func() { l.beat(every, timeout) })
	return ledger.NewWriter(run, l.commit, l.release), nil
}

func (l *lease) take(ctx context.Context, run string, ttl time.Duration) error {
	settings := fmt.Sprintf(`SET idle_session_timeout = %d; SET default_transaction_isolation = 'read committed'; `+forceSync,
		ttl.Milliseconds(), false)
	if _, err := l.conn.Exec(ctx, settings); err != nil {
		return err
	}
	id, _, err := lockRun(ctx, l.conn, run)
	if err != nil {
		return err
	}
	// The statements are one transaction, which the setting lasts for and the lock outlives.
	_, err = l.conn.Exec(ctx, fmt.Sprintf(`SELECT set_config('lock_timeout', '%d', true); SELECT pg_advisory_lock(%s::integer, %d)`,
		handover.Milliseconds(), runsTable, id))
	return err
}

// beat keeps the connection from going idle for as long as this process runs.
func (l *lease) beat(every, timeout time.Duration) {
	ticks := time.Tick(every)
	for {
		select {
		case <-l.stop:
			return
		case <-ticks:
		}
		l.mu.Lock()
		if l.lost == nil {
			l.lost = within(context.Background(), timeout, l.conn.Ping)
		}
		l.mu.Unlock()
	}
}

func (l *lease) commit(ctx context.Context, g *ledger.Group) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost == nil {
		l.lost = l.appender.commit(context.WithoutCancel(ctx), g)
	}
	if l.lost != nil && l.conn.IsClosed() {
		return fmt.Errorf("the lease was lost with its connection; resume the run when PostgreSQL can be reached: %w", l.lost)
	}
	return l.lost
}

// release cannot fail: a connection that is closed or lost holds no lock.
func (l *lease) release() error {
	close(l.stop)
	l.heartbeat.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), l.appender.store.Timeout)
	defer cancel()
	// Closing alone would free the lock only a moment after this call returned.
	_, _ = l.conn.Exec(ctx, `SELECT pg_advisory_unlock_all(), pg_notify($1, $2)`, channel, l.run)
	_ = l.conn.Close(ctx)
	return nil
}

// Leased implements [ledger.Store].
func (s *Store) Leased(ctx context.Context, run string) (held bool, err error) {
	if err := ledger.CheckCall(ctx, run); err != nil {
		return false, err
	}
	err = s.call(ctx, "looking for the runner of "+run, func(ctx context.Context) error {
		return s.pool.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM pg_locks
				WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND classid = `+runsTable+`
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
				AND objid = (SELECT id FROM muster_runs WHERE name = $1)::oid)`, run).Scan(&held)
	})
	return held, err
}
