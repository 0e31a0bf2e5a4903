package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
)

func TestChecks(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for name, test := range map[string]func(*testing.T, *rig){
		"one slot is enough":           testCheckOnOneSlot,
		"an error ends the job":        testCheckError,
		"a killed call is withdrawn":   testWithdrawnCheck,
		"a new coordinator answers":    testAttachedCheck,
		"nobody answers":               testUnansweredCheck,
		"a draining worker ends it":    testCheckWhileDraining,
		"no hook, no check":            testNoCheck,
		"a cancelled job stops a hook": testCancelledCheck,
	} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, s)) })
	}
}

// scriptWorker starts a worker with one slot, whose agents are named by their scripts.
func (r *rig) scriptWorker() (drain func()) {
	return r.worker(temporal.WorkerConfig{Slots: 1, Agents: func(script string) (agent.Agent, error) { return agent.Exec(script, agent.Grant{}), nil }})
}

func (r *rig) scriptJob(script string) job.Job {
	j := r.job(job.KindWork, "")
	j.Agent = &job.AgentCall{Name: script, Prompt: "Do it."}
	j.Access.Network = true
	return j
}

// endless returns a check that never answers, and reports when it has begun and when it is stopped.
func endless() (hooks job.Hooks, began, stopped <-chan struct{}) {
	begin := make(chan struct{})
	stop := make(chan struct{})
	hooks.Check = func(ctx context.Context, _ job.Result) (job.Verdict, error) {
		close(begin)
		<-ctx.Done()
		close(stop)
		return job.Verdict{}, ctx.Err()
	}
	return hooks, begin, stop
}

func testCheckOnOneSlot(t *testing.T, r *rig) {
	r.scriptWorker()
	j := r.scriptJob(`"$MUSTER_CHECK"; echo "status $?"; echo '*.log' >.gitignore; touch done x.log; echo why >"$MUSTER_ASK"; "$MUSTER_CHECK"; echo "status $?"`)
	var last job.Result
	res, err := r.run(j, job.Hooks{Check: func(ctx context.Context, snapshot job.Result) (job.Verdict, error) {
		last = snapshot
		proof := r.job(job.KindProof, "test -e done")
		proof.Commit = snapshot.Commit
		proved, err := r.runner.Run(ctx, proof, job.Hooks{})
		return job.Verdict{Passed: proved.Failure == "", Text: "judged"}, err
	}})
	require.NoError(t, err)
	assert.Contains(t, res.Answer, "judged\nstatus 1\njudged\nstatus 0")
	assert.Equal(t, res.Tree, last.Tree)
	for _, got := range []job.Result{last, res} {
		assert.Equal(t, "why", got.Objection)
		assert.Equal(t, []string{"x.log (.gitignore:1: *.log)"}, got.Ignored)
	}
}

func testCheckError(t *testing.T, r *rig) {
	r.scriptWorker()
	broken := errors.New("the judge is away")
	res, err := r.run(r.scriptJob(`touch paid; "$MUSTER_CHECK"; sleep 600`), job.Hooks{Check: func(context.Context, job.Result) (job.Verdict, error) {
		return job.Verdict{}, fault.Wrap(fault.Policy, broken)
	}})
	assert.ErrorIs(t, err, broken)
	assert.Equal(t, fault.Policy, fault.OriginOf(err))
	_, err = r.ws.ReadFile(t.Context(), res.Commit, "paid")
	assert.NoError(t, err)
}

func testWithdrawnCheck(t *testing.T, r *rig) {
	r.scriptWorker()
	g := newGate(t)
	hooks, began, stopped := endless()
	done := r.launch(t.Context(), r.scriptJob(fmt.Sprintf(`"$MUSTER_CHECK" & %s; kill -9 $!; %[1]s`, g.command)), hooks)
	receive(t, began, "the check")
	require.NoError(t, receive(t, g.starts, "the agent").Close())
	receive(t, stopped, "the end of the check")
	require.NoError(t, receive(t, g.starts, "the agent").Close())
	require.NoError(t, receive(t, done, "the job").err)
}

func testCancelledCheck(t *testing.T, r *rig) {
	r.scriptWorker()
	hooks, began, stopped := endless()
	ctx, cancel := context.WithCancel(t.Context())
	done := r.launch(ctx, r.scriptJob(`"$MUSTER_CHECK"`), hooks)
	receive(t, began, "the check")
	cancel()
	receive(t, stopped, "the end of the check")
	assert.ErrorIs(t, receive(t, done, "the job").err, context.Canceled)
}

func testAttachedCheck(t *testing.T, r *rig) {
	r.scriptWorker()
	j := r.scriptJob(`touch done; "$MUSTER_CHECK"`)
	r.abandon(2, j)
	require.NoError(t, r.client.AwaitCheck(t.Context(), j.ID))
	checks := 0
	for range 2 {
		r.reconnect()
		res, err := r.run(j, job.Hooks{Check: func(context.Context, job.Result) (job.Verdict, error) {
			checks++
			return job.Verdict{Passed: true, Text: "judged"}, nil
		}})
		require.NoError(t, err)
		assert.Contains(t, res.Answer, "judged")
	}
	assert.Equal(t, 1, checks)
}

func testUnansweredCheck(t *testing.T, r *rig) {
	patient := r.cfg
	r.cfg.Patience = 10 * time.Millisecond
	r.scriptWorker()
	r.cfg = patient
	j := r.scriptJob(`touch paid; "$MUSTER_CHECK"; echo "status $?"`)
	r.abandon(2, j)
	r.history(j.ID) // returns when the workflow has ended
	res, err := r.run(j, job.Hooks{})
	require.NoError(t, err)
	assert.Regexp(t, `Not checked.*no coordinator answered.*\nstatus 1`, res.Answer)
	assert.NotEqual(t, r.base, res.Commit)
}

func testCheckWhileDraining(t *testing.T, r *rig) {
	drain := r.scriptWorker()
	hooks, began, _ := endless()
	done := r.launch(t.Context(), r.scriptJob(`"$MUSTER_CHECK"; "$MUSTER_CHECK"`), hooks)
	receive(t, began, "the check")
	drain()
	end := receive(t, done, "the job")
	require.NoError(t, end.err)
	assert.Regexp(t, `this worker is stopping.*\n.*this worker is stopping`, end.Answer)
}

func testNoCheck(t *testing.T, r *rig) {
	r.scriptWorker()
	res, err := r.run(r.scriptJob(`echo "${MUSTER_CHECK-none}"`), job.Hooks{})
	require.NoError(t, err)
	assert.Contains(t, res.Answer, "none")
}
