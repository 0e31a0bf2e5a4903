package mission_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
)

// Each worker has a run of setup to itself, and the proofs and guards on a commit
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
