package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/ledger/internal/wake"
)

// channel is notified, with the run's name, by each commit and each release of a lease.
const channel = "muster_runs"

// listener is the one connection on which all the watchers of a store listen.
type listener struct {
	hub    wake.Hub
	cancel context.CancelFunc
	done   chan struct{}
	// ended is guarded by the store's mutex.
	ended bool
}

// Watch implements [ledger.Watcher], with LISTEN. While any run is watched, the
// store holds one connection beyond its pool.
func (s *Store) Watch(ctx context.Context, run string) (<-chan struct{}, func(), error) {
	if err := ledger.CheckCall(ctx, run); err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener == nil || s.listener.ended {
		if err := s.call(ctx, "watching run "+run, s.listen); err != nil {
			return nil, nil, err
		}
	}
	l := s.listener
	changes := l.hub.Add(run)
	return changes, func() { s.unwatch(l, run, changes) }, nil
}

// listen starts the store's listener. It is called with mu held.
func (s *Store) listen(ctx context.Context) error {
	pooled, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	if _, err := conn.Exec(ctx, "SET idle_session_timeout = 0; LISTEN "+channel); err != nil {
		_ = conn.Close(ctx)
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.listener = &listener{cancel: cancel, done: make(chan struct{})}
	go s.pass(ctx, s.listener, conn)
	return nil
}

// pass hands notifications on, until the connection is lost or nobody watches.
func (s *Store) pass(ctx context.Context, l *listener, conn *pgx.Conn) {
	defer close(l.done)
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			break
		}
		l.hub.Wake(n.Payload)
	}
	s.mu.Lock()
	l.ended = true
	l.hub.CloseAll()
	s.mu.Unlock()
	_ = within(context.Background(), s.Timeout, conn.Close)
}

func (s *Store) unwatch(l *listener, run string, changes chan struct{}) {
	s.mu.Lock()
	_, runs := l.hub.Remove(run, changes)
	if runs == 0 {
		l.ended = true
	}
	s.mu.Unlock()
	if runs == 0 {
		l.cancel()
		<-l.done
	}
}
