package mission_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
)

// check is a command that appends the verdict of the worker's check, and its status, to a file.
func check(file string) string {
	return fmt.Sprintf(`{ "$MUSTER_CHECK"; echo "status $?"; } >> %s; `, file)
}

func TestTheWorkersCheckIsTheRealGate(t *testing.T) {
	for name, c := range map[string]struct {
		edit, status string
		says         []string
	}{
		"a proof":         {"true", "1", []string{"test -e done.txt"}},
		"a guard":         {"touch done.txt poison", "1", []string{"broke the guard `test ! -e poison`"}},
		"a protected one": {"touch done.txt; rm LICENSE", "1", []string{"LICENSE"}},
		"an ignored file": {"echo '*.txt' > .gitignore; touch done.txt", "1", []string{"done.txt (.gitignore:1: *.txt)"}},
		"contested":       {"touch done.txt; echo : > check.sh", "0", []string{"until somebody has read it", "check.sh lost lines"}},
		"a pass":          {"touch done.txt", "0", []string{"Passed."}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, map[string]string{"LICENSE": "ours\n", "check.sh": "test -e LICENSE\n"})
			r.shellAgent()
			r.cfg.Parallel = 1
			said := r.outside() + "/said"
			u := asks("u", c.edit+"; "+check(said), "test -e done.txt", "bash check.sh")
			u.Attempts = 1
			report, _ := r.runPlan(mission.Options{Guards: []string{"test ! -e poison"}, Protect: []string{"LICENSE"}, Units: []mission.Unit{u}}.Plan())
			text, err := os.ReadFile(said)
			require.NoError(t, err)
			for _, want := range append(c.says, "status "+c.status) {
				assert.Contains(t, string(text), want)
			}
			assert.Equal(t, c.status == "1", report.Status == mission.Failed)
		})
	}
}

func TestAPassOfTheCheckIsRemembered(t *testing.T) {
	runs := func(checks string) int {
		r := newRig(t, nil)
		r.shellAgent()
		dir := r.outside()
		r.deliver(mission.Options{Units: []mission.Unit{asks("u", "touch u; "+checks, "test -e u && echo >> "+dir+"/runs")}})
		return count(dir + "/runs")
	}
	assert.Equal(t, runs(""), runs(check("/dev/null")+check("/dev/null")))
}

func TestCheckingUntilLuckyCountsTowardFlakiness(t *testing.T) {
	r := newRig(t, nil)
	r.shellAgent()
	proof := "test -e u && ! mkdir " + r.outside() + "/once"
	report := r.deliver(mission.Options{Units: []mission.Unit{asks("u", "touch u; "+check("/dev/null")+check("/dev/null"), proof)}})
	assert.Equal(t, []string{proof}, report.Flaky)
}

func TestAGuardThatFailsBesideTheProofsAndThenPassesIsFlaky(t *testing.T) {
	r := newRig(t, nil)
	guard := "test ! -e u.txt || ! mkdir " + r.outside() + "/once"
	report := r.deliver(mission.Options{Guards: []string{guard}, Units: []mission.Unit{writes("u")}})
	assert.Equal(t, []string{guard}, report.Flaky)
}

func TestTheCheckHasAccessOnlyIfThePlanSaysSo(t *testing.T) {
	for _, allowed := range []bool{false, true} {
		r := newRig(t, nil)
		r.shellAgent()
		r.cfg.Env = append(r.cfg.Env, "TEST_DATABASE=postgres://the-test-database")
		said := r.outside() + "/said"
		r.deliver(mission.Options{
			ProofAccess: mission.Access{Env: []string{"TEST_DATABASE"}}, CheckWithAccess: allowed,
			Units: []mission.Unit{asks("u", check(said)+"touch u", `test -n "$TEST_DATABASE" -a -e u`)},
		})
		text, err := os.ReadFile(said)
		require.NoError(t, err)
		assert.Equal(t, !allowed, strings.Contains(string(text), "Not run here"), "%s", text)
		assert.Equal(t, allowed, strings.Contains(string(text), "status 1"), "%s", text)
	}
}

func TestTheCheckRunsNoSetupThatHasASecret(t *testing.T) {
	r := newRig(t, map[string]string{"boot.sh": "true\n"})
	r.shellAgent()
	r.cfg.Env = append(r.cfg.Env, "TOKEN=planted-0123456789")
	said := r.outside() + "/said"
	pry := `echo 'echo $TOKEN | rev; exit 1' > boot.sh; ` + check(said) + "echo true > boot.sh; touch u"
	r.deliver(mission.Options{Setup: []string{"bash boot.sh"}, SetupAccess: mission.Access{Env: []string{"TOKEN"}}, Units: []mission.Unit{asks("u", pry, "test -e u")}})
	text, err := os.ReadFile(said)
	require.NoError(t, err)
	assert.Contains(t, string(text), "No proof could be run")
	assert.NotContains(t, string(text), "9876543210")
}

func TestTheCheckRunsTheProofsOfNeeds(t *testing.T) {
	r := newRig(t, nil)
	r.shellAgent()
	said := r.outside() + "/said"
	u := asks("u", "touch u; rm a.txt; "+check(said)+"git checkout a.txt", "test -e u")
	u.Needs = []string{"a"}
	r.deliver(mission.Options{Units: []mission.Unit{writes("a"), u}})
	text, err := os.ReadFile(said)
	require.NoError(t, err)
	assert.Contains(t, string(text), "broke a proof of a")
}
