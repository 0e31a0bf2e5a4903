package clitest

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

const insideVar = "MUSTER_TEST_ISOLATED"

// isolated reports whether the test is in a network namespace with only loopback
// up. If it is not, it runs the test again in one, with an empty environment, so
// that no program can reach its maker or find the user's keys.
func isolated(t *testing.T, programs ...string) bool {
	if os.Getenv(insideVar) != "" {
		require.Empty(t, interfacesUp(t), "this is not a new network namespace")
		raiseLoopback(t)
		return true
	}
	t.Parallel()
	for _, name := range programs {
		testenv.Program(t, name)
	}
	self := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), insideVar + "=1"}
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
		if os.Getuid() != 0 {
			cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
			cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
			cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
		}
		return cmd
	}
	if out, err := self("-test.run=^TestTheNamespaceHasOnlyLoopback$").CombinedOutput(); err != nil {
		testenv.Missing(t, "a network namespace cannot be made: "+err.Error()+" "+string(out))
	}
	out, err := self("-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=8m").CombinedOutput()
	t.Logf("%s", out)
	require.NoError(t, err)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}

func TestTheNamespaceHasOnlyLoopback(t *testing.T) {
	if isolated(t) {
		require.Equal(t, []string{"lo"}, interfacesUp(t))
	}
}

func interfacesUp(t *testing.T) (names []string) {
	all, err := net.Interfaces()
	require.NoError(t, err)
	for _, i := range all {
		if i.Flags&net.FlagUp != 0 {
			names = append(names, i.Name)
		}
	}
	return names
}

func raiseLoopback(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	lo.SetUint16(unix.IFF_UP)
	require.NoError(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}
