package mission_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// crowd counts the jobs that start while another is running. An agent that waits for its check is not running.
type crowd struct {
	local             job.Runner
	running, overlaps atomic.Int32
}

func (c *crowd) Run(ctx context.Context, j job.Job, hooks job.Hooks) (job.Result, error) {
	if c.running.Add(1) > 1 {
		c.overlaps.Add(1)
	}
	defer c.running.Add(-1)
	if check := hooks.Check; check != nil {
		hooks.Check = func(ctx context.Context, snapshot job.Result) (job.Verdict, error) {
			c.running.Add(-1)
			defer c.running.Add(1)
			return check(ctx, snapshot)
		}
	}
	return c.local.Run(ctx, j, hooks)
}

func TestAUnitsRunsTakeTurnsIfTheyCanReachEachOther(t *testing.T) {
	const addsATest = "echo 1 > code.py; mkdir tests; echo 'grep 1 code.py' > tests/new_test.sh"
	for name, c := range map[string]struct {
		sandbox string
		access  mission.Access
		work    string
	}{
		"no sandbox":              {sandbox: "none", work: addsATest},
		"no sandbox, and a check": {sandbox: "none", work: addsATest + `; "$MUSTER_CHECK"`},
		"the network":             {access: mission.Access{Network: true}, work: addsATest},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, map[string]string{"code.py": "0\n"})
			r.shellAgent()
			r.cfg.Parallel = 8
			r.cfg.Sandbox = c.sandbox
			jobs := &crowd{}
			r.cfg.Runner = func(_ *workspace.Workspace, local job.Runner) (job.Runner, error) {
				jobs.local = local
				return jobs, nil
			}
			r.deliver(mission.Options{
				Guards: []string{"test -e code.py"}, ProofAccess: c.access,
				Units: []mission.Unit{asks("u", c.work, "bash tests/new_test.sh")},
			})
			assert.Zero(t, jobs.overlaps.Load())
		})
	}
}
