package land

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission/event"
)

func TestUnmovedTipTakesTheSnapshotItself(t *testing.T) {
	r := newRig(t, "", own("a")...)
	c := r.work("a", "a")
	r.land(c, c)
	assert.Equal(t, c.Snapshot, r.queue.Line().Tip())
	assert.Empty(t, r.runs)
	assert.Len(t, r.events, 1, "to land it again changes nothing")
}

func TestBatchSharesOneRun(t *testing.T) {
	r := newRig(t, "", unit{name: "a", proof: "!x"}, unit{name: "b", proof: "!x"}, unit{name: "c", proof: "!x"})
	assert.Empty(t, r.batch(r.work("a", "a"), r.work("b", "b"), r.work("c", "c")))
	assert.Len(t, r.runs, 1)
}

func TestBatchLosesOnlyItsCulprit(t *testing.T) {
	r := newRig(t, "", slices.Concat(own("a", "b"), []unit{{name: "c", proof: "c !a"}}, own("d"))...)
	rejected := r.batch(r.work("a", "a"), r.work("b", "b"), r.work("c", "c"), r.work("d", "d"))
	require.Len(t, rejected, 1)
	assert.Equal(t, "c !a", rejected["c"].Broke.Proof.Command)
	assert.Equal(t, []string{"a", "b", "d"}, r.check())
}

func TestStackingLeavesTheProofsToTheCheck(t *testing.T) {
	r := newRig(t, "", unit{name: "a", proof: "a"}, unit{name: "b", proof: "b !a"}, unit{name: "c", proof: "c"})
	for _, c := range []event.Change{r.work("a", "a"), r.work("b", "b"), r.work("c", "c")} {
		rejection, err := r.queue.Stack(t.Context(), c)
		require.NoError(t, err)
		require.Nil(t, rejection)
	}
	assert.Empty(t, r.runs)
	assert.Equal(t, []string{"a", "c"}, r.check())
	assert.Equal(t, map[string]string{"b": "b !a"}, r.blamed())
}

func TestConflictIsNoFault(t *testing.T) {
	r := newRig(t, "", own("a", "b")...)
	rejected := r.batch(r.work("a", "a", "shared"), r.work("b", "b", "shared"))
	assert.Equal(t, []string{"shared"}, rejected["b"].Conflicts)
	assert.Nil(t, rejected["b"].Broke)
}

func TestRewindTakesTheCulpritAndWhatNeedsIt(t *testing.T) {
	r := newRig(t, "!poison", append(own("a", "bad", "other"), unit{name: "child", proof: "child", needs: []string{"bad"}})...)
	r.land(r.work("a", "a"))
	r.land(r.work("bad", "bad", "poison"))
	late := r.work("child", "child")
	r.land(r.work("other", "other"), late)
	assert.Equal(t, []string{"a", "other"}, r.check())
	assert.Equal(t, map[string]string{"bad": "!poison", "child": ""}, r.blamed())
	assert.True(t, r.queue.Undermined(r.mission.Unit("m/child")))
	assert.Equal(t, &event.Rejection{Change: late}, r.try(late), "a change from before the rewind cannot come back")

	before := r.queue.Line()
	r.restart()
	assert.Equal(t, before, r.queue.Line())
}

func TestTipIsCheckedBeforeANewcomerIsBlamed(t *testing.T) {
	r := newRig(t, "!poison", unit{name: "bad", proof: "bad"}, unit{name: "good", proof: "good !poison"})
	good := r.work("good", "good")
	r.land(r.work("bad", "bad", "poison"), good)
	assert.Equal(t, []string{"good"}, r.check())
}

func TestLineNeverRewindsPastACheck(t *testing.T) {
	r := newRig(t, "!poison", own("a", "b")...)
	r.land(r.work("a", "a"))
	r.check()
	r.land(r.work("b", "b"))
	r.sway = func(run Run, _ []string, passes bool) bool { return passes && run.Owner != "" }
	_, err := r.queue.Check(t.Context())
	require.ErrorIs(t, err, ErrRed)
	assert.Empty(t, r.blamed())
}

func TestAdvice(t *testing.T) {
	t.Run("never stands for a clean pass", func(t *testing.T) {
		r := newRig(t, "", unit{name: "a", proof: "missing"})
		r.land(r.work("a", "a")) // as if advice had passed it
		assert.Empty(t, r.check())
		assert.Equal(t, map[string]string{"a": "missing"}, r.blamed())
		assert.False(t, slices.ContainsFunc(r.runs, func(run Run) bool { return !run.Clean }))
	})
	t.Run("never convicts, and is not asked again once it was wrong", func(t *testing.T) {
		r := newRig(t, "", unit{name: "a", proof: "!x"}, unit{name: "b", proof: "!x"}, unit{name: "c", proof: "!x"})
		r.sway = func(run Run, _ []string, passes bool) bool { return passes && run.Clean }
		r.land(r.work("a", "a"), r.work("b", "b"), r.work("c", "c"))
		assert.Len(t, slices.DeleteFunc(r.runs, func(run Run) bool { return run.Clean }), 1)
		assert.Empty(t, recorded[event.Flaky](r))
	})
	t.Run("is not needed where a clean pass is remembered", func(t *testing.T) {
		r := newRig(t, "", own("a")...)
		c := r.work("a", "a")
		_, err := r.queue.Prove(t.Context(), Run{Proof: r.mission.Unit(c.Unit).Proof("a"), Commit: c.Snapshot, Clean: true})
		require.NoError(t, err)
		r.land(c)
		r.check()
		assert.Len(t, r.runs, 1)

		// After a restart it runs again. It had passed cleanly, so the unit is not to blame.
		r.events = r.events[:1]
		r.restart()
		r.sway = func(Run, []string, bool) bool { return false }
		_, err = r.queue.Check(t.Context())
		assert.ErrorIs(t, err, ErrRed)
	})
}

func TestObligations(t *testing.T) {
	r := newRig(t, "!poison",
		unit{name: "idle", proof: "!mess"},
		unit{name: "old", proof: "old !new"},
		unit{name: "gate", proof: "old !late", needs: []string{"old"}, milestone: true},
		unit{name: "new", proof: "new", supersedes: []string{"old"}},
		unit{name: "deploy", proof: "never", effect: true},
		unit{name: "mess", proof: "mess"},
		unit{name: "late", proof: "late"},
	)
	r.land(r.work("idle"))
	r.land(r.work("old", "old"))
	rewound, err := r.queue.LandMilestone(t.Context(), r.mission.Unit("m/gate"), 1)
	require.NoError(t, err)
	require.False(t, rewound)
	deploy := r.work("deploy")
	r.land(deploy, r.work("new", "new"), r.work("mess", "mess"), r.work("late", "late"))
	assert.Equal(t, []string{"idle", "old", "gate", "deploy", "new"}, r.check())
	assert.Equal(t, map[string]string{"mess": "!mess", "late": "old !late"}, r.blamed())
	assert.Equal(t, []event.Obligation{
		{Mission: "m", Commands: []string{"!poison"}},
		{Mission: "m", Unit: "idle", Commands: []string{"!mess"}},
		{Mission: "m", Unit: "gate", Commands: []string{"old !late"}},
		{Mission: "m", Unit: "new", Commands: []string{"new"}},
		{Mission: "m", Unit: "deploy", Commands: []string{"never"}, RanOn: deploy.Snapshot},
	}, r.queue.Line().Obligations)
}

func TestProofsComeBackWhenWhatSupersededThemIsRewound(t *testing.T) {
	r := newRig(t, "!poison", unit{name: "old", proof: "!x"}, unit{name: "new", proof: "new", supersedes: []string{"old"}}, unit{name: "x", proof: "x"})
	r.land(r.work("old", "old"))
	r.land(r.work("new", "new", "poison"), r.work("x", "x"))
	assert.Equal(t, []string{"old"}, r.check())
}

// The guard's runs on a tree with the file "racy" go as the pattern says, over and over.
func TestProofThatFailsNowAndThen(t *testing.T) {
	for _, c := range []struct {
		pattern   string
		everyTree bool // the base is as unsteady
		convicted bool
	}{
		{"FP", false, true},
		{"FPPPPPF", false, true},
		{"FFP", false, true},
		{"FPPPPPPP", false, false},
		{"FP", true, false},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			r := newRig(t, "!poison", own("a", "racy", "b", "c")...)
			turns := map[string]int{}
			r.sway = func(run Run, files []string, passes bool) bool {
				if run.Owner != "" || !c.everyTree && !slices.Contains(files, "racy") {
					return passes
				}
				turn := turns[string(run.Commit)]
				turns[string(run.Commit)]++
				return c.pattern[turn%len(c.pattern)] == 'P'
			}
			r.land(r.work("a", "a"), r.work("racy", "racy"), r.work("b", "b"), r.work("c", "c"))
			if c.convicted {
				assert.Equal(t, []string{"a", "b", "c"}, r.check())
				return
			}
			assert.Equal(t, []string{"a", "racy", "b", "c"}, r.check())
			assert.NotEmpty(t, recorded[event.Flaky](r))
		})
	}
}

func TestConvictedChangeCannotReturnOnOneLuckyPass(t *testing.T) {
	r := newRig(t, "!poison", own("racy")...)
	verdicts := "FPF"
	r.sway = func(run Run, files []string, passes bool) bool {
		if run.Owner != "" || !slices.Contains(files, "racy") {
			return passes
		}
		passes = verdicts[0] == 'P'
		verdicts = verdicts[1:]
		return passes
	}
	for range 2 {
		r.land(r.work("racy", "racy"))
		assert.Empty(t, r.check())
		verdicts = "PPFPF"
		r.restart()
	}
}

func TestAWithdrawalGoesBelowTheFloorAndBlamesNobody(t *testing.T) {
	r := newRig(t, "", unit{name: "a", proof: "a"}, unit{name: "gone", proof: "gone"}, unit{name: "needs", proof: "needs", needs: []string{"gone"}},
		unit{name: "leans", proof: "leans gone"}, unit{name: "free", proof: "free"})
	for _, name := range []string{"a", "gone", "needs", "leans", "free"} {
		r.land(r.work(name, name))
	}
	require.Len(t, r.check(), 5)
	require.NoError(t, r.queue.Withdraw(t.Context(), r.mission.ID.Unit("gone")))
	assert.Equal(t, map[string]string{"gone": "", "needs": "", "leans": ""}, r.blamed())
	assert.Equal(t, base, r.queue.Line().Checked())
	assert.Equal(t, []string{"a", "free"}, r.check())
}
