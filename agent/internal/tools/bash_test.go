package tools_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/agent/internal/tools"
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
