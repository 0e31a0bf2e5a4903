package reliability

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

// After a killed propose, the latest run may be a copy that stops short.
func TestProposingFromAPartialCopyFinishesIt(t *testing.T) {
	t.Parallel()
	cfg := config(t, newRepo(t).Dir)
	runs, gated := open(t, cfg), writes("gated", "a")
	gated.Tier = tier.T4
	parked, err := mission.Run(t.Context(), cfg, mission.Options{Units: []mission.Unit{asks("a"), gated}}.Plan())
	require.ErrorIs(t, err, mission.ErrParked)
	partial, err := runs.Propose(t.Context(), parked.Run)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(filepath.Join(cfg.StateDir, "runs", partial)))
	cfg.Resume = parked.Run
	_, err = mission.Run(t.Context(), cfg, nil)
	require.ErrorContains(t, err, "propose "+parked.Run+" again")
	_, err = runs.Propose(t.Context(), parked.Run)
	require.NoError(t, err)

	path := filepath.Join(cfg.StateDir, "runs", partial, "events.jsonl")
	events, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(path, int64(bytes.Index(events, []byte("budget.reserved")))))

	next, err := runs.Propose(t.Context(), partial)
	require.NoError(t, err)
	require.Equal(t, partial, next)
	report, err := runs.Status(t.Context(), next)
	require.NoError(t, err)
	require.Equal(t, cents(3).String(), report.Cost.String())
}

type runnerFunc func(context.Context, job.Job, job.Hooks) (job.Result, error)

func (f runnerFunc) Run(ctx context.Context, j job.Job, h job.Hooks) (job.Result, error) {
	return f(ctx, j, h)
}

// A runner of the caller's may find a job again by its id, as a fleet does.
func TestSecondApprovalStartsOnItsOwnCommit(t *testing.T) {
	t.Parallel()
	cfg := config(t, newRepo(t).Dir)
	runs, opts := open(t, cfg), mission.Options{Tier: tier.T4, Units: []mission.Unit{writes("ship"), writes("other")}}
	started := make(chan job.Job, 2)
	interrupted, cancel := context.WithCancel(t.Context())
	defer cancel()
	cfg.Runner = func(_ *workspace.Workspace, local job.Runner) (job.Runner, error) {
		return runnerFunc(func(ctx context.Context, j job.Job, h job.Hooks) (job.Result, error) {
			if j.Command == opts.Units[0].Command {
				if started <- j; len(started) == 1 {
					<-ctx.Done()
					return job.Result{}, ctx.Err()
				}
			}
			return local.Run(ctx, j, h)
		}), nil
	}
	cfg.Observe = func(e mission.Event) {
		if e.Type == tasklog.Done && bytes.Contains(e.Data, []byte("other/land")) {
			cancel()
		}
	}
	approveAll := func() mission.ParkedUnit {
		report, err := mission.Run(t.Context(), cfg, opts.Plan())
		require.ErrorIs(t, err, mission.ErrParked)
		for _, p := range report.Parked {
			require.NoError(t, runs.Approve(t.Context(), report.Run, mission.Decision{Task: p.Task, By: "test"}))
		}
		cfg.Resume = report.Run
		return report.Parked[0]
	}
	first := approveAll()
	_, err := mission.Run(interrupted, cfg, opts.Plan())
	require.ErrorIs(t, err, context.Canceled)
	second := approveAll()
	require.NotEqual(t, first.Commit, second.Commit)
	_, err = mission.Run(t.Context(), cfg, opts.Plan())
	require.NoError(t, err)

	a, b := <-started, <-started
	require.Equal(t, []string{first.Commit, second.Commit}, []string{a.Commit, b.Commit})
	require.NotEqual(t, a.ID, b.ID)
}
