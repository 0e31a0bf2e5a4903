package ledgertest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/ledger"
)

func lease(t *testing.T, s ledger.Store, run string) ledger.Lease {
	t.Helper()
	l, err := s.Lease(t.Context(), run)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Release()) })
	return l
}

func leased(t *testing.T, s ledger.Store, run string) bool {
	t.Helper()
	held, err := s.Leased(t.Context(), run)
	require.NoError(t, err)
	return held
}

func conditionsSpanLogs(t *testing.T, s ledger.Store) {
	add(t, s, "run", batch("parked", 2))
	for _, wrong := range []map[ledger.Log]uint64{{"parked": 1}, {"parked": 3}, {"parked": 2, "approvals": 1}, {"absent": 1}} {
		for n := range 2 {
			_, err := s.Append(t.Context(), "run", when(batch("approvals", n), wrong))
			assert.ErrorIs(t, err, ledger.ErrConflict, "%d entries if %v", n, wrong)
		}
	}
	add(t, s, "run", when(batch("approvals", 1), map[ledger.Log]uint64{"parked": 2, "approvals": 0, "absent": 0}))
	assert.Len(t, read(t, s, "run", "approvals", 0), 1)
}

func oneRivalWins(t *testing.T, s ledger.Store) {
	for round := range 6 {
		run := fmt.Sprint("run-", round)
		var l ledger.Lease
		if round%2 == 1 {
			l = lease(t, s, run)
		}
		var rivals errgroup.Group
		var winners atomic.Int32
		for i := range 8 {
			rivals.Go(func() (err error) {
				log := []ledger.Log{"approvals", "rejections"}[i%2]
				b := when(batch(log, 1), map[ledger.Log]uint64{"approvals": 0, "rejections": 0})
				if l != nil && i < 4 {
					_, err = l.Append(t.Context(), b)
				} else {
					_, err = s.Append(t.Context(), run, b)
				}
				if err == nil {
					winners.Add(1)
				} else if !errors.Is(err, ledger.ErrConflict) {
					return err
				}
				return nil
			})
		}
		require.NoError(t, rivals.Wait())
		assert.EqualValues(t, 1, winners.Load())
		assert.Len(t, append(read(t, s, run, "approvals", 0), read(t, s, run, "rejections", 0)...), 1)
	}
}

func oneLease(t *testing.T, s ledger.Store) {
	won := make(chan ledger.Lease, 4)
	var rivals sync.WaitGroup
	for range cap(won) {
		rivals.Go(func() {
			if l, err := s.Lease(t.Context(), "run"); err == nil {
				won <- l
			} else {
				assert.ErrorIs(t, err, ledger.ErrLeased)
			}
		})
	}
	rivals.Wait()
	require.Len(t, won, 1)
	first := <-won
	assert.True(t, leased(t, s, "run"))
	assert.False(t, leased(t, s, "other"))
	lease(t, s, "other")

	require.NoError(t, first.Release())
	assert.False(t, leased(t, s, "run"))
	lease(t, s, "run")
	_, err := first.Append(t.Context(), batch("events", 1))
	assert.Error(t, err, "a released lease is fenced")
	assert.Empty(t, read(t, s, "run", "events", 0))
	require.NoError(t, first.Release())
	assert.True(t, leased(t, s, "run"), "a second release leaves the successor alone")
}

func probingNeverBlocks(t *testing.T, s ledger.Store) {
	var stop atomic.Bool
	var probers sync.WaitGroup
	defer probers.Wait()
	defer stop.Store(true)
	for range 2 {
		probers.Go(func() {
			for !stop.Load() {
				_, err := s.Leased(t.Context(), "run")
				assert.NoError(t, err)
			}
		})
	}
	for range 20 {
		require.NoError(t, lease(t, s, "run").Release())
	}
}

func leaseSeesOtherWriters(t *testing.T, s ledger.Store) {
	l := lease(t, s, "run")
	try := func(events, approvals uint64) error {
		_, err := l.Append(t.Context(), when(batch("events", 1), map[ledger.Log]uint64{"events": events, "approvals": approvals}))
		return err
	}
	require.NoError(t, try(0, 0))
	add(t, s, "run", batch("approvals", 1))
	require.ErrorIs(t, try(1, 0), ledger.ErrConflict)
	require.NoError(t, try(1, 1))
	add(t, s, "run", batch("events", 1))
	require.NoError(t, try(3, 1))
	assert.Len(t, read(t, s, "run", "events", 0), 4)
}

func concurrentBatches(t *testing.T, s ledger.Store) {
	const writers = 8
	const rounds = 10
	const size = 3
	l := lease(t, s, "run")
	logs := []ledger.Log{"events", "parked"}
	var all errgroup.Group
	for w := range writers {
		all.Go(func() (err error) {
			for range rounds {
				log := logs[w%2]
				var records []ledger.Record
				if w < 2 {
					records, err = s.Append(t.Context(), "run", batch(log, size))
				} else {
					records, err = l.Append(t.Context(), batch(log, size))
				}
				if err != nil {
					return err
				}
				stored, err := collect(t.Context(), s, "run", log, records[0].Seq-1)
				if err != nil {
					return err
				}
				assert.Equal(t, records, stored[:min(size, len(stored))])
			}
			return nil
		})
	}
	require.NoError(t, all.Wait())
	for _, log := range logs {
		records := read(t, s, "run", log, 0)
		assert.Len(t, records, writers/2*rounds*size)
		for i, r := range records {
			assert.Equal(t, fmt.Sprintf(`{"i":%d}`, i%size), string(r.Data))
		}
	}
}
