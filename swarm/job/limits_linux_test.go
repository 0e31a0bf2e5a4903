package job_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
)

func TestAFailureNamesTheLimitThatWasPassed(t *testing.T) {
	t.Parallel()
	const (
		hungry = `dd if=/dev/zero bs=200M count=1 | sleep 20`
		want   = "killed at its limit of 64 MiB of memory; if it needs more, raise MUSTER_JOB_MEMORY"
	)
	f := newFixture(t, nil, env("MUSTER_JOB_MEMORY=64M", "MUSTER_JOB_PROCESSES=32"))

	res := f.run(proof(hungry + " || true"))
	assert.Equal(t, want, res.Failure)
	assert.Equal(t, fault.Code, res.Origin)

	res = f.run(job.Job{Command: "true", Setup: job.Setup{Commands: []string{`for i in {1..100}; do sleep 20 & done; wait`}}})
	assert.Contains(t, res.Failure, "32 processes and threads; if it needs more, raise MUSTER_JOB_PROCESSES")
	assert.True(t, res.SetupFailed)

	res, err := f.try(job.Job{}, agent.Exec("echo b >a.txt; "+hungry, agent.Grant{}))
	require.NoError(t, err)
	assert.Contains(t, res.Failure, want)
	assert.Equal(t, fault.Model, res.Origin)
	assert.Equal(t, []string{"a.txt"}, f.changed(res))
}
