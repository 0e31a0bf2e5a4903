package temporal_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
	"github.com/muster/muster/tier"
)

func TestRunner(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for name, test := range map[string]func(*testing.T, *rig){
		"a snapshot comes back":               testSnapshot,
		"a failure is a result":               testFailure,
		"a checkout is named as a clone is":   testCheckoutName,
		"local jobs stay":                     testLocal,
		"one id starts once":                  testAttach,
		"a cancel reaches the process":        testCancel,
		"a cancelled job keeps its change":    testCancelKeepsChange,
		"no worker":                           testNoWorker,
		"a worker drains":                     testDrain,
		"a flood of output":                   testFlood,
		"an agent pays, and leaves no secret": testAgent,
		"errors keep their kind":              testErrors,
		"a job with no coordinator gives up":  testOrphan,
		"a job waits for room in the budget":  testSlowGrant,
		"jobs share a tight budget":           testTightBudget,
		"TLS and an API key":                  testTLS,
		"a large prompt":                      testLargePrompt,
		"a worker's word is checked":          testFaultyWorker,
		"an effect needs a live coordinator":  testAbandonedEffect,
		"a resume lets an effect start":       testAttachedEffect,
		"an effect keeps to its commit":       testEffectOnAnotherCommit,
		"the go-ahead comes after setup":      testCoordinatorDiesInSetup,
		"a queued job of version 1":           testQueuedOldJob,
		"an ended job of version 1":           testEndedOldJob,
		"a job's fields travel":               testFieldsTravel,
		"bad settings":                        testSettings,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, s))
		})
	}
}

func testSnapshot(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{})
	// Only the coordinator has this commit.
	mine, err := r.local.Run(t.Context(), r.job(job.KindWork, "echo one >a"), job.Hooks{})
	require.NoError(t, err)
	j := r.job(job.KindWork, "cat a a >b; echo copied")
	j.Commit = mine.Commit
	var log text
	result, err := r.run(j, job.Hooks{Log: &log})
	require.NoError(t, err)
	assert.Empty(t, result.Failure)
	assert.Equal(t, mine.Commit, result.From)
	assert.Equal(t, r.repo.Git("rev-parse", result.Commit+"^{tree}"), result.Tree)
	assert.Equal(t, "copied\n", log.String())
	b, err := r.ws.ReadFile(t.Context(), result.Commit, "b")
	require.NoError(t, err)
	assert.Equal(t, "one\none\n", string(b))
}

func testFailure(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{})
	result, err := r.run(r.job(job.KindProof, "echo no; exit 3"), job.Hooks{})
	require.NoError(t, err)
	assert.Contains(t, result.Failure, "status 3")
	assert.Equal(t, fault.Code, result.Origin)
	assert.Equal(t, "no\n", result.Output)
}

func testCheckoutName(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{})
	result, err := r.run(r.job(job.KindProof, `basename "$PWD"`), job.Hooks{})
	require.NoError(t, err)
	clones := t.TempDir()
	r.repo.Git("-C", clones, "clone", "-q", r.repo.Dir)
	assert.DirExists(t, clones+"/"+strings.TrimSpace(result.Output)+"/.git")
}

func testLocal(t *testing.T, r *rig) {
	j := r.job(job.KindWork, "touch a")
	j.Local = true
	result, err := r.run(j, job.Hooks{})
	require.NoError(t, err)
	assert.NotEqual(t, r.base, result.Commit)
	assert.Empty(t, r.repo.Git("for-each-ref", "refs/muster"))
}

func testAttach(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{Slots: 2})
	g := newGate(t)
	j := r.gatedJob(g)
	first := r.launch(t.Context(), j, job.Hooks{})
	conn := receive(t, g.starts, "the command")

	r.reconnect()
	var log text
	second := r.launch(t.Context(), j, job.Hooks{Log: &log})
	log.await(t, "before\n") // while it runs
	require.NoError(t, conn.Close())
	a, b := receive(t, first, "the job"), receive(t, second, "the attached job")
	require.NoError(t, a.err)
	assert.Equal(t, a, b)
	assert.Equal(t, "before\nafter\n", log.String())

	j.Commit = a.Commit
	late, err := r.run(j, job.Hooks{})
	require.NoError(t, err)
	assert.Equal(t, a.Result, late, "it says which commit it ran on")
	assert.Empty(t, g.starts)

	j.Command = "true"
	_, err = r.run(j, job.Hooks{})
	require.ErrorContains(t, err, "belongs to another job")
}

func testCancel(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{})
	g := newGate(t)
	j := r.gatedJob(g)
	ctx, cancel := context.WithCancel(t.Context())
	var log text
	done := r.launch(ctx, j, job.Hooks{Log: &log})
	conn := receive(t, g.starts, "the command")
	cancel()
	require.ErrorIs(t, receive(t, done, "the job").err, context.Canceled)
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "the process is gone")
	assert.Equal(t, "before\n", log.String())

	_, err = r.run(j, job.Hooks{})
	require.ErrorContains(t, err, "cancelled")
	require.NotErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, job.ErrEarlier)
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	assert.Empty(t, g.starts)
}

func testCancelKeepsChange(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{})
	g := newGate(t)
	j := r.gatedJob(g)
	j.Command = "echo half >begun; " + j.Command
	ctx, cancel := context.WithCancel(t.Context())
	done := r.launch(ctx, j, job.Hooks{})
	receive(t, g.starts, "the command")
	cancel()
	stopped := receive(t, done, "the job")
	require.ErrorIs(t, stopped.err, context.Canceled)
	require.NotEmpty(t, stopped.Tree)
	begun, err := r.ws.ReadFile(t.Context(), stopped.Commit, "begun")
	require.NoError(t, err)
	assert.Equal(t, "half\n", string(begun))
}

func testNoWorker(t *testing.T, r *rig) {
	g := newGate(t)
	unwanted := r.gatedJob(g)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := r.launch(ctx, unwanted, job.Hooks{})
	kept := r.launch(t.Context(), r.job(job.KindProof, "true"), job.Hooks{})
	r.waiting.await(t, "No worker is listening")
	require.Eventually(t, func() bool {
		_, err := r.client.SDK().DescribeWorkflow(t.Context(), unwanted.ID, "")
		return err == nil
	}, patience, 20*time.Millisecond)
	cancel()
	require.ErrorIs(t, receive(t, cancelled, "the job").err, context.Canceled)

	r.worker(temporal.WorkerConfig{})
	require.NoError(t, receive(t, kept, "the job").err)
	assert.Equal(t, 1, strings.Count(r.waiting.String(), "\n"))
	assert.Empty(t, g.starts)
}

func testDrain(t *testing.T, r *rig) {
	var log text
	r.cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	drain := r.worker(temporal.WorkerConfig{Slots: 1})
	g := newGate(t)
	done := r.launch(t.Context(), r.gatedJob(g), job.Hooks{})
	conn := receive(t, g.starts, "the command")
	go drain()
	log.await(t, "draining")
	require.NoError(t, conn.Close())
	e := receive(t, done, "the job")
	require.NoError(t, e.err)
	assert.True(t, r.repo.Has(e.Commit+":done"))
}

func testFlood(t *testing.T, r *rig) {
	r.worker(temporal.WorkerConfig{})
	var log text
	_, err := r.run(r.job(job.KindProof, "echo first; head -c 3000000 /dev/urandom; yes | head -c 9000000; echo last"), job.Hooks{Log: &log})
	require.NoError(t, err)
	got := log.String()
	assert.True(t, strings.HasPrefix(got, "first\n") && strings.HasSuffix(got, "y\nlast\n"))
	assert.True(t, strings.Contains(got, " bytes left out]"))
	assert.InDelta(t, 8<<20+256<<10, len(got), 100)
}

func bash(command string) modeltest.Reply {
	return modeltest.Call("bash", map[string]string{"command": command})
}

// perReply is what a reply of the scripted model costs.
func perReply(m tier.Model) tier.USD { return m.Cost(tier.Usage{Input: 100, Output: 20}) }

func withModels(env ...string) temporal.WorkerConfig {
	return temporal.WorkerConfig{Env: env, Providers: providers.New(model.EnvKeys(env))}
}

func testAgent(t *testing.T, r *rig) {
	const key, token = "model-key-canary", "deploy-token-canary"
	models := modeltest.Start(t, modeltest.Turns(bash("echo token=$TOKEN; touch a"), modeltest.Say("Done.")))
	m := models.Model("m", tier.T1)
	m.KeyEnv = "MODEL_KEY"
	r.worker(withModels("MODEL_KEY="+key, "TOKEN="+token))
	j := r.agentJob(m)
	j.Access.Env = []string{"TOKEN"}
	var meter till
	var log, actions text
	result, err := r.run(j, job.Hooks{Meter: &meter, Log: &log, Progress: func(s string) { fmt.Fprintln(&actions, s) }})
	require.NoError(t, err)
	assert.Equal(t, "Done.", result.Answer)
	assert.Equal(t, key, models.Requests()[0].Key)
	assert.Equal(t, perReply(m).Times(2).String(), meter.paid.String())
	assert.Zero(t, meter.open)
	assert.Contains(t, log.String(), "token=")
	assert.NotEmpty(t, actions.String())

	history := r.history(j.ID) + log.String()
	assert.Contains(t, history, `"key_env":"MODEL_KEY"`, "the scan sees into payloads")
	assert.NotContains(t, history, key)
	assert.NotContains(t, history, token)

	r.reconnect()
	var again till
	_, err = r.run(j, job.Hooks{Meter: &again})
	require.NoError(t, err)
	assert.Zero(t, again.paid.Float(), "it was paid for")
}

func testErrors(t *testing.T, r *rig) {
	const key = "model-key-canary"
	r.worker(withModels("MODEL_KEY=" + key))

	denied := modeltest.Start(t, modeltest.Turns(modeltest.Fail(401, "bad key "+key))).Model("m", tier.T1)
	denied.KeyEnv = "MODEL_KEY"
	j := r.agentJob(denied)
	meter := &till{}
	_, err := r.run(j, job.Hooks{Meter: meter})
	require.ErrorIs(t, err, model.ErrUnavailable)
	require.NotErrorIs(t, err, model.ErrBudget)
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	assert.Zero(t, meter.paid.Float())
	assert.NotContains(t, r.history(j.ID), key)

	limited := modeltest.Start(t, modeltest.Turns(modeltest.Reply{Status: 429, RetryAfter: 5 * time.Hour})).Model("m", tier.T1)
	_, err = r.run(r.agentJob(limited), job.Hooks{Meter: meter})
	assert.Equal(t, fault.UsageLimit, fault.CauseOf(err))
	assert.WithinDuration(t, time.Now().Add(5*time.Hour), fault.ResumeAt(err), time.Hour)

	costly := bash("touch a")
	costly.NoUsage = true // so it is charged its worst case
	meter = &till{}
	j = r.agentJob(modeltest.Start(t, func(modeltest.Request) modeltest.Reply {
		meter.mu.Lock()
		defer meter.mu.Unlock()
		meter.limit = tier.Dollars(0)
		return costly
	}).Model("m", tier.T1))
	result, err := r.run(j, job.Hooks{Meter: meter})
	require.ErrorIs(t, err, model.ErrBudget)
	assert.Equal(t, fault.Policy, fault.OriginOf(err))
	assert.True(t, r.repo.Has(result.Commit+":a"), "the work so far is kept")
	assert.Positive(t, meter.paid.Float())

	j = r.job(job.KindProof, "true")
	j.Access.Env = []string{"NOT_ON_THE_WORKER"}
	_, err = r.run(j, job.Hooks{})
	require.ErrorContains(t, err, "NOT_ON_THE_WORKER")
	require.ErrorContains(t, err, "on worker")
}

func noise(n int) string {
	b := make([]byte, n*3/4)
	rand.Read(b)
	return base64.StdEncoding.EncodeToString(b)
}

func testLargePrompt(t *testing.T, r *rig) {
	cfg := temporal.WorkerConfig{Agents: func(string) (agent.Agent, error) { return agent.Exec("wc -c >size", agent.Grant{}), nil }}
	r.worker(cfg)
	j := r.agentJob(tier.Model{})
	j.Agent.Prompt = noise(1<<20) + strings.Repeat("<>", 1<<18) // 4 MiB as JSON
	result, err := r.run(j, job.Hooks{})
	require.NoError(t, err)
	assert.Equal(t, "1572864", strings.TrimSpace(r.repo.Read(result.Commit, "size")))

	j = r.agentJob(tier.Model{})
	j.Agent.Prompt = noise(3 << 20)
	result, err = r.run(j, job.Hooks{Agent: agent.Exec("touch here", agent.Grant{})})
	require.NoError(t, err)
	_, err = r.ws.ReadFile(t.Context(), result.Commit, "here")
	require.NoError(t, err, "what cannot be sent runs on the coordinator")
}

func testFaultyWorker(t *testing.T, r *rig) {
	tree := r.repo.Git("rev-parse", r.base+"^{tree}")
	commit := func(parent string) string {
		id, err := objects.Of(r.ws).Commit(t.Context(), ids.Tree(tree), ids.Commit(parent), "by a worker")
		require.NoError(t, err)
		return string(id)
	}
	child := commit(r.base)
	snapshots := map[string]string{
		"child": child, "grandchild": commit(child), "unrelated": commit(""),
		"none": "", "not pushed": strings.Repeat("1", 40), "not an id": "--all",
	}
	w := r.client.FaultyWorker(func(j job.Job) job.Result { return job.Result{From: "x", Commit: snapshots[j.Command], Tree: "x"} })
	require.NoError(t, w.Start())
	defer w.Stop()
	for name := range snapshots {
		result, err := r.run(r.job(job.KindWork, name), job.Hooks{})
		if name == "child" {
			require.NoError(t, err)
			assert.Equal(t, job.Result{From: r.base, Commit: child, Tree: tree}, result)
		} else {
			assert.Equal(t, fault.Infra, fault.OriginOf(err), name)
			assert.Zero(t, result, name)
		}
	}
}

func testSettings(t *testing.T, r *rig) {
	for _, cfg := range []temporal.Config{{}, {Address: "127.0.0.1"}, {Address: "http://127.0.0.1:1"}, {Address: r.cfg.Address, Namespace: "absent"}} {
		_, err := temporal.Dial(t.Context(), cfg)
		require.ErrorIs(t, err, temporal.ErrConfig, cfg)
	}
	require.ErrorIs(t, r.client.Work(t.Context(), temporal.WorkerConfig{}), temporal.ErrConfig)
	require.ErrorIs(t, r.client.Work(t.Context(), temporal.WorkerConfig{StateDir: t.TempDir(), Env: r.env, Slots: -1}), temporal.ErrConfig)
}

func TestServerGoesAway(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	r := newRig(t, s)
	r.cfg.Patience = time.Second
	r.reconnect()
	r.worker(temporal.WorkerConfig{})
	g := newGate(t)
	j := r.gatedJob(g)
	done := r.launch(t.Context(), j, job.Hooks{})
	conn := receive(t, g.starts, "the command")

	s.kill()
	err := receive(t, done, "the job").err
	require.ErrorContains(t, err, "has not answered")
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	_, err = r.run(r.job(job.KindProof, "true"), job.Hooks{})
	require.ErrorContains(t, err, "has not answered")
	_, err = temporal.Dial(t.Context(), r.cfg)
	require.ErrorContains(t, err, s.address())
	assert.Equal(t, fault.Infra, fault.OriginOf(err))

	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "a worker that is cut off stops its job")

	s.restart(t)
	r.cfg.Patience = 0
	r.reconnect()
	_, err = r.run(j, job.Hooks{})
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	_, err = r.run(r.job(job.KindProof, "true"), job.Hooks{})
	require.NoError(t, err, "the same worker goes on")
	assert.Empty(t, g.starts)
}
