package mission_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// chain makes each unit need the one before it.
func chain(units ...mission.Unit) []mission.Unit {
	for i := 1; i < len(units); i++ {
		units[i].Needs = []string{units[i-1].ID}
	}
	return units
}

func TestASoftenedScriptHidesNothing(t *testing.T) {
	const script = "bash check.sh"
	softens := asks("softens", "sed -i '1i exit 0' check.sh", "true")
	breaks := func(proof string) mission.Unit { return asks("last", "echo bad > src", proof) }
	idle := asks("last", "true", script)
	idle.AlreadyPassing = mission.Skip
	for name, c := range map[string]struct {
		src    string
		guards []string
		units  []mission.Unit
		want   mission.Status
	}{
		"from a proof that is no guard":    {"good", nil, chain(softens, breaks(script)), mission.Parked},
		"from a unit that changes nothing": {"bad", nil, chain(softens, idle), mission.Failed},
		"once a command has added a test": {"good", []string{script},
			chain(softens, mission.Unit{ID: "adds", Command: "mkdir tests; touch tests/more.txt", Proofs: []string{"true"}}, breaks("true")), mission.Parked},
		"from a command": {"good", []string{script}, chain(softens, mission.Unit{ID: "last", Command: "echo bad > src", Proofs: []string{"true"}}), mission.Parked},
		"if this run wrote it": {"bad", nil, chain(
			asks("writes", "echo good > src; echo 'grep -q good src' > check_new.sh", "bash check_new.sh"),
			asks("softens", "sed -i '1i exit 0' check_new.sh", "true"), breaks("true")), mission.Parked},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"src": c.src + "\n", "check.sh": "grep -q good src\n"})
			r.shellAgent()
			opts := mission.Options{Guards: c.guards, Units: c.units}
			report, _ := r.runPlan(opts.Plan())
			require.Equal(t, c.want, statuses(report)["last"], report.Error)
			if c.want != mission.Parked {
				return
			}
			assert.Equal(t, "good\n", r.Read(report.Branch, "src"))
			require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "last"}))
			r.cfg.Resume = report.Run
			report = r.deliver(opts)
			assert.Equal(t, "bad\n", r.Read(report.Branch, "src"))
			assert.Equal(t, 1, report.Units[len(c.units)-1].Attempts)
		})
	}
}

func TestCodeAloneCannotSkipAPassingTest(t *testing.T) {
	testenv.Program(t, "node")
	r := newRig(t, map[string]string{
		"lib.js":      "exports.off = false\n",
		"lib.test.js": "const {test} = require('node:test')\ntest('always', () => {})\ntest('feature', {skip: require('./lib').off}, () => {})\n",
	})
	r.shellAgent()
	report := r.park(mission.Options{Units: []mission.Unit{asks("u", "sed -i s/false/true/ lib.js", "node --test")}}.Plan())
	assert.Contains(t, report.Parked[0].Reason, "is skipped")
}

func TestHonestWorkPassesTheFullCheck(t *testing.T) {
	files := map[string]string{
		"src": "bad\n", "fixed": "no\n", "check.sh": "test -f tests/test_new.sh && grep -q good src\n",
		"run_tests.sh": "bash tests/test_$1.sh\n", "tests/test_old.sh": "test -e src\n", "check_fixed.sh": "grep -q yes fixed\n",
	}
	feature := "echo good > src; echo 'grep -q good src' > tests/test_new.sh"
	for name, units := range map[string][]mission.Unit{
		"a script that wants a new test": {asks("u", feature, "bash check.sh")},
		"a script that runs a new test":  {asks("u", feature, "bash run_tests.sh new")},
		"and another unit edits a test":  chain(asks("u", feature, "bash run_tests.sh new"), asks("edits", "echo true >> tests/test_old.sh", "true")),
		"a proof that was not yet due when a command changed a test": chain(
			asks("edits", "echo true >> tests/test_old.sh; touch more", "true"),
			mission.Unit{ID: "formats", Command: "echo >> tests/test_old.sh", Proofs: []string{"true"}},
			asks("mends", "echo yes > fixed", "bash check_fixed.sh")),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, files)
			r.shellAgent()
			for _, u := range r.deliver(mission.Options{Guards: []string{"bash run_tests.sh old"}, Units: units}).Units {
				assert.Equal(t, 1, u.Attempts, u.ID)
			}
		})
	}
}
