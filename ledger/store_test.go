package ledger_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/ledger/ledgertest"
)

func TestMemory(t *testing.T) {
	ledgertest.Run(t, func(*testing.T) ledger.Store { return ledger.Memory() })
}

func TestStoreThatCannotWatch(t *testing.T) {
	ledgertest.Run(t, func(*testing.T) ledger.Store { return struct{ ledger.Store }{ledger.Memory()} })
}

func TestDir(t *testing.T) {
	ledgertest.Run(t, func(t *testing.T) ledger.Store { return ledger.Dir(filepath.Join(t.TempDir(), "state", "runs")) })
}

func one(log ledger.Log) ledger.Batch {
	return ledger.Batch{Log: log, Entries: []ledger.Entry{{Type: "t"}}}
}

func count(t testing.TB, s ledger.Store, log ledger.Log) (n uint64) {
	for _, err := range s.Read(t.Context(), "run", log, 0) {
		if err != nil {
			t.Fatal(err)
		}
		n++
	}
	return n
}

const turns = 25

// TestChild is the other process of the tests below.
func TestChild(t *testing.T) {
	s := ledger.Dir(os.Getenv("LEDGER_DIR"))
	switch role := os.Getenv("LEDGER_ROLE"); role {
	case "holder":
		l, err := s.Lease(t.Context(), "run")
		require.NoError(t, err)
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		require.NoError(t, l.Release())
	case "approvals", "rejections":
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		for won := 0; won < turns; {
			a, r := count(t, s, "approvals"), count(t, s, "rejections")
			_, err := s.Append(t.Context(), "run", ledger.Batch{
				Log:     ledger.Log(role),
				Entries: []ledger.Entry{{Type: "turn", Data: fmt.Appendf(nil, `{"turn":%d}`, a+r)}},
				If:      map[ledger.Log]uint64{"approvals": a, "rejections": r},
			})
			if !errors.Is(err, ledger.ErrConflict) {
				require.NoError(t, err)
				won++
			}
		}
	}
}

func child(t *testing.T, dir, role string) (*exec.Cmd, io.Closer) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	cmd.Env = append(os.Environ(), "LEDGER_DIR="+dir, "LEDGER_ROLE="+role)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	require.Equal(t, "ready\n", line)
	return cmd, stdin
}

func TestKilledHolderLosesTheLease(t *testing.T) {
	dir := t.TempDir()
	s := ledger.Dir(dir)
	holder, _ := child(t, dir, "holder")
	_, err := s.Lease(t.Context(), "run")
	require.ErrorIs(t, err, ledger.ErrLeased)
	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	l, err := s.Lease(t.Context(), "run")
	require.NoError(t, err)
	require.NoError(t, l.Release())
}

func TestFollowingEndsWhenTheHolderIsKilled(t *testing.T) {
	dir := t.TempDir()
	s := ledger.Dir(dir)
	holder, _ := child(t, dir, "holder")
	_, err := s.Append(t.Context(), "run", one("events"))
	require.NoError(t, err)
	var last uint64
	for r, err := range ledger.Follow(t.Context(), s, "run", "events", 0) {
		require.NoError(t, err)
		last = r.Seq
		if last < 3 {
			_, err = s.Append(t.Context(), "run", one("events"))
		} else {
			err = holder.Process.Kill()
		}
		require.NoError(t, err)
	}
	require.Error(t, holder.Wait())
	assert.EqualValues(t, 3, last)
}

func TestWatchingAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	holder, input := child(t, dir, "holder")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	var watches []<-chan struct{}
	for _, path := range []string{dir, link} {
		changes, stop, err := ledger.Dir(path).Watch(t.Context(), "run")
		require.NoError(t, err)
		defer stop()
		watches = append(watches, changes)
	}
	require.NoError(t, input.Close())
	for _, changes := range watches {
		<-changes
	}
	held, err := ledger.Dir(dir).Leased(t.Context(), "run")
	require.NoError(t, err)
	assert.False(t, held)
	require.NoError(t, holder.Wait())
}

// The fake clock never moves, so a follower that waited for a timer would lag.
func TestFollowingAWatcherWaitsForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ledger.Memory()
		l, err := s.Lease(t.Context(), "run")
		require.NoError(t, err)
		var seen atomic.Uint64
		var ended atomic.Bool
		go func() {
			for r := range ledger.Follow(t.Context(), s, "run", "events", 0) {
				seen.Store(r.Seq)
			}
			ended.Store(true)
		}()
		for n := range uint64(3) {
			synctest.Wait()
			assert.Equal(t, n, seen.Load())
			_, err := l.Append(t.Context(), one("events"))
			require.NoError(t, err)
		}
		synctest.Wait()
		require.NoError(t, l.Release())
		synctest.Wait()
		assert.True(t, ended.Load())
	})
}

func TestProcessesNeverTakeTheSameTurn(t *testing.T) {
	dir := t.TempDir()
	rivals := map[*exec.Cmd]io.Closer{}
	for _, role := range []string{"approvals", "rejections", "approvals"} {
		cmd, start := child(t, dir, role)
		rivals[cmd] = start
	}
	for _, start := range rivals {
		require.NoError(t, start.Close())
	}
	for cmd := range rivals {
		require.NoError(t, cmd.Wait())
	}
	taken := map[string]bool{}
	for _, log := range []ledger.Log{"approvals", "rejections"} {
		for r, err := range ledger.Dir(dir).Read(t.Context(), "run", log, 0) {
			require.NoError(t, err)
			taken[string(r.Data)] = true
		}
	}
	assert.Len(t, taken, len(rivals)*turns)
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "runs")
	_, err := ledger.Dir(dir).Append(t.Context(), "run", one("events"))
	require.NoError(t, err)
	for name, want := range map[string]os.FileMode{".": 0o700, "run": 0o700, "run/events.jsonl": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestWaitingAppendsShareACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		disk := make(chan error)
		w := ledger.NewWriter("run", func(_ context.Context, g *ledger.Group) error {
			records, err := g.Seal(func(log ledger.Log) (ledger.Head, error) { return ledger.EmptyHead(g.Run, log), nil })
			sizes = append(sizes, len(records))
			return errors.Join(err, <-disk)
		}, nil)
		full := errors.New("disk full")
		var appends sync.WaitGroup
		for i := range 10 {
			appends.Go(func() {
				_, err := w.Append(t.Context(), one("events"))
				assert.Equal(t, i > 0, errors.Is(err, full))
			})
			synctest.Wait()
		}
		disk <- nil
		disk <- full
		appends.Wait()
		_, err := w.Append(t.Context(), one("other"))
		assert.ErrorIs(t, err, full, "a failed write stops the writer")
		assert.Equal(t, []int{1, 9}, sizes)
	})
}

// typical makes a line of 300 bytes.
var typical = ledger.Entry{Type: "task.done", Data: []byte(`{"task":"` + strings.Repeat("x", 140) + `"}`)}

func BenchmarkAppend(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		f, err := os.Create(filepath.Join(b.TempDir(), "log"))
		require.NoError(b, err)
		defer f.Close()
		line := make([]byte, 300)
		for b.Loop() {
			_, err := f.Write(line)
			require.NoError(b, errors.Join(err, ledger.SyncData(f)))
		}
	})
	for _, writers := range []int{1, 64} {
		b.Run(fmt.Sprint("leased-", writers), func(b *testing.B) {
			l, err := ledger.Dir(b.TempDir()).Lease(b.Context(), "run")
			require.NoError(b, err)
			var all sync.WaitGroup
			b.ResetTimer()
			for w := range writers {
				all.Go(func() {
					for i := w; i < b.N; i += writers {
						_, err := l.Append(b.Context(), ledger.Batch{Log: "events", Entries: []ledger.Entry{typical}})
						assert.NoError(b, err)
					}
				})
			}
			all.Wait()
			require.NoError(b, l.Release())
		})
	}
}

func BenchmarkLongLog(b *testing.B) {
	s, batch := ledger.Dir(b.TempDir()), ledger.Batch{Log: "events"}
	for range 200_000 {
		batch.Entries = append(batch.Entries, typical)
	}
	_, err := s.Append(b.Context(), "run", batch)
	require.NoError(b, err)
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			require.EqualValues(b, 200_000, count(b, s, "events"))
		}
	})
	b.Run("open-and-append", func(b *testing.B) {
		for b.Loop() {
			_, err := s.Append(b.Context(), "run", one("events"))
			require.NoError(b, err)
		}
	})
}
