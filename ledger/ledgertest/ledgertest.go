package ledgertest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/ledger"
)

// Run runs the suite as subtests of t. open returns an empty store for each.
func Run(t *testing.T, open func(*testing.T) ledger.Store) {
	for _, c := range []struct {
		name string
		test func(*testing.T, ledger.Store)
	}{
		{"reading creates nothing", readingCreatesNothing},
		{"records come back in order", recordsComeBackInOrder},
		{"data comes back byte for byte", dataIsExact},
		{"callers own their data", callersOwnTheirData},
		{"a long log reads from any point", longLog},
		{"runs and logs are separate", runsAndLogsAreSeparate},
		{"bad input is refused", badInput},
		{"a cancelled call does nothing", cancelledCalls},
		{"conditions span logs", conditionsSpanLogs},
		{"one of many rivals wins", oneRivalWins},
		{"a run has one lease", oneLease},
		{"probing never blocks a lease", probingNeverBlocks},
		{"a lease sees other writers", leaseSeesOtherWriters},
		{"concurrent batches stay whole", concurrentBatches},
		{"an ended run is followed to its end", followingAnEndedRun},
		{"a live run is followed until its release", followingALiveRun},
		{"following can be cancelled", followingIsCancelled},
		{"watchers are told of each change", watchersAreTold},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(t, open(t)) })
	}
}

// batch returns n entries for a log, with data that tells them apart.
func batch(log ledger.Log, n int) ledger.Batch {
	b := ledger.Batch{Log: log}
	for i := range n {
		b.Entries = append(b.Entries, ledger.Entry{Type: "test.entry", Data: fmt.Appendf(nil, `{"i":%d}`, i)})
	}
	return b
}

func when(b ledger.Batch, conditions map[ledger.Log]uint64) ledger.Batch {
	b.If = conditions
	return b
}

func add(t *testing.T, s ledger.Store, run string, b ledger.Batch) []ledger.Record {
	t.Helper()
	records, err := s.Append(t.Context(), run, b)
	require.NoError(t, err)
	require.Len(t, records, len(b.Entries))
	return records
}

func collect(ctx context.Context, s ledger.Store, run string, log ledger.Log, after uint64) ([]ledger.Record, error) {
	var records []ledger.Record
	for r, err := range s.Read(ctx, run, log, after) {
		if err != nil {
			return records, err
		}
		records = append(records, r)
	}
	return records, nil
}

func read(t *testing.T, s ledger.Store, run string, log ledger.Log, after uint64) []ledger.Record {
	t.Helper()
	records, err := collect(t.Context(), s, run, log, after)
	require.NoError(t, err)
	return records
}

func runs(t *testing.T, s ledger.Store) []string {
	t.Helper()
	names, err := s.Runs(t.Context())
	require.NoError(t, err)
	return names
}

func readingCreatesNothing(t *testing.T, s ledger.Store) {
	assert.Empty(t, read(t, s, "run", "events", 0))
	assert.Empty(t, read(t, s, "run", "events", 7))
	assert.False(t, leased(t, s, "run"))
	add(t, s, "run", batch("events", 0))
	_, err := s.Append(t.Context(), "run", when(batch("events", 1), map[ledger.Log]uint64{"events": 1}))
	assert.ErrorIs(t, err, ledger.ErrConflict)
	assert.Empty(t, runs(t, s))
}

func recordsComeBackInOrder(t *testing.T, s ledger.Store) {
	before := time.Now().Truncate(time.Microsecond)
	want := append(add(t, s, "run", batch("events", 2)), add(t, s, "run", batch("events", 3))...)
	head := ledger.EmptyHead("run", "events")
	for _, r := range want {
		require.NoError(t, head.Verify(r))
		assert.WithinRange(t, r.Time, before, time.Now())
		head = r.Head()
	}
	assert.Equal(t, want, read(t, s, "run", "events", 0))
	assert.Equal(t, want[2:], read(t, s, "run", "events", 2))
	for _, after := range []uint64{5, 6, 1<<64 - 1} {
		assert.Empty(t, read(t, s, "run", "events", after))
	}
	for r, err := range s.Read(t.Context(), "run", "events", 0) {
		require.NoError(t, err)
		assert.Equal(t, want[0], r)
		add(t, s, "run", batch("events", 1)) // a reader holds nothing that a writer needs
		break
	}
}

func dataIsExact(t *testing.T, s ledger.Store) {
	b := ledger.Batch{Log: "events"}
	for _, data := range []string{
		`{"z":1,"a":2,"a":3}`,
		`{"n":1.0e2,"big":12345678901234567890123}`,
		`{"s":"\u0000 \ud800 \n <&> é 😀 \\"}`,
		"{\"raw\":\"\xff\"}",
		`{ "spaced": true }`,
		`{"x":0,"hash":"` + strings.Repeat("0", 64) + `"}`,
		`{"long":"` + strings.Repeat("x", 1<<20) + `"}`,
	} {
		b.Entries = append(b.Entries, ledger.Entry{Type: "a type, {odd}", Data: json.RawMessage(data)})
	}
	add(t, s, "run", b)
	add(t, s, "run", ledger.Batch{Log: "events", Entries: []ledger.Entry{{Type: "bare"}}})
	var got []ledger.Entry
	for _, r := range read(t, s, "run", "events", 0) {
		got = append(got, ledger.Entry{Type: r.Type, Data: r.Data})
	}
	assert.Equal(t, append(b.Entries, ledger.Entry{Type: "bare", Data: json.RawMessage("{}")}), got)
}

func callersOwnTheirData(t *testing.T, s ledger.Store) {
	b := batch("events", 2)
	appended := add(t, s, "run", b)
	clear(b.Entries[0].Data)
	assert.Equal(t, `{"i":0}`, string(appended[0].Data))
	clear(appended[0].Data)
	for r, err := range s.Read(t.Context(), "run", "events", 0) {
		require.NoError(t, err)
		clear(r.Data[:cap(r.Data)])
	}
	assert.Equal(t, `{"i":0}`, string(read(t, s, "run", "events", 0)[0].Data))
}

func longLog(t *testing.T, s ledger.Store) {
	want := add(t, s, "run", batch("events", 4100))
	for _, after := range []int{0, 1, 2047, 2048, 4099} {
		assert.Equal(t, want[after:], read(t, s, "run", "events", uint64(after)), "after %d", after)
	}
}

func runsAndLogsAreSeparate(t *testing.T, s ledger.Store) {
	first := add(t, s, "b", batch("events", 1))
	second := add(t, s, "b", batch("approvals", 2))
	third := add(t, s, "a", batch("events", 3))
	require.NoError(t, lease(t, s, "Z").Release())
	assert.Equal(t, first, read(t, s, "b", "events", 0))
	assert.Equal(t, second, read(t, s, "b", "approvals", 0))
	assert.Equal(t, third, read(t, s, "a", "events", 0))
	assert.Equal(t, []string{"Z", "a", "b"}, runs(t, s))
}

func badInput(t *testing.T, s ledger.Store) {
	ctx := t.Context()
	for _, name := range []string{"", ".", "..", "../x", "a/b", "-x", ".lease", "a b", "a\x00", "é", "a.lock", strings.Repeat("a", 129)} {
		log := ledger.Log(name)
		errs := make([]error, 7)
		_, errs[0] = s.Append(ctx, name, batch("events", 1))
		_, errs[1] = s.Append(ctx, "run", batch(log, 1))
		_, errs[2] = s.Append(ctx, "run", when(batch("events", 1), map[ledger.Log]uint64{log: 0}))
		_, errs[3] = s.Lease(ctx, name)
		_, errs[4] = s.Leased(ctx, name)
		_, errs[5] = collect(ctx, s, name, "events", 0)
		_, errs[6] = collect(ctx, s, "run", log, 0)
		for call, err := range errs {
			assert.ErrorContains(t, err, "name", "call %d with %q", call, name)
		}
	}
	assert.Empty(t, runs(t, s))

	l := lease(t, s, "run")
	for _, bad := range []ledger.Entry{
		{}, {Type: `a"b`}, {Type: "a\nb"},
		{Type: "t", Data: []byte(`[1]`)}, {Type: "t", Data: []byte(`{"a":`)},
		{Type: "t", Data: []byte("{\n}")}, {Type: "t", Data: []byte(`{},"seq":9`)},
	} {
		b := batch("events", 1)
		b.Entries = append(b.Entries, bad)
		_, err := l.Append(ctx, b)
		assert.ErrorContains(t, err, "entry 2")
	}
	_, err := l.Append(ctx, when(batch("events", 1), map[ledger.Log]uint64{"events": 0}))
	assert.NoError(t, err, "a refused batch writes nothing and leaves the lease usable")
}

func cancelledCalls(t *testing.T, s ledger.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	l, err := s.Lease(ctx, "run")
	require.NoError(t, err)
	cancel()
	errs := make([]error, 4)
	_, errs[0] = s.Append(ctx, "run", batch("events", 1))
	_, errs[1] = l.Append(ctx, batch("events", 1))
	_, errs[2] = s.Lease(ctx, "other")
	_, errs[3] = collect(ctx, s, "run", "events", 0)
	for call, err := range errs {
		assert.ErrorIs(t, err, context.Canceled, "call %d", call)
	}
	_, err = l.Append(t.Context(), when(batch("events", 1), map[ledger.Log]uint64{"events": 0}))
	assert.NoError(t, err, "the lease outlives its context")
	assert.NoError(t, l.Release())
}
