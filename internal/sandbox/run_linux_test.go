package sandbox

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
)

var allLevels = append(slices.Clone(levels), None)

// lifeline is a FIFO in the checkout. It reaches its end when every process that
// opened it for writing is dead.
func (m machineFixture) lifeline() (started, dead func()) {
	require.NoError(m.t, syscall.Mkfifo(m.check+"/fifo", 0o600))
	r, err := os.OpenFile(m.check+"/fifo", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	require.NoError(m.t, err)
	w, err := os.OpenFile(m.check+"/fifo", os.O_WRONLY, 0)
	require.NoError(m.t, err)
	m.t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	require.NoError(m.t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	return func() {
			_, err := r.Read(make([]byte, 1))
			assert.NoError(m.t, err)
		}, func() {
			require.NoError(m.t, w.Close())
			_, err := io.ReadAll(r)
			require.NoError(m.t, err, "a process is still alive")
		}
}

// background starts processes that hold the lifeline and the output: one in the
// process group, and a daemon with no parent, session or environment. Where the
// level forbids it, the daemon also tries to lose its mark.
func background(level Level) string {
	unmark := "ulimit -x 5; "
	if level == None {
		unmark = ""
	}
	return `exec 5>fifo; sleep 120 & read -r < <(setsid -f env -i "$BASH" -c '` + unmark + `echo; sleep 120; :'); echo >&5; `
}

func TestExitAndStreams(t *testing.T) {
	eachLevel(t, allLevels, func(t *testing.T, m machineFixture) {
		for text, want := range map[string]int{"true": 0, "exit 125": 125, "kill -SEGV $$": 139, "kill -KILL $$": 137} {
			exit, out := m.sh("ulimit -c 0; " + text)
			assert.Equal(t, want, exit, text)
			assert.Empty(t, out, text)
		}
		c := script(m.Sandbox, m.check, `cat; echo err >&2`)
		var stdout, stderr strings.Builder
		input := strings.Repeat("0123456789", 100_000)
		c.Stdin, c.Stdout, c.Stderr = strings.NewReader(input), &stdout, &stderr
		_, err := m.Run(t.Context(), c)
		require.NoError(t, err)
		assert.True(t, stdout.String() == input)
		assert.Equal(t, "err\n", stderr.String())

		never, open := io.Pipe()
		defer open.Close()
		c.Args, c.Stdin = []string{"-no-such-program"}, never
		exit, out := m.run(c)
		assert.Equal(t, 127, exit)
		assert.Contains(t, out, "-no-such-program: not found")
	})
}

func TestNothingOutlivesTheCommand(t *testing.T) {
	eachLevel(t, allLevels, func(t *testing.T, m machineFixture) {
		_, dead := m.lifeline()
		exit, out := m.sh(background(m.level) + "echo done")
		assert.Zero(t, exit)
		assert.Equal(t, "done\n", out)
		dead()
	})
}

func TestOnlyTheCommandsOwnProcessesAreKilled(t *testing.T) {
	eachLevel(t, []Level{Landlock, None}, func(t *testing.T, m machineFixture) {
		started, dead := m.lifeline()
		input, feed := io.Pipe()
		var other errgroup.Group
		other.Go(func() error {
			c := script(m.Sandbox, m.check, `exec 5>fifo; echo >&5; setsid -w cat`)
			c.Stdin = input
			exit, err := m.Run(t.Context(), c)
			assert.Zero(t, exit)
			return err
		})
		started()
		m.sh("setsid -f sleep 120")
		require.NoError(t, feed.Close())
		require.NoError(t, other.Wait())
		dead()
	})
}

func TestCancel(t *testing.T) {
	eachLevel(t, allLevels, func(t *testing.T, m machineFixture) {
		started, dead := m.lifeline()
		ctx, cancel := context.WithCancel(t.Context())
		go func() { started(); cancel() }()
		_, err := m.Run(ctx, script(m.Sandbox, m.check, background(m.level)+"wait"))
		assert.Equal(t, context.Canceled, err)
		dead()

		// At any moment of the start, too.
		for i := range 30 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*300*time.Microsecond)
			_, err := m.Run(ctx, script(m.Sandbox, m.check, "sleep 120"))
			cancel()
			require.Equal(t, context.DeadlineExceeded, err)
		}
	})
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	eachLevel(t, allLevels, func(t *testing.T, m machineFixture) {
		started, dead := m.lifeline()
		host := exec.Command(self(t), string(m.level), m.check, background(m.level)+"wait")
		host.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=host")
		require.NoError(t, host.Start())
		started()
		require.NoError(t, host.Process.Kill())
		require.Error(t, host.Wait())
		dead()
	})
}

func TestHostKilledWhileACommandStarts(t *testing.T) {
	eachLevel(t, levels, func(t *testing.T, m machineFixture) {
		mark := rand.Text()
		for i := range testenv.Size(12, 500) {
			host := exec.Command(self(t), string(m.level), m.check, ": "+mark)
			host.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=host")
			ready, err := host.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, host.Start())
			_, err = ready.Read(make([]byte, 1))
			assert.NoError(t, err)
			time.Sleep(time.Duration(i%25) * 400 * time.Microsecond) // only chooses the moment
			require.NoError(t, host.Process.Kill())
			require.Error(t, host.Wait())
		}
		require.Eventually(t, func() bool {
			all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			return !slices.ContainsFunc(all, func(file string) bool {
				line, _ := os.ReadFile(file)
				return strings.Contains(string(line), mark)
			})
		}, time.Minute, 10*time.Millisecond)
	})
}

func TestEscapedProcessDoesNotHoldUpTheCommand(t *testing.T) {
	m := newMachine(t, None, nil)
	require.NoError(t, syscall.Mkfifo(m.check+"/fifo", 0o600))
	hold, err := os.OpenFile(m.check+"/fifo", os.O_RDWR, 0)
	require.NoError(t, err)
	defer hold.Close() // which ends the escaped process
	_, out := m.sh(`set -m; ulimit -x 5; exec 5<fifo; cat <&5 & echo done`)
	assert.Equal(t, "done\n", out)
}

func TestManyAtOnceLeaveNoDescriptor(t *testing.T) {
	eachLevel(t, allLevels, func(t *testing.T, m machineFixture) {
		before, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		var g errgroup.Group
		for range 32 {
			g.Go(func() error {
				exit, err := m.Run(t.Context(), script(m.Sandbox, m.check, "exit 7"))
				assert.Equal(t, 7, exit)
				return err
			})
		}
		require.NoError(t, g.Wait())
		after, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		assert.LessOrEqual(t, len(after), len(before))
	})
}

func TestBrokenSandboxIsNotTheCommandsFailure(t *testing.T) {
	eachLevel(t, allLevels, func(t *testing.T, m machineFixture) {
		_, err := m.Run(t.Context(), script(m.Sandbox, m.check+"/gone", "true"))
		require.ErrorContains(t, err, "gone")
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
	})
}

func TestNewRefuses(t *testing.T) {
	_, err := New(t.Context(), Config{Level: "docker", Env: os.Environ()})
	assert.ErrorContains(t, err, `no sandbox "docker"`)
	_, err = New(t.Context(), Config{Env: []string{"PATH=" + t.TempDir()}})
	assert.ErrorContains(t, err, "bash is not on PATH")

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/bwrap", []byte("#!/bin/sh\necho no namespaces >&2; exit 1"), 0o755))
	env := []string{"PATH=" + dir + ":" + os.Getenv("PATH")}
	_, err = New(t.Context(), Config{Level: Bwrap, Env: env})
	assert.ErrorContains(t, err, "no namespaces")
	assert.ErrorContains(t, err, "--sandbox none")

	newMachine(t, LandlockNS, nil)
	s, err := New(t.Context(), Config{Env: env})
	require.NoError(t, err)
	assert.Equal(t, LandlockNS, s.Level())
}

func BenchmarkStart(b *testing.B) {
	for _, level := range allLevels {
		b.Run(string(level), func(b *testing.B) {
			s, err := New(b.Context(), Config{Level: level, Env: os.Environ()})
			require.NoError(b, err)
			c := script(s, b.TempDir(), "true")
			for b.Loop() {
				_, err := s.Run(b.Context(), c)
				require.NoError(b, err)
			}
		})
	}
}
