package mission_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// The promises hold while a person answers, retries and amends between crashes. The
// branch never loses a unit, no effect starts without an approval of its own, and
// once the person only answers and approves, the run ends as well as it could have.
func TestSimulatedSteering(t *testing.T) {
	seeds(t, testenv.Size(50, 2_000), func(t *testing.T, r *rand.Rand) {
		synctest.Test(t, func(t *testing.T) {
			w, cfg := newWorld(t, r, true)
			w.steered = true
			w.curious = map[string]bool{}
			for _, u := range w.plan.Units {
				w.curious[u.ID] = w.plan.roles[u.ID] != failing && w.plan.roles[u.ID] != guardKiller && r.IntN(4) == 0
			}
			runs, err := mission.Open(cfg)
			require.NoError(t, err)
			// turn runs one process, which amends the run if that is due, and returns the run that is then open.
			amending := false
			turn := func(fuse int) (mission.Report, error) {
				ctx, cancel := w.boot(fuse)
				defer cancel()
				next := cfg
				if amending {
					next.Amend = &mission.Amendment{Run: cfg.Resume}
					next.Resume = ""
				}
				report, err := mission.Run(ctx, next, w.plan.Plan())
				require.NotErrorIs(t, err, fault.ErrPanic)
				require.NotErrorIs(t, err, mission.ErrInvalid)
				if latest := openRun(t, runs); latest != cfg.Resume {
					cfg.Resume = latest
					amending = false
				}
				return report, err
			}
			for range 2 + r.IntN(8) {
				w.stormy = r.IntN(2) == 0
				_, _ = turn(r.IntN(2) * r.IntN(60))
				if cfg.Resume == "" || amending {
					continue // it died before its first record
				}
				w.decide(t.Context(), runs, cfg.Resume, r.IntN(2) == 0)
				for range r.IntN(3) {
					w.retry(runs, cfg.Resume)
				}
				if amending = r.IntN(3) == 0; amending {
					w.edit(&cfg)
				}
			}

			w.stormy = false
			var report mission.Report
			for round := 0; round < 2 || len(report.Parked) > 0; round++ {
				require.Less(t, round, 60, "the run does not end")
				report, err = turn(0)
				require.NotEqual(t, fault.Infra, report.Origin, "%v", err)
				w.decide(t.Context(), runs, report.Run, true)
			}
			for task, starts := range w.starts {
				require.LessOrEqual(t, starts, w.grants[task], task)
			}
			stuck := slices.ContainsFunc(report.Units, func(u mission.UnitReport) bool { return u.Status == mission.Failed || u.Status == mission.Rejected })
			if len(report.Uncarried) > 0 {
				require.True(t, stuck, "the branch is held back for no unit that is stuck")
				return
			}
			require.Empty(t, w.plan.wronged(report), "%v", err)
			stored, err := runs.Status(t.Context(), report.Run)
			require.NoError(t, err)
			require.Equal(t, report.Status, stored.Status)
			require.GreaterOrEqual(t, stored.Cost.Cmp(w.spent), 0, "the ledger shows less than was billed")
		})
	})
}

// openRun returns the run that has no successor in the ledger, or "".
func openRun(t *testing.T, runs *mission.Runs) string {
	all, err := runs.List(t.Context())
	require.NoError(t, err)
	for _, r := range all {
		if !slices.ContainsFunc(all, func(other mission.Report) bool { return other.Parent == r.Run }) {
			return r.Run
		}
	}
	return ""
}

// retry sends back a random unit, if that may be retried.
func (w *world) retry(runs *mission.Runs, run string) {
	u := w.plan.Units[w.r.IntN(len(w.plan.Units))]
	retry := mission.Retry{Unit: u.ID}
	if u.Prompt != "" && w.chance(2) {
		retry.Hint = "Once more."
	}
	if err := runs.Retry(w.t.Context(), run, retry); err != nil {
		require.ErrorIs(w.t, err, mission.ErrInvalid)
	}
}

// edit changes the contract, a unit's task, or nothing but the goal.
func (w *world) edit(cfg *mission.Config) {
	cfg.Goal += "!"
	u := &w.plan.Units[w.r.IntN(len(w.plan.Units))]
	task := &u.Command
	if u.Prompt != "" {
		task = &u.Prompt
	}
	switch w.r.IntN(3) {
	case 0:
		cfg.Contract += "More."
	case 1:
		work := w.plan.work[*task]
		*task += fmt.Sprintf(" # %d", len(cfg.Goal))
		w.plan.work[*task] = work
	}
}
