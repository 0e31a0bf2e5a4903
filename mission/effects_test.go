package mission_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/tier"
)

func TestEffectRunsOnceOnACheckedTip(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	r.shellAgent()
	notify := mission.Unit{ID: "notify", Needs: []string{"work"}, Command: "ls >> " + dir + "/saw", Proofs: []string{"true"}, Access: mission.Access{Network: true}}
	work := asks("work", `touch w; if [ $MUSTER_ATTEMPT = 1 ]; then touch poison; else rm poison; fi`, "test -e w")
	r.deliver(mission.Options{Guards: []string{"test ! -e poison"}, Units: []mission.Unit{work, notify}})
	saw, err := os.ReadFile(dir + "/saw")
	require.NoError(t, err)
	assert.Equal(t, "README.md\nw\n", string(saw))
}

func TestDoneLandsTheChangeOfTheCommand(t *testing.T) {
	for name, unit := range map[string]func(dir string) mission.Unit{
		"its proof failed once": func(dir string) mission.Unit {
			return mission.Unit{Command: "echo 2 > VERSION", Proofs: []string{fmt.Sprintf("test -s VERSION && ! mkdir %s/failed", dir)}}
		},
		"it failed after its effect": func(string) mission.Unit {
			return mission.Unit{Command: "echo 2 > VERSION && false", Proofs: []string{"test -s VERSION"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"VERSION": "1\n"})
			dir := r.outside()
			ship := unit(dir)
			ship.ID = "ship"
			ship.Tier = tier.T4
			ship.Command = "echo >> " + dir + "/shipped && " + ship.Command
			opts := mission.Options{Units: []mission.Unit{ship}}
			report, _ := r.runPlan(opts.Plan())
			r.cfg.Resume = report.Run
			require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "ship"}))
			for range 2 {
				report, _ = r.runPlan(opts.Plan())
			}
			require.True(t, report.Parked[0].Uncertain)
			require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "ship", Done: true}))
			assert.Equal(t, "2\n", r.Read(r.deliver(opts).Branch, "VERSION"))
			assert.Equal(t, 1, count(dir+"/shipped"))
		})
	}
}

func TestResumeAfterAnInterruptLeavesAFailedUnitAlone(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	worker := r.shellAgent()
	slow := writes("slow")
	slow.Command += fmt.Sprintf("; until [ -e %s/go ]; do sleep 0.02; done", dir)
	opts := mission.Options{Units: []mission.Unit{asks("hopeless", "echo $RANDOM >> x", "false"), slow}}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r.cfg.Observe = func(e mission.Event) {
		if e.Type == (event.TaskFailed{}).Type() {
			interrupt()
		}
	}
	report, _ := mission.Run(ctx, r.cfg, opts.Plan())
	require.Equal(t, mission.Interrupted, report.Status)
	require.Equal(t, map[string]int{"hopeless": 3}, worker.called())

	require.NoError(t, os.WriteFile(dir+"/go", nil, 0o600))
	r.cfg.Observe = nil
	r.cfg.Resume = report.Run
	report, _ = r.runPlan(opts.Plan())
	assert.Equal(t, map[string]mission.Status{"hopeless": mission.Failed, "slow": mission.Delivered}, statuses(report))
	assert.Empty(t, worker.called())
	diff, err := r.runs().Diff(t.Context(), report.Run, "hopeless")
	require.NoError(t, err)
	assert.Contains(t, diff, "+++ b/x", "its last change is kept")

	_, _ = r.runPlan(opts.Plan())
	assert.Equal(t, map[string]int{"hopeless": 3}, worker.called(), "a run that ended gives fresh attempts")
}
