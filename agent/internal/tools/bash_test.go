package tools_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/agent/internal/tools"
	"github.com/muster/muster/internal/proof"
)

func TestRunProofsJudgesAsTheRunDoes(t *testing.T) {
	b := open(t, files{"test.sh": "echo 'no tests ran in 0.01s'\n"}, func(c *tools.Config) {
		c.Proofs = []string{"false | tail", "bash test.sh", "yes | head -1"}
	})
	report := b.fails("run_proofs", `{}`)
	assert.Contains(t, report, "FAILED with exit status 1: false | tail\n[`false` failed on line 1")
	assert.Contains(t, report, "FAILED: bash test.sh\n[no test ran (pytest)]")
	assert.Contains(t, report, "passed: yes | head -1\ny\n")
	b.ok("bash", `{"command": "false | tail"}`)
}

func TestRunProofsIsTheCheckIfThereIsOne(t *testing.T) {
	passes := false
	b := open(t, nil, func(c *tools.Config) {
		c.Proofs = []string{"touch ran"}
		c.Check = func(context.Context) (bool, string, error) { return passes, "the verdict", nil }
	})
	assert.Equal(t, "the verdict", b.fails("run_proofs", `{}`))
	passes = true
	assert.Equal(t, "the verdict", b.ok("run_proofs", `{}`))
	assert.NoFileExists(t, b.Dir+"/ran")
}

func TestACommandsTimeLimitLeavesOutChecks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		b := open(t, nil, func(c *tools.Config) {
			c.Waited = func() time.Duration { return min(time.Since(began), time.Hour) }
			c.Start = func(ctx context.Context, _ proof.Process) (int, error) {
				<-ctx.Done()
				return 0, ctx.Err()
			}
		})
		assert.Contains(t, b.fails("bash", `{"command": "$MUSTER_CHECK; sleep inf"}`), "stopped after 1m0s")
		assert.Equal(t, time.Hour+time.Minute, time.Since(began))
	})
}
