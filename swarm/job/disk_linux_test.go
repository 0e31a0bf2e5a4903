package job_test

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/swarm/job"
)

// TestFullDiskIsInfra runs itself again in a mount namespace, for a small disk.
func TestFullDiskIsInfra(t *testing.T) {
	if os.Getenv("JOB_TEST_SMALL_DISK") == "" {
		cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^TestFullDiskIsInfra$")
		cmd.Env = append(os.Environ(), "JOB_TEST_SMALL_DISK=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil || bytes.Contains(out, []byte("--- SKIP")) {
			testenv.Missing(t, "a small disk cannot be mounted")
		}
		require.NoError(t, err, "%s", out)
		return
	}
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		testenv.Missing(t, err.Error())
	}
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(disk, 0)) })
	f := newFixture(t, nil, func(c *job.Config) { c.Dir = disk })
	const fill = `head -c 4000000 /dev/zero >"$TMPDIR/big"`
	for _, command := range []string{fill + " 2>/dev/null", fill + `; rm "$TMPDIR/big"; exit 1`} {
		res, err := f.try(proof(command), nil)
		assert.ErrorIs(t, err, syscall.ENOSPC)
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
		assert.Empty(t, res.Failure)
	}
	assert.Equal(t, "exited with status 1", f.run(proof("false")).Failure)
}
