package mission_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

func TestAChangeThatBreaksSetupIsKept(t *testing.T) {
	r := newRig(t, map[string]string{"src.sh": "true\n"})
	worker := r.shellAgent()
	u := asks("u", `if [ $MUSTER_ATTEMPT = 1 ]; then touch paid; echo ')' > src.sh; else echo : > src.sh; fi`, "test -e paid")
	report := r.deliver(mission.Options{Setup: []string{"bash -n src.sh"}, Units: []mission.Unit{u}})
	assert.Equal(t, 2, report.Units[0].Attempts)
	assert.Contains(t, worker.prompts["u"][1], "# Setup has not run")
}

func TestAConflictInAFileThatSetupReadsIsResolved(t *testing.T) {
	r := newRig(t, map[string]string{"list.sh": "true\n"})
	both := barrier(r.outside(), 2)
	r.shellAgent()
	unit := func(id string) mission.Unit {
		u := asks(id, both+`if grep -q '^<<<' list.sh; then sed -i '/^[<=>|]/d' list.sh; else echo : `+id+` >> list.sh; fi`, "grep -q "+id+" list.sh")
		u.Attempts = 1
		return u
	}
	report := r.deliver(mission.Options{Setup: []string{"bash -n list.sh"}, Units: []mission.Unit{unit("a"), unit("b")}})
	assert.ElementsMatch(t, []string{"true", ":", "a", ":", "b"}, strings.Fields(r.Read(report.Branch, "list.sh")))
}

func TestAResumeGoesOnFromTheLastAttempt(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	u := asks("u", "echo line >> work", "test $(wc -l < work) = 2")
	u.Attempts = 1
	report, err := r.run(u)
	require.Error(t, err)
	r.cfg.Resume = report.Run
	r.deliver(mission.Options{Units: []mission.Unit{u}})
	assert.Contains(t, worker.prompts["u"][1], "it failed its proof")
}

func TestAResumeDoesNotRepeatAnEffectWhoseProofFailed(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	u := mission.Unit{ID: "u", Command: "echo >> " + dir + "/ran; touch made", Proofs: []string{"test -e " + dir + "/up"}, Access: mission.Access{Network: true}}
	report, err := r.run(u)
	require.Error(t, err)
	require.NoError(t, os.WriteFile(dir+"/up", nil, 0o600))
	r.cfg.Resume = report.Run
	assert.Contains(t, r.Files(r.deliver(mission.Options{Units: []mission.Unit{u}}).Branch), "made")
	assert.Equal(t, 1, count(dir+"/ran"))
}

func TestNoAttemptIsSpentOnATipThatAnotherUnitBroke(t *testing.T) {
	for name, work := range map[string]string{"its proof fails": "touch b", "it changes nothing": "test -e poison || touch b"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.shellAgent()
			a := asks("a", `touch a; if [ $MUSTER_ATTEMPT = 1 ]; then touch poison; else rm poison; fi`, "test -e a")
			b := asks("b", work, "test -e b -a ! -e poison")
			b.Needs = []string{"a"}
			b.Attempts = 2
			report := r.deliver(mission.Options{Guards: []string{"test ! -e poison"}, Units: []mission.Unit{a, b}})
			assert.Equal(t, 1, report.Units[1].Attempts)
		})
	}
}

func TestARerunNamesWhatFailedOnce(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	guard := "! rm " + dir + "/fail-once"
	report := r.deliver(mission.Options{Guards: []string{guard}, Units: []mission.Unit{writes("a")}})
	require.NoError(t, os.WriteFile(dir+"/fail-once", nil, 0o600))
	v, err := r.runs().Verify(t.Context(), report.Run, true)
	require.NoError(t, err)
	assert.Equal(t, []string{guard}, v.Flaky)
}

func TestDoneLandsWhatAnInterruptedCommandLeft(t *testing.T) {
	r := newRig(t, nil)
	reached := r.outside() + "/reached"
	u := mission.Unit{ID: "ship", Tier: tier.T4, Command: "echo 2 > VERSION; touch " + reached + "; sleep 600", Proofs: []string{"true"}}
	opts := mission.Options{Units: []mission.Unit{u}}
	r.cfg.Resume = r.park(opts.Plan()).Run
	require.NoError(t, r.runs().Approve(t.Context(), r.cfg.Resume, mission.Decision{Task: "ship"}))
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		assert.Eventually(t, func() bool { _, err := os.Stat(reached); return err == nil }, time.Minute, 10*time.Millisecond)
	}()
	_, err := mission.Run(ctx, r.cfg, opts.Plan())
	require.ErrorIs(t, err, context.Canceled)

	r.park(opts.Plan())
	require.NoError(t, r.runs().Approve(t.Context(), r.cfg.Resume, mission.Decision{Task: "ship", Done: true}))
	assert.Equal(t, "2\n", r.Read(r.deliver(opts).Branch, "VERSION"))
}
