package history

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/tier"
)

func outcome(model string, cost float64, delivered bool) tier.Outcome {
	return tier.Outcome{Model: model, Cost: tier.Dollars(cost), Delivered: delivered, StrongProof: true}
}

func tally(model string, attempts, delivered int, cost float64) tier.Tally {
	return tier.Tally{Model: model, StrongProof: true, Attempts: attempts, Delivered: delivered, Cost: tier.Dollars(cost)}
}

func read(t *testing.T, s Store) tier.History {
	h, err := s.Read()
	require.NoError(t, err)
	return h
}

func holding(t *testing.T, data []byte) Store {
	s := Open(t.TempDir(), "ann")
	require.NoError(t, os.MkdirAll(filepath.Dir(s.path), 0o700))
	require.NoError(t, os.WriteFile(s.path, data, 0o600))
	return s
}

func TestVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/v1.json")
	require.NoError(t, err)
	weak := tally("small", 1, 1, 0.01)
	weak.StrongProof = false
	assert.Equal(t, tier.History{tally("small", 1, 0, 0.0125), tally("large", 1, 1, 0.75), weak}, read(t, holding(t, fixture)))

	const run = "20270102-131008-w5d4bk"
	dir := t.TempDir()
	s := Open(dir, "ann")
	require.NoError(t, s.Record(t.Context(), Entry{Key{run, "mission-1/parse", 1}, outcome("small", 0.0125, false)}))
	require.NoError(t, s.Record(t.Context(), Entry{Key{run, "mission-1/parse", 2}, outcome("large", 0.75, true)}))
	require.NoError(t, s.Record(t.Context(), Entry{Key{run, "mission-1/docs", 1}, tier.Outcome{Model: "small", Cost: tier.Dollars(0.01), Delivered: true}}))
	written, err := os.ReadFile(dir + "/history/49915e0d7d4b402e3017d010bc1c0e83cac6c797d6c16e66340fe3268693a6a1.json")
	require.NoError(t, err)
	assert.Equal(t, string(fixture), string(written))
}

func TestAnAttemptCountsOnceForEachModel(t *testing.T) {
	s := Open(t.TempDir(), "")
	key := Key{"run", "unit", 1}
	for _, o := range []tier.Outcome{outcome("a", 1, true), outcome("a", 1, true), outcome("b", 2, true), outcome("a", 1.5, false)} {
		require.NoError(t, s.Record(t.Context(), Entry{key, o}))
	}
	assert.Equal(t, tier.History{tally("a", 1, 0, 1.5), tally("b", 1, 1, 2)}, read(t, s))
}

func TestOwnersShareNothing(t *testing.T) {
	dir := t.TempDir()
	for _, owner := range []string{"", "ann", "Ann", "../ann"} {
		s := Open(dir, owner)
		assert.Empty(t, read(t, s))
		require.NoError(t, s.Record(t.Context(), Entry{Key{"run", "unit", 1}, outcome("a", 1, true)}))
		assert.Equal(t, filepath.Join(dir, "history"), filepath.Dir(s.path))
	}
}

func TestOnlyTheLatestAreKept(t *testing.T) {
	entries := []Entry{{Key{"run", "unit", 0}, outcome("old", 1, true)}}
	for n := 1; n < Kept; n++ {
		entries = append(entries, Entry{Key{"run", "unit", n}, outcome("new", 1, true)})
	}
	data, err := encode("ann", entries)
	require.NoError(t, err)
	s := holding(t, data)
	require.NoError(t, s.Record(t.Context(), Entry{Key{"run", "unit", Kept}, outcome("new", 1, true)}))
	assert.Equal(t, tier.History{tally("new", Kept, Kept, Kept)}, read(t, s))
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	for text, want := range map[string]error{
		``:                              ErrDamaged,
		`{}`:                            ErrDamaged,
		`{"version":1,"outcomes":[{"ru`: ErrDamaged,
		`{"version":1,"outcomes":7}`:    ErrDamaged,
		`{"version":1,"outcomes":[{}]}`: ErrDamaged,
		`{"version":2,"outcomes":7}`:    ErrNewer,
	} {
		s := holding(t, []byte(text))
		_, err := s.Read()
		assert.ErrorIs(t, err, want, text)
		assert.ErrorContains(t, err, s.path)
		assert.ErrorIs(t, s.Record(t.Context(), Entry{Key{"run", "unit", 1}, outcome("a", 1, true)}), want, text)
		after, err := os.ReadFile(s.path)
		require.NoError(t, err)
		assert.Equal(t, text, string(after))
	}
}

func TestBadOutcomesAreRefused(t *testing.T) {
	s := Open(t.TempDir(), "")
	assert.ErrorContains(t, s.Record(t.Context(), Entry{Key{}, outcome("a", 1, true)}), "needs a run")
	assert.ErrorContains(t, s.Record(t.Context(), Entry{Key{"run", "unit", 1}, outcome("a", -1, true)}), "cannot cost -$1.00")
	assert.Empty(t, read(t, s))
}

func TestWaitingForTheLockEndsWithTheContext(t *testing.T) {
	s := holding(t, []byte(`{"version":1}`))
	lock := flock.New(s.path + ".lock")
	require.NoError(t, lock.Lock())
	defer lock.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	assert.ErrorIs(t, s.Record(ctx, Entry{Key{"run", "unit", 1}, outcome("a", 1, true)}), context.Canceled)
}

// TestMain turns the test binary into a writer that records until it is killed,
// and prints a line for each outcome that is stored.
func TestMain(m *testing.M) {
	dir := os.Getenv("HISTORY_TEST_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	model := os.Getenv("HISTORY_TEST_MODEL")
	for n := 1; ; n++ {
		if err := Open(dir, "").Record(context.Background(), Entry{Key{"run", "unit", n}, outcome(model, 1, true)}); err != nil {
			panic(err)
		}
		fmt.Println(n)
	}
}

// killWriter returns how many outcomes a writer said it had stored when it died.
func killWriter(dir, model string, after int) (stored int, err error) {
	writer := exec.Command(os.Args[0])
	writer.Env = append(os.Environ(), "HISTORY_TEST_DIR="+dir, "HISTORY_TEST_MODEL="+model)
	out, err := writer.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := writer.Start(); err != nil {
		return 0, err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		stored++
		if stored == after {
			_ = writer.Process.Kill() // it may only have died already, which Wait shows
		}
	}
	if err := writer.Wait(); writer.ProcessState.Exited() {
		return stored, fmt.Errorf("the writer ended by itself: %w", err)
	}
	return stored, nil
}

func TestKilledWritersLoseNothingThatWasStored(t *testing.T) {
	dir := t.TempDir()
	stored := make([]int, 4)
	var writers errgroup.Group
	for i := range stored {
		writers.Go(func() (err error) {
			stored[i], err = killWriter(dir, fmt.Sprint(i), 3+2*i)
			return err
		})
	}
	require.NoError(t, writers.Wait())

	s := Open(dir, "")
	attempts := map[string]int{}
	for _, sum := range read(t, s) {
		attempts[sum.Model] = sum.Attempts
	}
	for i, n := range stored {
		assert.Contains(t, []int{n, n + 1}, attempts[fmt.Sprint(i)])
	}
	assert.NoError(t, s.Record(t.Context(), Entry{Key{"run", "unit", 1}, outcome("next", 1, true)}))
}
