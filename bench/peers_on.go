//go:build !nopeers

package main

import (
	"context"
	"log/slog"
)

var quiet = slog.New(slog.DiscardHandler)

// durablePeers returns the other engines. Their start-up and migrations are not timed.
func durablePeers(ctx context.Context, b *bench, s shape, n int) ([]entrant, error) {
	if !b.peers {
		return nil, nil
	}
	entrants := []entrant{
		dbosEntrant(dbosName, "SQLite, default: syncs at WAL checkpoints, not at steps", "", s, n),
		dbosEntrant(dbosFullName, "SQLite, synchronous(FULL): syncs each step's end", "?_pragma=synchronous(FULL)", s, n),
	}
	if s == inChain { // The others are tens of times slower here, and no target names them.
		return entrants, nil
	}
	temporal, err := temporalEntrant(ctx, b, s, n)
	return append(entrants, workflowsEntrant(s, n), temporal), err
}

// await waits for a signal from a peer's workflow.
func await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
