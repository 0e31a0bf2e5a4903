package mission_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// deploys is a T4 command that leaves a line in dir each time it starts.
func deploys(dir, id string, needs ...string) mission.Unit {
	return mission.Unit{ID: id, Needs: needs, Tier: tier.T4, Command: "git rev-parse HEAD >> " + dir + "/" + id, Proofs: []string{"test -s " + dir + "/" + id}}
}

// park runs a plan until it parks, and sets the rig to resume it.
func (r *rig) park(plan mission.Plan) mission.Report {
	r.t.Helper()
	report, err := r.runPlan(plan)
	require.ErrorIs(r.t, err, mission.ErrParked)
	require.Equal(r.t, mission.Parked, report.Status)
	r.cfg.Resume = report.Run
	return report
}

func TestApproveRunsExactlyThat(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	plan := mission.Options{Units: []mission.Unit{writes("a"), deploys(dir, "one", "a"), deploys(dir, "two", "a"), writes("after", "one")}}.Plan()
	report := r.park(plan)
	runs, ctx, run := r.runs(), t.Context(), report.Run
	assert.Equal(t, "a\n", r.Read(report.Branch, "a.txt"), "the branch is delivered before the run parks")
	require.Len(t, report.Parked, 2)
	one := report.Parked[0]
	assert.Equal(t, report.Commit, one.Commit)
	assert.Equal(t, "git rev-parse HEAD >> "+dir+"/one", one.Command)
	r.Commit("Move the base", map[string]string{"NEWS": "x"})
	moved, err := runs.BaseMoved(ctx, run)
	require.NoError(t, err)
	assert.Equal(t, 1, moved)

	for want, d := range map[error]mission.Decision{swarm.ErrNotParked: {Task: "a"}, swarm.ErrStale: {Task: "one", Digest: "old"}} {
		err := runs.Approve(ctx, run, d)
		assert.ErrorIs(t, err, want)
		assert.ErrorIs(t, err, mission.ErrInvalid)
	}
	assert.ErrorIs(t, runs.Approve(ctx, run, mission.Decision{Task: "one", Done: true}), mission.ErrInvalid)
	assert.ErrorIs(t, runs.Approve(ctx, run, mission.Decision{Task: "../x"}), mission.ErrInvalid)
	assert.ErrorIs(t, runs.Approve(ctx, "nope", mission.Decision{Task: "one"}), mission.ErrUnknownRun)
	assert.Zero(t, r.lines(report, "approvals"))
	require.NoError(t, runs.Approve(ctx, run, mission.Decision{Task: "one", Digest: one.Digest, By: "ops"}))
	assert.ErrorContains(t, runs.Reject(ctx, run, mission.Decision{Task: "mission-1/one"}), "ops")

	for range 2 {
		report = r.park(plan)
	}
	assert.Equal(t, map[string]mission.Status{"a": mission.Delivered, "one": mission.Delivered, "two": mission.Parked, "after": mission.Delivered}, statuses(report))
	started, err := os.ReadFile(dir + "/one")
	require.NoError(t, err)
	assert.Equal(t, one.Commit+"\n", string(started))
	assert.NoFileExists(t, dir+"/two")
	assert.Equal(t, 2, r.lines(report, "t4-parked"))
}

func TestRejectAndPropose(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	counted := writes("a")
	counted.Command += "; echo >> " + dir + "/a"
	opts := mission.Options{Units: []mission.Unit{counted, deploys(dir, "ship", "a"), writes("after", "ship")}}
	old := r.park(opts.Plan())
	runs, ctx := r.runs(), t.Context()
	require.NoError(t, runs.Reject(ctx, old.Run, mission.Decision{Task: "ship", By: "ops", Reason: "not on a Friday"}))
	report, err := r.runPlan(opts.Plan())
	assert.Equal(t, fault.Policy, fault.OriginOf(err))
	assert.Equal(t, mission.Refused, report.Status)
	assert.Equal(t, map[string]mission.Status{"a": mission.Delivered, "ship": mission.Rejected, "after": mission.Blocked}, statuses(report))

	next, err := runs.Propose(ctx, old.Run)
	require.NoError(t, err)
	_, err = r.runPlan(opts.Plan())
	assert.ErrorContains(t, err, "goes on as "+next)
	r.cfg.Resume = next
	assert.Equal(t, old.Run, r.park(opts.Plan()).Parent)
	assert.NoFileExists(t, dir+"/ship")

	require.NoError(t, runs.Approve(ctx, next, mission.Decision{Task: "ship"}))
	last, err := runs.Propose(ctx, next)
	require.NoError(t, err)
	latest, err := runs.Latest(ctx)
	require.NoError(t, err)
	assert.Equal(t, last, latest)
	r.cfg.Resume = last
	report = r.deliver(opts)
	assert.Equal(t, "muster/"+last, report.Branch)
	assert.Equal(t, []int{1, 1}, []int{count(dir + "/a"), count(dir + "/ship")})
	_, err = runs.Verify(ctx, last, true)
	assert.NoError(t, err)
}

func TestFailedCommandParksAsUncertain(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	ship := deploys(dir, "ship")
	ship.Command += "; echo connection lost; false"
	opts := mission.Options{Units: []mission.Unit{ship}}
	run := r.park(opts.Plan()).Run
	require.NoError(t, r.runs().Approve(t.Context(), run, mission.Decision{Task: "ship"}))
	for range 2 {
		report := r.park(opts.Plan())
		assert.True(t, report.Parked[0].Uncertain)
		assert.Contains(t, report.Units[0].Error, "connection lost")
	}
	require.NoError(t, r.runs().Approve(t.Context(), run, mission.Decision{Task: "ship", Done: true}))
	r.deliver(opts)
	assert.Equal(t, 1, count(dir+"/ship"))
}

func TestWaitTakesDecisionsLive(t *testing.T) {
	r := newRig(t, nil)
	r.shellAgent()
	u := asks("legal", "echo $MUSTER_ATTEMPT > n", "grep -q 2 n")
	u.Markers = []mission.Marker{mission.Legal}
	opts := mission.Options{Units: []mission.Unit{u}}
	second := r.cfg
	r.cfg.Wait = true
	r.cfg.Observe = func(e mission.Event) {
		if e.Type != tasklog.Parked {
			return
		}
		second.Resume = e.Run
		_, err := mission.Run(t.Context(), second, opts.Plan())
		assert.ErrorIs(t, err, mission.ErrInvalid)
		assert.ErrorContains(t, err, "is live")
		status, err := r.runs().Status(t.Context(), e.Run)
		assert.NoError(t, err)
		assert.Equal(t, mission.Running, status.Status)
		assert.NoError(t, r.runs().Approve(t.Context(), e.Run, mission.Decision{Task: "legal"}))
	}
	report := r.deliver(opts)
	assert.Equal(t, 1, r.lines(report, "t4-parked"), "one approval covers a prompt's repairs")
}

func TestResumeMismatch(t *testing.T) {
	r := newRig(t, nil)
	r.cfg.PlanDigest = "v1"
	opts := func() mission.Options {
		return mission.Options{Units: []mission.Unit{writes("a"), deploys("/nowhere", "ship", "a")}}
	}
	report := r.park(opts().Plan())
	before, good := r.lines(report, "events"), r.cfg
	for want, change := range map[string]func(*mission.Options){
		"the goal":               func(*mission.Options) { r.cfg.Goal = "Other." },
		"the contract":           func(*mission.Options) { r.cfg.Contract = "Other." },
		"the plan":               func(*mission.Options) { r.cfg.PlanDigest = "v2" },
		"the repository":         func(*mission.Options) { r.cfg.Repo = r.Bare().Dir },
		"unit ship of mission-1": func(o *mission.Options) { o.Units[1].Command = "rm -rf prod" },
		"the mission's settings": func(o *mission.Options) { o.Guards = []string{"true"} },
	} {
		changed := opts()
		r.cfg = good
		change(&changed)
		_, err := r.runPlan(changed.Plan())
		assert.ErrorIs(t, err, mission.ErrResumeMismatch)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, before, r.lines(report, "events"))
}

func TestInterruptThenResume(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	first, second := writes("first"), writes("second", "first")
	first.Command += "; echo >> " + dir + "/first"
	second.Command += "; test -e " + dir + "/resumed || sleep 3600"
	opts := mission.Options{Units: []mission.Unit{first, second}}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	cfg := r.cfg
	cfg.Observe = func(e mission.Event) {
		if e.Type == tasklog.Started && strings.Contains(string(e.Data), "second") {
			interrupt()
		}
	}
	report, err := mission.Run(ctx, cfg, opts.Plan())
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, mission.Interrupted, report.Status)

	events, err := os.OpenFile(filepath.Join(report.Dir, "events.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = events.WriteString(`{"v":1,"seq":9`)
	require.NoError(t, err)
	require.NoError(t, events.Close())
	require.NoError(t, os.WriteFile(dir+"/resumed", nil, 0o600))
	r.cfg.Resume, r.cfg.Repo = report.Run, ""
	report = r.deliver(opts)
	assert.Equal(t, 1, count(dir+"/first"))
	assert.Equal(t, 1, report.Units[1].Attempts)
	_, err = r.runs().Verify(t.Context(), report.Run, false)
	assert.NoError(t, err)
}
