package sandbox

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each of these takes a bounded amount, and holds it for a while.
const (
	takeMemory    = `dd if=/dev/zero bs=200M count=1 | sleep 20`
	takeInParts   = `for i in {1..10}; do (dd if=/dev/zero bs=20M count=1 | sleep 20) & done; wait`
	takeProcesses = `for i in {1..100}; do (setsid sleep 20 &); done; sleep 20`
)

func TestACommandIsKilledAtItsLimits(t *testing.T) {
	for _, level := range append([]Level{None}, levels...) {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, level, nil, MemoryVariable+"=64M", ProcessesVariable+"=48")
			ways := []*cgroups{nil}
			if m.limits.cgroups != nil {
				ways = append(ways, m.limits.cgroups)
			}
			for _, m.limits.cgroups = range ways {
				for text, want := range map[string]LimitError{
					takeMemory:    {"64 MiB of memory", MemoryVariable},
					takeInParts:   {"64 MiB of memory", MemoryVariable},
					takeProcesses: {"48 processes and threads", ProcessesVariable},
				} {
					_, err := m.Run(t.Context(), script(m.Sandbox, m.check, text))
					var got *LimitError
					require.ErrorAs(t, err, &got, "%s, %s", text, m.limits)
					require.Equal(t, want, *got, "%s, %s", text, m.limits)
				}
			}
		})
	}
}

func TestFilesAndSharedPagesAreWithinTheLimit(t *testing.T) {
	m := newMachine(t, None, nil, MemoryVariable+"=64M")
	exit, out := m.sh(`head -c 100M /dev/zero >file && cat file >/dev/null && ! { true >&17; } 2>&- && ! { true >&18; } 2>&-`)
	require.Zero(t, exit, out)

	// Twenty shells share the pages of one variable.
	l := m.grouped([]string{"bash", "-c", `read -r; printf -v x %8000000s; exec 3<&0; for i in {1..20}; do read -r <&3 & done; echo; wait`}, m.check)
	in, err := l.cmd.StdinPipe()
	require.NoError(t, err)
	said, err := l.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, l.cmd.Start())
	defer func() { _, _ = in.Close(), l.cmd.Wait() }()
	require.NoError(t, l.mark.put(l.cmd.Process.Pid))
	_, err = in.Write([]byte("\n"))
	require.NoError(t, err)
	_, err = said.Read(make([]byte, 1))
	require.NoError(t, err)
	require.Nil(t, m.limits.passedBy(l))
	require.NotNil(t, Limits{Memory: 4 << 20}.passedBy(l))
}

func TestNoCgroupOutlivesACommandOrItsHost(t *testing.T) {
	m := newMachine(t, None, nil)
	if m.limits.cgroups == nil {
		require.Contains(t, m.limits.String(), "checked every")
		return
	}
	// dirs returns the cgroups that a command's /proc/self/cgroup names.
	const show = `grep -o -m1 'muster-[^/]*$' /proc/self/cgroup`
	dirs := func(name string) (found []string) {
		for _, parent := range m.limits.cgroups.parents {
			if _, err := os.Stat(filepath.Join(parent, strings.TrimSpace(name))); err == nil {
				found = append(found, parent)
			}
		}
		return found
	}
	exit, name := m.sh(`setsid sleep 20 & ` + show)
	require.Zero(t, exit)
	require.Empty(t, dirs(name))

	fifo := filepath.Join(m.check, "fifo")
	require.NoError(t, exec.Command("mkfifo", fifo).Run())
	host := exec.Command(self(t), string(None), m.check, show+` >fifo; sleep 20`)
	host.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=host")
	require.NoError(t, host.Start())
	said, err := os.Open(fifo)
	require.NoError(t, err)
	defer said.Close()
	name, err = bufio.NewReader(said).ReadString('\n')
	assert.NoError(t, err)
	assert.Len(t, dirs(name), 2)
	require.NoError(t, host.Process.Kill())
	_ = host.Wait()
	require.Eventually(t, func() bool { return dirs(name) == nil }, 15*time.Second, 5*time.Millisecond)
}

func TestTheLimitsVariables(t *testing.T) {
	for text, want := range map[string]int64{"64M": 64 << 20, "1.5g": 3 << 29, "8 GiB": 8 << 30, "512MB": 512 << 20, "none": 0} {
		l, err := FindLimits(Environ{MemoryVariable: text})
		require.NoError(t, err)
		require.Equal(t, want, l.Memory, text)
	}
	for _, bad := range []Environ{
		{MemoryVariable: "512"}, {MemoryVariable: "1M"}, {MemoryVariable: "-1G"}, {MemoryVariable: "99999999999T"},
		{ProcessesVariable: "0"}, {ProcessesVariable: "many"}, {ProcessesVariable: "99999999"},
	} {
		_, err := FindLimits(bad)
		require.ErrorContains(t, err, "or none", bad)
	}
	l, err := FindLimits(Environ{})
	require.NoError(t, err)
	require.Contains(t, l.String(), "iB of memory, 8192 processes")
	l, err = FindLimits(Environ{MemoryVariable: "none", ProcessesVariable: "none"})
	require.NoError(t, err)
	require.Zero(t, l)
}
