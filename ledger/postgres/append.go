package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/muster/muster/ledger"
)

// forceSync overrides a server or role that commits without syncing. It is
// completed by a scope: true for the transaction, false for the connection.
const forceSync = `SELECT set_config('synchronous_commit', 'on', %t) WHERE current_setting('synchronous_commit') = 'off'`

type executor interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
}

// database is a pool or a connection.
type database interface {
	executor
	BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error)
}

// appender commits to one run. It remembers the logs' heads, which hold for as
// long as the run's revision is the one that it wrote last.
type appender struct {
	store    *Store
	db       database
	id       int32
	revision int64
	heads    map[ledger.Log]ledger.Head
}

var errUnknownHead = errors.New("the head is not remembered")

func (a *appender) commit(ctx context.Context, g *ledger.Group) error {
	limit := a.store.Timeout + time.Duration(g.Size()>>20)*time.Second
	err := within(ctx, limit, func(ctx context.Context) error {
		if done, err := a.commitRemembered(ctx, g); done || err != nil {
			return err
		}
		return a.commitLocked(ctx, g)
	})
	if err != nil {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

// commitRemembered takes one round trip, and works unless another writer came between.
func (a *appender) commitRemembered(ctx context.Context, g *ledger.Group) (done bool, err error) {
	records, _ := g.Seal(func(log ledger.Log) (ledger.Head, error) {
		if head, ok := a.heads[log]; ok {
			return head, nil
		}
		return ledger.Head{}, errUnknownHead
	})
	if len(records) == 0 {
		return false, nil // a conflict too must be confirmed against the real heads
	}
	return a.insert(ctx, a.db, g.Log, records)
}

// commitLocked holds the run's row while it reads the heads, so it cannot lose a race.
func (a *appender) commitLocked(ctx context.Context, g *ledger.Group) error {
	// The time-out ends a writer that is paused while it holds the row.
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = %d; `+forceSync,
		a.store.Timeout.Milliseconds()*2/3, true)
	tx, err := a.db.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	known := a.revision
	a.id, a.revision, err = lockRun(ctx, tx, g.Run)
	if err != nil {
		return err
	}
	if a.revision != known {
		a.heads = map[ledger.Log]ledger.Head{}
	}
	records, err := g.Seal(func(log ledger.Log) (ledger.Head, error) {
		head := ledger.EmptyHead(g.Run, log)
		err := tx.QueryRow(ctx, `SELECT seq, hash FROM muster_records WHERE run = $1 AND log = $2 ORDER BY seq DESC LIMIT 1`,
			a.id, string(log)).Scan(&head.Seq, &head.Hash)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return head, err
		}
		a.heads[log] = head
		return head, nil
	})
	if len(records) == 0 {
		return err
	}
	if _, err := a.insert(ctx, tx, g.Log, records); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// lockRun locks a run's row, which it creates if need be.
func lockRun(ctx context.Context, db querier, run string) (id int32, revision int64, err error) {
	err = db.QueryRow(ctx, `SELECT id, revision FROM muster_runs WHERE name = $1 FOR NO KEY UPDATE`, run).Scan(&id, &revision)
	if errors.Is(err, pgx.ErrNoRows) {
		err = db.QueryRow(ctx, `
			INSERT INTO muster_runs (name) VALUES ($1)
			ON CONFLICT (name) DO UPDATE SET revision = muster_runs.revision
			RETURNING id, revision`, run).Scan(&id, &revision)
	}
	return id, revision, err
}

// insert writes the records if the run is still at the remembered revision.
func (a *appender) insert(ctx context.Context, db executor, log ledger.Log, records []ledger.Record) (done bool, err error) {
	n := len(records)
	types := make([]string, n)
	data := make([][]byte, n)
	hashes := make([]string, n)
	for i, r := range records {
		types[i] = r.Type
		data[i] = r.Data
		hashes[i] = r.Hash
	}
	tag, err := db.Exec(ctx, `
		WITH run AS (
			UPDATE muster_runs SET revision = revision + 1 WHERE id = $1 AND revision = $2
			RETURNING id, pg_notify('`+channel+`', name))
		INSERT INTO muster_records (run, log, seq, time, type, data, hash)
		SELECT run.id, $3, $4::bigint + r.n - 1, $5, r.type, r.data, r.hash
		FROM run, unnest($6::text[], $7::bytea[], $8::text[]) WITH ORDINALITY AS r (type, data, hash, n)`,
		a.id, a.revision, string(log), int64(records[0].Seq), records[0].Time, types, data, hashes)
	if err != nil || tag.RowsAffected() == 0 {
		return false, err
	}
	a.revision++
	a.heads[log] = records[n-1].Head()
	return true, nil
}
