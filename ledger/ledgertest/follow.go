package ledgertest

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/ledger"
)

// patience turns a store that never answers into a failure, and not a hang.
const patience = time.Minute

func followingAnEndedRun(t *testing.T, s ledger.Store) {
	for range ledger.Follow(t.Context(), s, "run", "events", 0) {
		assert.Fail(t, "a missing run has a record or an error")
	}
	assert.Empty(t, runs(t, s))

	want := add(t, s, "run", batch("events", 3))
	var got []ledger.Record
	for r, err := range ledger.Follow(t.Context(), s, "run", "events", 1) {
		require.NoError(t, err)
		got = append(got, r)
	}
	assert.Equal(t, want[1:], got)
}

func followingALiveRun(t *testing.T, s ledger.Store) {
	const batches = 5
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	l := lease(t, s, "run")
	add(t, s, "run", batch("events", 1))
	seen := make(chan struct{}, 1)
	written := make(chan error, 1)
	go func() {
		defer close(written)
		// Each batch waits until the follower has the last, so all but the first are news to it.
		for range batches {
			select {
			case <-seen:
			case <-ctx.Done():
			}
			if _, err := l.Append(ctx, batch("events", 2)); err != nil {
				written <- err
				return
			}
		}
		written <- l.Release()
	}()
	var got []ledger.Record
	for r, err := range ledger.Follow(ctx, s, "run", "events", 0) {
		assert.NoError(t, err)
		got = append(got, r)
		if r.Seq%2 == 1 {
			seen <- struct{}{}
		}
	}
	require.NoError(t, <-written)
	assert.Len(t, got, 1+2*batches)
	assert.Equal(t, read(t, s, "run", "events", 0), got)
}

func followingIsCancelled(t *testing.T, s ledger.Store) {
	lease(t, s, "run")
	add(t, s, "run", batch("events", 1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	next, stop := iter.Pull2(ledger.Follow(ctx, s, "run", "events", 0))
	defer stop()
	_, err, _ := next()
	require.NoError(t, err)
	cancel()
	_, err, _ = next()
	assert.ErrorIs(t, err, context.Canceled)
	_, _, more := next()
	assert.False(t, more)
}

// watchersAreTold asks the store itself, as Follow's probe would hide a lost change.
func watchersAreTold(t *testing.T, s ledger.Store) {
	w, ok := s.(ledger.Watcher)
	if !ok {
		return
	}
	_, _, err := w.Watch(t.Context(), "../x")
	assert.ErrorContains(t, err, "name")

	l := lease(t, s, "run")
	awaitChange(t, w, "a release", func() { require.NoError(t, l.Release()) }, func() bool { return !leased(t, s, "run") })
	awaitChange(t, w, "an append", func() { add(t, s, "run", batch("approvals", 1)) },
		func() bool { return len(read(t, s, "run", "approvals", 0)) == 1 })
	l = lease(t, s, "run")
	awaitChange(t, w, "a leased append", func() {
		_, err := l.Append(t.Context(), batch("events", 1))
		require.NoError(t, err)
	}, func() bool { return len(read(t, s, "run", "events", 0)) == 1 })
}

// awaitChange makes a change that many watch, and has each wait until it is told and can see it.
func awaitChange(t *testing.T, w ledger.Watcher, what string, change func(), visible func() bool) {
	t.Helper()
	// More than a user has inotify instances, or a server connections.
	const watchers = 200
	var all []<-chan struct{}
	for range watchers {
		ctx, cancel := context.WithCancel(t.Context())
		changes, stop, err := w.Watch(ctx, "run")
		cancel() // the watch outlives it
		require.NoError(t, err)
		defer stop()
		all = append(all, changes)
	}
	_, stop, err := w.Watch(t.Context(), "run")
	require.NoError(t, err)
	stop() // which must leave the others watching

	change()
	for _, changes := range all {
		select {
		case _, open := <-changes:
			require.True(t, open, "the store lost track of the run")
		case <-time.After(patience):
			require.FailNow(t, "a watcher was not told of "+what)
		}
	}
	assert.True(t, visible(), what)
}
