package mission_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

func TestProofsWithNoChangeKeepHolding(t *testing.T) {
	const tidy = "test ! -e mess.txt"
	skipped := asks("tidy", "rm -f mess.txt", tidy)
	skipped.AlreadyPassing = mission.Skip
	for name, opts := range map[string]mission.Options{
		"a command that changed nothing": {Units: []mission.Unit{{ID: "tidy", Command: "true", Proofs: []string{tidy}}}},
		"a skipped unit":                 {Units: []mission.Unit{skipped}},
		"a milestone":                    {Units: []mission.Unit{writes("a")}, Milestones: []mission.Milestone{{ID: "tidy", Units: []string{"a"}, Proofs: []string{tidy}}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.shellAgent()
			opts.Units = append(opts.Units, writes("other"), writes("mess", "tidy"))
			report, err := r.runPlan(opts.Plan())
			assert.ErrorContains(t, err, "mess failed: its change broke a proof of tidy")
			assert.NotContains(t, r.Files(report.Branch), "mess.txt")
			assert.Contains(t, report.Passed, mission.PassedProof{Mission: "mission-1", Unit: "tidy", Command: tidy})

			opts.Units[len(opts.Units)-1].Supersedes = []string{"tidy"}
			report = r.deliver(opts)
			assert.NotContains(t, report.Passed, mission.PassedProof{Mission: "mission-1", Unit: "tidy", Command: tidy})
			_, err = r.runs().Verify(t.Context(), report.Run, true)
			assert.NoError(t, err)
		})
	}
}

func TestSkippedUnitWorksIfItsNeedsBreakItsProof(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	repair := asks("repair", "touch fixed", "test ! -e upgrade.txt || test -e fixed")
	repair.AlreadyPassing = mission.Skip
	repair.Needs = []string{"upgrade"}
	report := r.deliver(mission.Options{Units: []mission.Unit{writes("upgrade"), repair}})
	assert.Equal(t, map[string]int{"repair": 1}, worker.called())
	assert.Equal(t, mission.Delivered, report.Units[1].Status)
	assert.Equal(t, 1, report.Units[1].Attempts)
}

func TestPassedIsWhatTheCheckRecorded(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	ping := mission.Unit{ID: "ping", Needs: []string{"a"}, Command: "true", Proofs: []string{"echo >> " + dir + "/ran"}, Access: mission.Access{Network: true}}
	broken := writes("broken")
	broken.Proofs = []string{"false"}
	report, _ := r.runPlan(func(ctx context.Context, h *mission.Handle) error {
		_, _ = h.Mission(ctx, mission.Options{Guards: []string{"test -e README.md"}, Units: []mission.Unit{writes("a"), ping, broken}})
		_, err := h.Mission(ctx, mission.Options{Guards: []string{"test -e a.txt"}, Units: []mission.Unit{writes("b")}})
		return err
	})
	assert.Equal(t, []mission.PassedProof{
		{Mission: "mission-1", Command: "test -e README.md"},
		{Mission: "mission-2", Command: "test -e a.txt"},
		{Mission: "mission-1", Unit: "a", Command: "test -s a.txt"},
		{Mission: "mission-1", Unit: "ping", Command: ping.Proofs[0], RanOn: report.Units[0].Commit},
		{Mission: "mission-2", Unit: "b", Command: "test -s b.txt"},
	}, report.Passed)

	v, err := r.runs().Verify(t.Context(), report.Run, true)
	require.NoError(t, err)
	assert.Equal(t, 4, v.Proofs)
	assert.Equal(t, 1, count(dir+"/ran"), "the proof of an effect that changed no file runs once")
	statement, err := r.runs().Attestation(t.Context(), report.Run)
	require.NoError(t, err)
	assert.NotContains(t, string(statement), "ping")
}

func TestChangeThatUnsettlesAGuardIsConvicted(t *testing.T) {
	r := newRig(t, nil)
	// With the change, it fails on the first run and on every other one after that.
	guard := fmt.Sprintf("test ! -e racy.txt || { echo >> %[1]s/runs; [ $(($(wc -l < %[1]s/runs) %% 2)) = 0 ]; }", r.outside())
	report, err := r.runPlan(mission.Options{Guards: []string{guard}, Units: []mission.Unit{writes("a"), writes("racy", "a"), writes("b", "a")}}.Plan())
	assert.ErrorContains(t, err, "racy failed: its change now and then breaks the guard")
	assert.Equal(t, []string{"README.md", "a.txt", "b.txt"}, r.Files(report.Branch))
	assert.Empty(t, report.Flaky)
}

// remoteSeat votes GO on all that it is shown.
type remoteSeat struct{}

func (remoteSeat) Seat() council.Seat { return council.Seat{Name: "remote"} }

func (remoteSeat) Vote(context.Context, council.Question) (council.Vote, error) {
	return council.Vote{Verdict: council.Go}, nil
}

func TestDiffThatNoSeatCanReadParks(t *testing.T) {
	for name, c := range map[string]struct {
		council []council.Member
		local   bool
	}{"no model": {nil, false}, "a local unit": {[]council.Member{remoteSeat{}}, true}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			r.cfg.Council = c.council
			u := writes("risky")
			u.Tier = tier.T3
			u.Local = c.local
			u.Command += "; echo >> " + r.outside() + "/ran"
			opts := mission.Options{Units: []mission.Unit{u, writes("other")}}
			report, err := r.runPlan(opts.Plan())
			require.ErrorIs(t, err, mission.ErrParked)
			assert.Equal(t, []string{"README.md", "other.txt"}, r.Files(report.Branch))
			assert.Len(t, report.Rulings, 1, "only the spec was voted on")
			require.Len(t, report.Parked, 1)
			assert.True(t, report.Parked[0].Landing)
			diff, err := r.runs().Diff(t.Context(), report.Run, "risky")
			require.NoError(t, err)
			assert.Contains(t, diff, "+risky")

			require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "risky", Digest: report.Parked[0].Digest}))
			r.cfg.Resume = report.Run
			report = r.deliver(opts)
			assert.Equal(t, "risky\n", r.Read(report.Branch, "risky.txt"))
			assert.Equal(t, 1, report.Units[0].Attempts)
		})
	}
	t.Run("a rejection lands nothing", func(t *testing.T) {
		r := newRig(t, nil)
		r.cfg.Council = nil
		opts := mission.Options{Tier: tier.T3, Units: []mission.Unit{writes("risky")}}
		report, _ := r.runPlan(opts.Plan())
		require.NoError(t, r.runs().Reject(t.Context(), report.Run, mission.Decision{Task: "mission-1/risky"}))
		r.cfg.Resume = report.Run
		report, err := r.runPlan(opts.Plan())
		assert.Equal(t, fault.Policy, fault.OriginOf(err))
		assert.Equal(t, mission.Rejected, report.Units[0].Status)
		assert.Equal(t, report.Base, report.Commit)
	})
}
