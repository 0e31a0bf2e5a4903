package reliability

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

func diskUse(t *testing.T, dir string) (size int64) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		info, err := d.Info()
		size += info.Size()
		return err
	}))
	return size
}

// noisy is a unit that leaves a megabyte in its log, and one in its commit.
func noisy(id string) mission.Unit {
	u := writes(id)
	u.Command += fmt.Sprintf("; head -c 1000000 /dev/urandom >> %s.txt; yes | head -c 1000000", id)
	return u
}

func TestGCSaysWhatItFreed(t *testing.T) {
	t.Parallel()
	repo := newRepo(t)
	cfg := config(t, repo.Dir)
	runs := open(t, cfg)
	plan := func(ctx context.Context, h *mission.Handle) error {
		_, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{noisy("n"), asks("a")}})
		if err == nil {
			_, err = h.Agent(ctx, "What is there now?", mission.AgentOptions{})
		}
		return err
	}
	report, err := mission.Run(t.Context(), cfg, plan)
	require.NoError(t, err)
	before := diskUse(t, cfg.StateDir)

	_, err = runs.GC(t.Context(), time.Hour)
	require.NoError(t, err)
	require.Greater(t, diskUse(t, cfg.StateDir), before*9/10, "nothing is an hour old")

	before = diskUse(t, cfg.StateDir)
	freed, err := runs.GC(t.Context(), 0)
	require.NoError(t, err)
	after := diskUse(t, cfg.StateDir)
	require.InEpsilon(t, before-after, freed, 0.01)
	require.Greater(t, freed, int64(4_000_000), "a log, a commit, and two checkouts")
	require.Less(t, after, int64(50_000), "the ledger alone")

	// The branch has all that a collected run can need.
	cfg.Resume = report.Run
	report, err = mission.Run(t.Context(), cfg, plan)
	require.NoError(t, err)
	requireDelivered(t, repo, report, "n", "a")
	_, err = runs.GC(t.Context(), 0)
	require.NoError(t, err)
	_, err = runs.Verify(t.Context(), report.Run, true)
	require.NoError(t, err)
}

// With nobody in the store, gc removes objects. These are on no branch.
func TestGCKeepsWhatAResumeNeeds(t *testing.T) {
	t.Parallel()
	for _, propose := range []bool{false, true} {
		repo := newRepo(t)
		cfg := config(t, repo.Dir)
		runs, stopping := open(t, cfg), cfg
		ctx, cancel := context.WithCancel(t.Context())
		stopping.Providers = scripted(func(_ context.Context, _ string, req model.Request) (string, error) {
			if fileOf(req.Messages) == "b.txt" {
				cancel()
			}
			return "written first", ctx.Err()
		})
		report, err := mission.Run(ctx, stopping, work().Plan())
		cancel()
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, report.Branch)
		if cfg.Resume = report.Run; propose {
			cfg.Resume, err = runs.Propose(t.Context(), report.Run)
			require.NoError(t, err)
		}
		freed, err := runs.GC(t.Context(), 0)
		require.NoError(t, err)
		require.Positive(t, freed)

		report, err = mission.Run(t.Context(), cfg, work().Plan())
		require.NoError(t, err)
		requireDelivered(t, repo, report, "a", "b", "c")
		require.Contains(t, repo.Read(report.Branch, "a.txt"), "first")
	}
}

// listCounter counts how often all runs are listed.
type listCounter struct {
	ledger.Store
	listed atomic.Int64
}

func (c *listCounter) Runs(ctx context.Context) ([]string, error) {
	c.listed.Add(1)
	return c.Store.Runs(ctx)
}

func TestOldRunsArePrunedWithoutGC(t *testing.T) {
	t.Parallel()
	cfg := config(t, newRepo(t).Dir)
	state := rundir.State(cfg.StateDir)
	store := &listCounter{Store: ledger.Dir(state.Runs())}
	cfg.Ledger = store
	run := func(want mission.Status, units ...mission.Unit) string {
		report, _ := mission.Run(t.Context(), cfg, mission.Options{Units: units}.Plan())
		require.Equal(t, want, report.Status, report.Error)
		return report.Run
	}
	has := func(run string) (logs, commits bool) {
		_, err := os.Stat(filepath.Join(string(state.Run(run)), "logs"))
		kept, _ := filepath.Glob(filepath.Join(state.Workspaces(), "*", "store.v1", "kept", run))
		return !errors.Is(err, fs.ErrNotExist), len(kept) > 0
	}
	gated, broken := writes("gated"), writes("broken")
	gated.Tier, broken.Proofs = tier.T4, []string{"false"}
	failed, parked, delivered := run(mission.Failed, noisy("n"), broken), run(mission.Parked, noisy("n"), gated), run(mission.Delivered, noisy("n"))
	newest := run(mission.Delivered, noisy("n"))
	logs, commits := has(delivered)
	require.True(t, logs && commits)

	// A log past the limit, with no blocks behind it, and one more ending.
	big := filepath.Join(string(state.Run(newest)), "logs", "big.log")
	require.NoError(t, os.WriteFile(big, nil, 0o600))
	require.NoError(t, os.Truncate(big, rundir.KeptLogBytes))
	cfg.Resume = newest
	run(mission.Delivered, noisy("n"))
	for run, want := range map[string][2]bool{failed: {false, true}, parked: {true, true}, delivered: {false, false}, newest: {true, true}} {
		logs, commits := has(run)
		require.Equal(t, want, [2]bool{logs, commits}, run)
	}
	require.Zero(t, store.listed.Load(), "a run's cost must not grow with the stored runs")
}

func TestEndedRunsAreHandedOutOnce(t *testing.T) {
	t.Parallel()
	state := rundir.State(t.TempDir())
	require.NoError(t, os.WriteFile(filepath.Join(string(state), "ended.json"), []byte(`{"version": 1, "runs": [{"run": "../x"}]}`), 0o600))
	var all []string
	for i := range rundir.KeptRuns + 2 {
		old, err := state.Ended(t.Context(), fmt.Sprint("run-", i))
		require.NoError(t, err)
		all = append(all, old...)
	}
	require.Equal(t, []string{"run-0", "run-1"}, all)
}
