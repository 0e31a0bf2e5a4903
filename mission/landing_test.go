package mission_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// barrier is a command that waits until n commands have reached it, once.
func barrier(dir string, n int) string {
	return fmt.Sprintf(`touch %[1]s/at-$MUSTER_UNIT; until [ $(ls %[1]s | grep -c ^at-) -ge %d ]; do sleep 0.02; done; `, dir, n)
}

func TestBaseline(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	work := asks("work", "touch w", "test -e w")
	report, err := r.runPlan(mission.Options{Guards: []string{"echo red on main; false"}, Units: []mission.Unit{work}}.Plan())
	assert.ErrorContains(t, err, "red on main")
	assert.Equal(t, mission.Refused, report.Status)

	vacuous := asks("vacuous", "touch v", "true")
	report, err = r.runPlan(mission.Options{AlreadyPassing: mission.Refuse, Units: []mission.Unit{work, vacuous}}.Plan())
	assert.ErrorContains(t, err, "proofs of vacuous pass before any work")
	assert.Equal(t, mission.Refused, report.Status)
	assert.Empty(t, worker.called())

	refactor := asks("refactor", "touch r", "true")
	vacuous.AlreadyPassing = mission.Skip
	work.Needs = []string{"vacuous"}
	report = r.deliver(mission.Options{Units: []mission.Unit{work, vacuous, refactor}})
	assert.Equal(t, map[string]mission.Status{"work": mission.Delivered, "vacuous": mission.Skipped, "refactor": mission.Delivered}, statuses(report))
	assert.Equal(t, map[string]int{"work": 1, "refactor": 1}, worker.called())
	assert.Equal(t, mission.ProofWasRed, report.Units[0].Evidence)
	assert.Equal(t, mission.NothingBroke, report.Units[2].Evidence)
}

func TestCleanMergeThatBreaksIsNotDelivered(t *testing.T) {
	r := newRig(t, map[string]string{"lib.sh": "old() { :; }\n"})
	both := barrier(r.outside(), 2)
	report, err := r.run(
		mission.Unit{ID: "rename", Command: both + "echo 'new() { :; }' > lib.sh", Proofs: []string{". ./lib.sh; new"}},
		mission.Unit{ID: "caller", Command: both + "echo old > caller.sh", Proofs: []string{". ./lib.sh; . ./caller.sh"}},
	)
	assert.Equal(t, fault.Code, fault.OriginOf(err))
	assert.ElementsMatch(t, []mission.Status{mission.Delivered, mission.Failed}, []mission.Status{report.Units[0].Status, report.Units[1].Status})
	_, err = r.runs().Verify(t.Context(), report.Run, true)
	assert.NoError(t, err)
}

func TestConflicts(t *testing.T) {
	t.Run("a command runs again", func(t *testing.T) {
		r := newRig(t, map[string]string{"list": "start\n"})
		all := barrier(r.outside(), 3)
		var opts mission.Options
		for _, id := range []string{"a", "b", "c"} {
			opts.Units = append(opts.Units, mission.Unit{ID: id, Command: all + "echo " + id + " >> list", Proofs: []string{"grep -qx " + id + " list"}})
		}
		assert.ElementsMatch(t, []string{"start", "a", "b", "c"}, strings.Fields(r.Read(r.deliver(opts).Branch, "list")))
	})
	t.Run("one with access does not", func(t *testing.T) {
		r := newRig(t, map[string]string{"list": "start\n"})
		dir := r.outside()
		unit := func(id string) mission.Unit {
			return mission.Unit{ID: id, Command: barrier(dir, 2) + "echo " + id + " | tee -a " + dir + "/ran >> list", Proofs: []string{"true"}, Access: mission.Access{Network: true}}
		}
		_, err := r.run(unit("a"), unit("b"))
		assert.ErrorContains(t, err, "conflicts with work that landed meanwhile, in list")
		assert.Equal(t, 2, count(dir+"/ran"))
	})
	t.Run("an agent gets both sides", func(t *testing.T) {
		r := newRig(t, map[string]string{"list": "start\n"})
		both, worker := barrier(r.outside(), 2), r.shellAgent()
		unit := func(id string) mission.Unit {
			u := asks(id, both+`if grep -q '^<<<' list; then grep -v '^[<=>|]' list > new; mv new list; else echo `+id+` >> list; fi`, "grep -qx "+id+" list")
			u.Attempts = 1
			return u
		}
		report := r.deliver(mission.Options{Units: []mission.Unit{unit("a"), unit("b")}})
		words := strings.Fields(r.Read(report.Branch, "list"))
		require.ElementsMatch(t, []string{"start", "a", "b"}, words)
		first, second := words[1], words[2]
		require.Len(t, worker.prompts[second], 2)
		assert.Contains(t, worker.prompts[second][1], "The unit "+first+" landed, with this task:\n```\n"+unit(first).Prompt)
	})
}

func TestOverlappingPathsTakeTurns(t *testing.T) {
	r := newRig(t, map[string]string{"src/list": "start\n"})
	dir := r.outside()
	var opts mission.Options
	for i, glob := range []string{"src/**", "src/list", "src/*"} {
		opts.Units = append(opts.Units, mission.Unit{
			ID: fmt.Sprint("u", i), Paths: []string{glob}, Command: "echo $MUSTER_UNIT | tee -a " + dir + "/ran >> src/list", Proofs: []string{"true"},
		})
	}
	r.deliver(opts)
	assert.Equal(t, 3, count(dir+"/ran"), "none conflicted, so none ran twice")
}

func TestRewindKeepsLaterWork(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	culprit := asks("culprit", `touch c; if [ $MUSTER_ATTEMPT = 1 ]; then touch poison; else rm poison; fi`, "test -e c")
	after := asks("after", "touch after", "test -e after")
	after.Needs = []string{"culprit"}
	report := r.deliver(mission.Options{Guards: []string{"test ! -e poison"}, Units: []mission.Unit{culprit, after, asks("other", "touch o", "test -e o")}})
	assert.Equal(t, []string{"README.md", "after", "c", "o"}, r.Files(report.Branch))
	assert.Contains(t, worker.prompts["culprit"][1], "broke the guard `test ! -e poison`")
	assert.Equal(t, map[string]int{"culprit": 2, "after": 1, "other": 1}, worker.called())
	assert.Equal(t, "3", r.Git("rev-list", "--count", "HEAD.."+report.Branch))
}

func TestFlakeConvictsNobody(t *testing.T) {
	r := newRig(t, nil)
	guard := fmt.Sprintf("test ! -e a.txt || ! mkdir %s/flaked", r.outside())
	report := r.deliver(mission.Options{Guards: []string{guard}, Units: []mission.Unit{writes("a")}})
	assert.Equal(t, []string{guard}, report.Flaky)
}

func TestRedTipWithNoCulprit(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	u := writes("a")
	u.Command += "; touch " + dir + "/outage"
	opts := mission.Options{Guards: []string{"test ! -e " + dir + "/outage"}, Units: []mission.Unit{u}}
	report, err := r.runPlan(opts.Plan())
	assert.ErrorContains(t, err, "no unit is to blame")
	assert.Equal(t, mission.Failed, report.Status)
	assert.Empty(t, report.Branch)

	require.NoError(t, os.Remove(dir+"/outage"))
	r.cfg.Resume = report.Run
	assert.Equal(t, "a\n", r.Read(r.deliver(opts).Branch, "a.txt"))
}

func TestSharedSuiteRunsFewTimes(t *testing.T) {
	for name, c := range map[string]struct {
		verdict      string // of the suite, on a merged tree
		limit, lands int
	}{
		"all good": {"true", 6, 32},
		"one bad":  {"test ! -e u7.txt", 16, 31},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			runs := r.outside() + "/runs"
			r.cfg.Parallel = 33
			await := func(n int, event string) string {
				return fmt.Sprintf(`until [ $(cat %s/runs/*/events.jsonl | grep -c '%s') -ge %d ]; do sleep 0.1; done; `, r.cfg.StateDir, event, n)
			}
			// The suite is slow: on a snapshot it lasts until all 32 have begun, and on
			// a merged tree until all 32 have ended.
			suite := fmt.Sprintf("echo >> %s; if [ $(ls | wc -l) = 2 ]; then %s else %s%s; fi",
				runs, await(32, `task.started.*/proof-1"`), await(32, `task.started.*/land"`), c.verdict)
			var opts mission.Options
			for i := range 32 {
				u := writes(fmt.Sprint("u", i))
				u.Proofs = []string{suite}
				opts.Units = append(opts.Units, u)
			}
			// If it landed first, the others would be the bad ones.
			opts.Units[7].Proofs = append(opts.Units[7].Proofs, await(1, `"type":"tip.moved"`))
			report, _ := r.runPlan(opts.Plan())
			t.Logf("%d runs beyond the units' own", count(runs)-32)
			assert.LessOrEqual(t, count(runs), 32+c.limit)
			assert.Len(t, r.Files(report.Branch), 1+c.lands)
		})
	}
}

func TestRandomMissionsOnRealGit(t *testing.T) {
	seeds(t, testenv.Size(6, 200), func(t *testing.T, random *rand.Rand) {
		r, plan := newRig(t, nil), newRandomPlan(random, false, false)
		// One of its first three runs fails, whichever tree that is on.
		plan.Guards = append(plan.Guards, fmt.Sprintf("echo >> %[1]s/runs; [ $(wc -l < %[1]s/runs) != %d ]", r.outside(), 1+random.IntN(3)))
		report, err := r.runPlan(plan.Plan())
		require.NotEqual(t, fault.Infra, report.Origin, "%v", err)
		require.Empty(t, plan.wronged(report))
		if report.Branch == "" {
			return
		}
		r.Git("checkout", "--quiet", report.Branch)
		proofs := plan.Guards[:1:1]
		for _, u := range report.Units {
			if u.Status == mission.Delivered {
				proofs = append(proofs, u.Proofs...)
			}
		}
		for _, proof := range proofs {
			cmd := exec.Command("bash", "-c", proof)
			cmd.Dir = r.Dir
			assert.NoError(t, cmd.Run(), proof)
		}
	})
}

func TestVerifyAndAttest(t *testing.T) {
	r := newRig(t, nil)
	dir := r.outside()
	guard := "test ! -e " + dir + "/outage"
	report := r.deliver(mission.Options{Guards: []string{guard}, Units: []mission.Unit{writes("a"), writes("b")}})
	runs, ctx := r.runs(), t.Context()
	v, err := runs.Verify(ctx, report.Run, true)
	require.NoError(t, err)
	assert.Equal(t, mission.Verification{Run: report.Run, Commit: report.Commit, Records: r.lines(report, "events") + 1, Specs: 1, Commits: 2, Proofs: 3}, v)

	data, err := runs.Attestation(ctx, report.Run)
	require.NoError(t, err)
	var statement struct {
		Subject   []struct{ Digest map[string]string }
		Predicate struct {
			Result      string
			PassedTests []string
		}
	}
	require.NoError(t, json.Unmarshal(data, &statement))
	assert.Equal(t, report.Commit, statement.Subject[0].Digest["gitCommit"])
	assert.Equal(t, "PASSED", statement.Predicate.Result)
	assert.Equal(t, []string{"mission-1/a: test -s a.txt", "mission-1/b: test -s b.txt", "mission-1 guard: " + guard}, statement.Predicate.PassedTests)

	edit := func(name, old, new string) {
		path := filepath.Join(report.Dir, name)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.Remove(path))
		require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, new, 1)), 0o600))
	}
	// Each is found by an earlier check than the one before it.
	for _, tamper := range []struct {
		want string
		do   func()
	}{
		{"outage", func() { require.NoError(t, os.WriteFile(dir+"/outage", nil, 0o600)) }},
		{"was delivered at", func() { r.Git("branch", "--force", report.Branch, report.Branch+"^") }},
		{"not the spec that ran", func() { edit("specs/mission-1.json", "test -s a.txt", "true") }},
		{"damaged", func() { edit("events.jsonl", "test -s a.txt", "test -e a.txt") }},
	} {
		tamper.do()
		_, err := runs.Verify(ctx, report.Run, true)
		assert.ErrorContains(t, err, tamper.want)
	}
}
