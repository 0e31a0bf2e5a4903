package reliability

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
)

// inOwnNamespace runs the test again where it can mount what nobody else sees,
// and reports whether this is that run.
func inOwnNamespace(t *testing.T) bool {
	const marker = "MUSTER_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	unshare := []string{testenv.Program(t, "unshare"), "--user", "--map-root-user", "--mount"}
	if out, err := exec.Command(unshare[0], append(unshare[1:], "mount", "-t", "tmpfs", "tmpfs", t.TempDir())...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("no tmpfs can be mounted in a user namespace: %s", out))
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), unshare[0], append(unshare[1:], self, "-test.v", "-test.parallel=3", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), marker+"=1")
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	require.NoError(t, err)
	return false
}

// disk is a tmpfs.
type disk string

const roomy = "size=64m,nr_inodes=100000"

func newDisk(t *testing.T) disk {
	dir := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, roomy))
	t.Cleanup(func() {
		for _, file := range descriptors(t) {
			assert.NotContains(t, file, dir, "it was left open")
		}
		// A child of another test holds this one's descriptors between its fork and its exec.
		assert.Eventually(t, func() bool { return syscall.Unmount(dir, 0) == nil }, time.Minute, 10*time.Millisecond, "a process still uses the disk")
	})
	return disk(dir)
}

func (d disk) resize(options string) error {
	return syscall.Mount("", string(d), "", syscall.MS_REMOUNT, options)
}

// leave shrinks the disk until only so many pages, or inodes, are free.
func (d disk) leave(free uint64, inodes bool) error {
	for {
		var now syscall.Statfs_t
		if err := syscall.Statfs(string(d), &now); err != nil {
			return err
		}
		options := fmt.Sprint("nr_blocks=", max(1, now.Blocks-now.Bfree+free))
		if inodes {
			options = fmt.Sprint("nr_inodes=", now.Files-now.Ffree+free)
		}
		if err := d.resize(options); err != syscall.EINVAL { //nolint:errorlint // a bare errno: more is in use by now
			return err
		}
	}
}

// tappedLedger calls before ahead of each append of a runner.
type tappedLedger struct {
	ledger.Store
	before func()
}

type tappedLease struct {
	ledger.Lease
	before func()
}

func (s tappedLedger) Lease(ctx context.Context, run string) (ledger.Lease, error) {
	lease, err := s.Store.Lease(ctx, run)
	return tappedLease{lease, s.before}, err
}

func (l tappedLease) Append(ctx context.Context, b ledger.Batch) ([]ledger.Record, error) {
	l.before()
	return l.Lease.Append(ctx, b)
}

// Each seed fills the disk before the run, or at one of its appends, with a
// few pages or inodes to spare. For odd seeds the repository is on it too.
func TestFullDisk(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	first, count := uint64(1), uint64(testenv.Size(12, 300))
	if seed, set := onlySeed(t); set {
		first, count = seed, 1
	}
	var stopped atomic.Int64
	t.Cleanup(func() {
		t.Logf("the full disk stopped %d of %d runs", stopped.Load(), count)
		require.GreaterOrEqual(t, stopped.Load(), int64(count/2))
	})
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			r, d, repo := rand.New(rand.NewPCG(seed, 0)), newDisk(t), newRepo(t)
			if seed%2 == 1 {
				dir := filepath.Join(string(d), "repo")
				repo.Git("clone", "--quiet", repo.Dir, dir)
				repo = gittest.At(t, dir)
			}
			cfg := config(t, repo.Dir)
			cfg.StateDir = filepath.Join(string(d), "state")
			at, free, inodes := max(0, r.Int64N(46)-5), r.Uint64N(6), r.IntN(3) == 0
			if at == 0 {
				free = r.Uint64N(30)
				require.NoError(t, d.leave(free, inodes))
			}
			t.Logf("at append %d, %d are free; inodes: %t", at, free, inodes)
			var appends atomic.Int64
			filling := cfg
			filling.Ledger = tappedLedger{ledger.Dir(filepath.Join(cfg.StateDir, "runs")), func() {
				if appends.Add(1) == at {
					assert.NoError(t, d.leave(free, inodes))
				}
			}}
			// The second time, it is still full.
			for try := range 2 {
				report, err := mission.Run(t.Context(), filling, work().Plan())
				if err == nil {
					break
				} else if try == 0 {
					stopped.Add(1)
				}
				require.Equal(t, fault.Infra, fault.OriginOf(err), err)
				require.Equal(t, fault.Infra, report.Origin)
				require.Regexp(t, `(?i)no space left|is full`, err.Error())
				for _, u := range report.Units {
					require.Contains(t, []fault.Origin{"", fault.Infra}, u.Origin, u.Error)
				}
				filling.Resume, _ = open(t, cfg).Latest(t.Context()) // there may be none
				if seed%4 > 0 {
					break
				}
			}

			require.NoError(t, d.resize(roomy))
			cfg.Resume, _ = open(t, cfg).Latest(t.Context())
			report, err := mission.Run(t.Context(), cfg, work().Plan())
			require.NoError(t, err)
			requireDelivered(t, repo, report, "a", "b", "c")
			require.Empty(t, report.Flaky)
			for _, u := range report.Units {
				require.Equal(t, 1, u.Attempts, "the disk cost %s an attempt", u.ID)
			}
			_, err = open(t, cfg).Verify(t.Context(), report.Run, false)
			require.NoError(t, err)
		})
	}
}

// The error of a full disk advises gc, so that must work with no room at all.
func TestGCOnAFullDisk(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	d, cfg := newDisk(t), config(t, newRepo(t).Dir)
	cfg.StateDir = filepath.Join(string(d), "state")
	_, err := mission.Run(t.Context(), cfg, mission.Options{Units: []mission.Unit{noisy("n")}}.Plan())
	require.NoError(t, err)
	require.NoError(t, d.leave(0, false))
	require.NoError(t, d.leave(0, true))
	freed, err := open(t, cfg).GC(t.Context(), 0)
	require.NoError(t, err)
	require.Greater(t, freed, int64(4_000_000))
}
