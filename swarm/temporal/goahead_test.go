package temporal_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
	"github.com/muster/muster/workspace"
)

// abandon queues a job for a coordinator of some version that is no more.
func (r *rig) abandon(version int, j job.Job) {
	j.Repo = r.ws.URL()
	require.NoError(r.t, r.ws.Share(r.t.Context(), j.Run, j.Commit))
	require.NoError(r.t, r.client.AbandonAs(r.t.Context(), version, j))
}

// impatientWorker starts one that hardly waits for a coordinator, and returns its log.
func (r *rig) impatientWorker() (log *text, drain func()) {
	log = &text{}
	cfg := r.cfg
	r.cfg.Patience = 100 * time.Millisecond
	r.cfg.Log = slog.New(slog.NewTextHandler(log, nil))
	drain = r.worker(temporal.WorkerConfig{})
	r.cfg = cfg
	return log, drain
}

func (r *rig) effect(g *gate) job.Job {
	j := r.gatedJob(g)
	j.Effect = true
	return j
}

// runOnce runs a gated job, and checks that its command starts once, however often it is asked for.
func (r *rig) runOnce(g *gate, j job.Job) job.Result {
	done := r.launch(r.t.Context(), j, job.Hooks{})
	require.NoError(r.t, receive(r.t, g.starts, "the command").Close())
	first := receive(r.t, done, "the job")
	require.NoError(r.t, first.err)
	require.Empty(r.t, first.Failure)

	r.reconnect()
	again, err := r.run(j, job.Hooks{})
	require.NoError(r.t, err)
	assert.Equal(r.t, first.Result, again)
	assert.Empty(r.t, g.starts)
	return again
}

func testAbandonedEffect(t *testing.T, r *rig) {
	g := newGate(t)
	j := r.effect(g)
	r.abandon(2, j)
	log, drain := r.impatientWorker()
	log.await(t, "it was not started: no coordinator gave the go-ahead")
	r.history(j.ID) // returns when the workflow has ended
	drain()
	assert.Empty(t, g.starts)

	r.worker(temporal.WorkerConfig{})
	r.runOnce(g, j)
}

func testAttachedEffect(t *testing.T, r *rig) {
	g := newGate(t)
	j := r.effect(g)
	r.abandon(2, j)
	r.worker(temporal.WorkerConfig{})
	require.NoError(t, r.client.AwaitReady(t.Context(), j.ID))
	assert.Empty(t, g.starts)
	r.runOnce(g, j)
	assert.Contains(t, r.history(j.ID), "after")
}

func testEffectOnAnotherCommit(t *testing.T, r *rig) {
	g := newGate(t)
	j := r.effect(g)
	r.abandon(2, j)
	later, err := r.local.Run(t.Context(), r.job(job.KindWork, "touch later"), job.Hooks{})
	require.NoError(t, err)
	r.worker(temporal.WorkerConfig{})
	j.Commit = later.Commit
	assert.Equal(t, later.Commit, r.runOnce(g, j).From)
}

func testCoordinatorDiesInSetup(t *testing.T, r *rig) {
	setup := newGate(t)
	g := newGate(t)
	j := r.effect(g)
	j.Setup.Commands = []string{setup.command}
	r.cfg.Patience = 2 * time.Second
	r.worker(temporal.WorkerConfig{})
	coordinator := r.client
	done := r.launch(t.Context(), j, job.Hooks{})
	inSetup := receive(t, setup.starts, "the setup")
	r.reconnect()
	coordinator.Close()
	require.Error(t, receive(t, done, "the coordinator's end").err)
	require.NoError(t, inSetup.Close())
	r.requireNeverStarts(g, j.ID)
}

// requireNeverStarts waits for the end of a gated job, which its worker must have turned away.
func (r *rig) requireNeverStarts(g *gate, id string) {
	history := make(chan string, 1)
	go func() { history <- r.history(id) }()
	select {
	case conn := <-g.starts:
		assert.Fail(r.t, "the command started")
		require.NoError(r.t, conn.Close())
		<-history
	case all := <-history:
		assert.Contains(r.t, all, "it was not started")
	}
}

// Version 1 did not say which jobs are effects, so no worker may start one of its jobs.
func testQueuedOldJob(t *testing.T, r *rig) {
	g := newGate(t)
	r.worker(temporal.WorkerConfig{})
	j := r.gatedJob(g)
	r.abandon(1, j)
	assert.Contains(t, r.history(j.ID), "run one version of Muster on all machines")
	assert.Empty(t, g.starts)
	j.Effect = true
	r.runOnce(g, j)
}

func testEndedOldJob(t *testing.T, r *rig) {
	done, err := r.local.Run(t.Context(), r.job(job.KindWork, "touch paid"), job.Hooks{})
	require.NoError(t, err)
	work := r.job(job.KindWork, "exit 1")
	proof := r.job(job.KindProof, "exit 1")
	later := r.job(job.KindWork, "true")
	old := r.client.FaultyWorker(func(job.Job) job.Result { return job.Result{Commit: done.Commit} })
	require.NoError(t, old.Start())
	r.abandon(1, work)
	r.abandon(1, proof)
	r.abandon(3, later)
	for _, j := range []job.Job{work, proof, later} {
		r.history(j.ID)
	}
	old.Stop()
	r.worker(temporal.WorkerConfig{})

	result, err := r.run(work, job.Hooks{})
	require.NoError(t, err)
	assert.Equal(t, job.Result{From: r.base, Commit: done.Commit, Tree: done.Tree}, result, "its work is kept")
	proof.Clean = true
	result, err = r.run(proof, job.Hooks{})
	require.NoError(t, err)
	assert.Contains(t, result.Failure, "status 1", "its pass is not")
	_, err = r.run(later, job.Hooks{})
	require.ErrorContains(t, err, "a later version of Muster")
}

func testFieldsTravel(t *testing.T, r *rig) {
	r.repo.Git("tag", "-a", "-m", "First", "v1", r.base)
	r.worker(temporal.WorkerConfig{})
	j := r.job(job.KindSetup, "")
	j.Clean = true
	j.Base = workspace.Branch{Name: "topic", Commit: r.base}
	j.Constants = map[string]string{"WORD": "version"}
	j.Setup.Commands = []string{`echo "$WORD $(git describe origin/topic)" >README; touch untracked`}
	result, err := r.run(j, job.Hooks{})
	require.NoError(t, err)
	require.Empty(t, result.Failure)
	assert.True(t, result.Clean)
	assert.Equal(t, []string{"README"}, result.Rewritten)
	assert.Equal(t, []string{"README"}, r.repo.Files(result.Commit))
	readme, err := r.ws.ReadFile(t.Context(), result.Commit, "README")
	require.NoError(t, err)
	assert.Equal(t, "version v1\n", string(readme))

	j.ID += "/failing"
	j.Setup.Commands = []string{"exit 1"}
	result, err = r.run(j, job.Hooks{})
	require.NoError(t, err)
	assert.True(t, result.SetupFailed)
}
