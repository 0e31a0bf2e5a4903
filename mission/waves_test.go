package mission_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// proofLog notes the proofs that a run starts. The first ones wait until a whole
// wave of them has started, so a run that does them one after another never ends.
type proofLog struct {
	local job.Runner
	// waves has the sizes of the waves that are still to come.
	waves []int

	mu      sync.Mutex
	waiting []chan struct{}
	jobs    []job.Job
}

func (r *rig) logProofs(waves ...int) *proofLog {
	l := &proofLog{waves: waves}
	r.cfg.Parallel = 8
	r.cfg.Runner = func(_ *workspace.Workspace, local job.Runner) (job.Runner, error) {
		l.local = local
		return l, nil
	}
	return l
}

func (l *proofLog) Run(ctx context.Context, j job.Job, hooks job.Hooks) (job.Result, error) {
	if j.Kind == job.KindProof {
		select {
		case <-l.join(j):
		case <-ctx.Done():
		}
	}
	return l.local.Run(ctx, j, hooks)
}

// join returns a channel that is closed when the job's wave is whole.
func (l *proofLog) join(j job.Job) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = append(l.jobs, j)
	start := make(chan struct{})
	l.waiting = append(l.waiting, start)
	if len(l.waves) > 0 {
		if len(l.waiting) < l.waves[0] {
			return start
		}
		l.waves = l.waves[1:]
	}
	for _, c := range l.waiting {
		close(c)
	}
	l.waiting = nil
	return start
}

func (l *proofLog) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.jobs)
}

var withAndWithoutSetup = map[string][]string{"no setup": nil, "setup": {"true"}}

func TestOneUnitWaitsForItsTestsTwice(t *testing.T) {
	const addsATest = "echo 1 > code.py; mkdir tests; echo 'grep 1 code.py' > tests/new_test.sh"
	for name, c := range map[string]struct {
		unit  mission.Unit
		waves []int
	}{
		// The guard and the proof, on the base. Then both on the change and with the old tests, and the proof with the new one alone.
		"an agent that adds a test": {asks("u", addsATest, "bash tests/new_test.sh"), []int{2, 5}},
		"an agent that adds none":   {asks("u", "echo 1 > code.py", "grep 1 code.py"), []int{2, 2}},
		"a command":                 {writes("u"), []int{1, 2}},
	} {
		for with, setup := range withAndWithoutSetup {
			t.Run(name+", "+with, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, map[string]string{"code.py": "0\n"})
				r.shellAgent()
				log := r.logProofs(c.waves...)
				r.deliver(mission.Options{Setup: setup, Guards: []string{"test -e code.py"}, Units: []mission.Unit{c.unit}})
				assert.Equal(t, c.waves[0]+c.waves[1], log.count())
			})
		}
	}
}

func TestIndependentUnitsAreProvedOnTheirChangesAndAtTheEnd(t *testing.T) {
	r := newRig(t, nil)
	log := r.logProofs()
	r.cfg.Parallel = 2
	var units []mission.Unit
	for i := range 8 {
		unit := writes(fmt.Sprint("u", i))
		unit.Proofs = []string{"ls *.txt"}
		units = append(units, unit)
	}
	r.deliver(mission.Options{Units: units})
	assert.LessOrEqual(t, log.count(), len(units)+1)
}

// The first two proofs end only once the last two workers have run.
func TestAProofTakesNoWorkersPlace(t *testing.T) {
	r := newRig(t, nil)
	r.cfg.Parallel = 2
	dir := r.outside()
	var units []mission.Unit
	for i := range 4 {
		unit := writes(fmt.Sprint("u", i))
		unit.Command += "; touch " + dir + "/" + unit.ID
		unit.Proofs = []string{"until test -e " + dir + "/u2 -a -e " + dir + "/u3; do sleep 0.01; done"}
		unit.Timeout = time.Minute
		units = append(units, unit)
	}
	report := r.deliver(mission.Options{Units: units})
	assert.Len(t, report.Passed, len(units))
}

func TestNothingIsProvedAgainAfterAPassingCheck(t *testing.T) {
	for with, setup := range withAndWithoutSetup {
		t.Run(with, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, map[string]string{"code.py": "0\n"})
			log := r.logProofs()
			var atCheck int
			r.shellAgent().after = func(context.Context, agent.Task) error {
				atCheck = log.count()
				return nil
			}
			work := `echo 1 > code.py; mkdir tests; echo 'grep 1 code.py' > tests/new_test.sh; "$MUSTER_CHECK"`
			r.deliver(mission.Options{Setup: setup, Guards: []string{"test -e code.py"}, Units: []mission.Unit{asks("u", work, "bash tests/new_test.sh")}})
			assert.Equal(t, 7, atCheck)
			assert.Equal(t, atCheck, log.count())
		})
	}
}
