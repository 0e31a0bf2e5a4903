package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const schemaVersion = 1

// The SQLSTATE codes that the store acts on.
const (
	undefinedTable   = "42P01"
	lockNotAvailable = "55P03"
)

// createSchema starts with a lock that makes the first openers of a database take
// turns, since IF NOT EXISTS alone is a race.
//
// A run's revision grows with each commit to any of its logs. Data is bytea
// because the hash covers its exact bytes, which jsonb and text do not keep.
const createSchema = `
SELECT pg_advisory_xact_lock(hashtext('muster_schema'));
CREATE TABLE IF NOT EXISTS muster_schema (
	version integer PRIMARY KEY
);
CREATE TABLE IF NOT EXISTS muster_runs (
	id       integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	name     text COLLATE "C" NOT NULL UNIQUE,
	revision bigint NOT NULL DEFAULT 1
);
CREATE TABLE IF NOT EXISTS muster_records (
	run  integer NOT NULL REFERENCES muster_runs ON DELETE CASCADE,
	log  text COLLATE "C" NOT NULL,
	seq  bigint NOT NULL,
	time timestamptz NOT NULL,
	type text NOT NULL,
	data bytea NOT NULL,
	hash text NOT NULL,
	PRIMARY KEY (run, log, seq)
);
INSERT INTO muster_schema VALUES (1) ON CONFLICT DO NOTHING`

// migrate looks before it creates, so that a role that may only read can open the store.
func (s *Store) migrate(ctx context.Context) error {
	var version int
	err := s.pool.QueryRow(ctx, `SELECT max(version) FROM muster_schema`).Scan(&version)
	if hasCode(err, undefinedTable) {
		return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, createSchema)
			return err
		})
	}
	if err == nil && version != schemaVersion {
		return fmt.Errorf("its tables have version %d, and this build uses version %d: upgrade Muster", version, schemaVersion)
	}
	return err
}

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == code
}
