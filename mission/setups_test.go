package mission_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/swarm/job"
)

// A worker on another commit runs a setup that read what differs, and the proofs and guards on a commit
// share one.
func TestHowOftenSetupRuns(t *testing.T) {
	for name, c := range map[string]struct {
		ignore string
		// want names the units that the commit holds, for each run of setup.
		want []string
	}{
		"what setup makes is ignored":     {"deps\n", []string{"[]", "[]", "[a]", "[a]", "[ab]"}},
		"what setup makes is not ignored": {"other\n", []string{"[]", "[]", "[a]", "[a]", "[ab]"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, map[string]string{".gitignore": c.ignore, "units": ""})
			r.cfg.Parallel = 4
			r.shellAgent()
			log := r.outside() + "/setups"
			unit := func(id string, needs ...string) mission.Unit {
				u := asks(id, "printf "+id+" >>units", "grep "+id+" units", "grep -c "+id+" units")
				u.Needs = needs
				return u
			}
			r.deliver(mission.Options{
				// Only a setup that is slower than the proofs is worth waiting for.
				Setup:  []string{`echo "[$(cat units)]" >>` + log + "; touch deps; sleep 3"},
				Guards: []string{"test -e deps"},
				Units:  []mission.Unit{unit("a"), unit("b", "a")},
			})
			ran, err := os.ReadFile(log)
			require.NoError(t, err)
			assert.ElementsMatch(t, c.want, strings.Fields(string(ran)))
		})
	}
}

// One run is the workers', one the proofs', and one the full check's.
func TestASetupThatOnlyDownloadsRunsThreeTimes(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{".gitignore": "deps\n", "package.json": "{}"})
	if level, why := job.Probe(t.Context(), os.Environ()); level != "bwrap" {
		testenv.Missing(t, fmt.Sprint("bubblewrap: ", why))
	}
	r.cfg.Sandbox = "bwrap"
	r.cfg.Parallel = 8
	plan := mission.Options{Setup: []string{"mkdir deps; cp package.json deps; echo downloaded"}}
	for i := range 16 {
		file := fmt.Sprint("file-", i)
		plan.Units = append(plan.Units, mission.Unit{ID: file, Command: "cp deps/package.json " + file, Proofs: []string{"cmp deps/package.json " + file}})
	}
	r.deliver(plan)
	count := exec.Command("grep", "-rhx", "--include=*.log", "downloaded", r.cfg.StateDir)
	out, err := count.Output()
	require.NoError(t, err)
	assert.Len(t, strings.Fields(string(out)), 3)
}
