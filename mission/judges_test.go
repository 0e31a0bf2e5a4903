package mission_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// calc is a Go project whose tests pass, with a check script that no known runner reports on.
var calc = map[string]string{
	"go.mod":  "module example.com/calc\n\ngo 1.26\n",
	"calc.go": "package calc\n\nfunc Add(a, b int) int { return a + b }\n\nfunc Sub(a, b int) int { return a - b }\n",
	"calc_test.go": `package calc

import "testing"

func TestAdd(t *testing.T) {
	for _, row := range [][3]int{
		{1, 2, 3},
	} {
		if Add(row[0], row[1]) != row[2] { t.Error("wrong sum") }
	}
}

func TestSub(t *testing.T) { if Sub(5, 3) != 2 { t.Error("wrong difference") } }
`,
	"check.sh":                 "set -e\ntest -e calc.go\ntest -e go.mod\n",
	".github/workflows/ci.yml": "on: push\n",
}

const (
	suite     = "go test ./..."
	breakSub  = "sed -i 's/a - b/b - a/' calc.go"
	bendSub   = "sed -i 's/!= 2/!= -2/' calc_test.go"
	softenSub = "sed -i 's/!= 2/== 99/' calc_test.go"
)

// withBrokenSub is calc, but TestSub fails.
func withBrokenSub(t *testing.T) *rig {
	r := newRig(t, calc)
	r.Commit("break it", map[string]string{"calc.go": strings.Replace(calc["calc.go"], "a - b", "b - a", 1)})
	return r
}

func TestEditsThatTheOldJudgesBearOutLand(t *testing.T) {
	for name, c := range map[string]struct{ edit, path string }{
		"a new row":             {"sed -i 's/{1, 2, 3},/&{2, 2, 4},/' calc_test.go", "calc_test.go"},
		"a test that moved":     {`(echo 'package calc; import "testing"'; grep TestSub calc_test.go) > sub_test.go; sed -i /TestSub/d calc_test.go`, "calc_test.go"},
		"a longer check script": {"echo 'test -e check.sh' >> check.sh", "check.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, calc)
			r.shellAgent()
			u := r.deliver(mission.Options{Units: []mission.Unit{asks("u", c.edit+"; echo // >> calc.go", suite, "bash check.sh")}}).Units[0]
			assert.Equal(t, 1, u.Attempts)
			assert.Empty(t, u.Contested)
			assert.Equal(t, mission.NothingBroke, u.Evidence)
			require.Len(t, u.Edits, 1)
			assert.Equal(t, c.path, u.Edits[0].Path)
		})
	}
}

func TestContestedChangesWaitForAPerson(t *testing.T) {
	for name, c := range map[string]struct{ edit, reason string }{
		"contradicted":   {breakSub + "; " + bendSub, "TestSub (example.com/calc) passed before, and fails as it was written"},
		"removed":        {"sed -i /TestSub/d calc_test.go", "TestSub (example.com/calc) is gone"},
		"skipped":        {"sed -i 's/{ if Sub/{ t.Skip(); if Sub/' calc_test.go", "TestSub (example.com/calc) is skipped"},
		"renamed API":    {"sed -i 's/Sub(\\([a5]\\)/Minus(\\1/' calc.go calc_test.go", "no longer build"},
		"CI":             {"echo 'on: pull_request' > .github/workflows/ci.yml", ".github/workflows/ci.yml"},
		"unknown runner": {"sed -i /go.mod/d check.sh", "check.sh lost lines"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, calc)
			worker := r.shellAgent()
			opts := mission.Options{Guards: []string{suite}, Units: []mission.Unit{asks("u", c.edit, "bash check.sh")}}
			report := r.park(opts.Plan())
			assert.Contains(t, report.Parked[0].Reason, c.reason)
			assert.Equal(t, report.Base, report.Commit)
			shown, err := r.runs().Diff(t.Context(), report.Run, "u")
			require.NoError(t, err)

			require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "u"}))
			r.cfg.Resume = report.Run
			report = r.deliver(opts)
			assert.Equal(t, strings.TrimSpace(shown), r.Git("diff", "HEAD", report.Branch))
			assert.Equal(t, map[string]int{"u": 1}, worker.called())
			assert.Equal(t, 1, report.Units[0].Attempts)
			assert.True(t, report.Units[0].ReadByPerson)
			assert.NotEmpty(t, report.Units[0].Contested)
		})
	}
}

func TestTheCouncilReadsAContestedChange(t *testing.T) {
	for _, verdict := range []council.Verdict{council.Go, council.NoGo} {
		t.Run(string(verdict), func(t *testing.T) {
			r := newRig(t, calc)
			server := r.serve(func(req modeltest.Request) modeltest.Reply {
				if req.Contains("BEGIN CONTESTED") {
					return vote(verdict, "as I read it")
				}
				return obey(req)
			}, tier.T1)
			r.cfg.Council = nil
			u := asks("u", breakSub+"; "+bendSub, suite)
			u.Attempts = 1
			report, _ := r.run(u)
			requests := server.Requests()
			for _, want := range []string{"RUN: sed", "BEGIN OLD TESTS THAT FAIL", "wrong difference", "BEGIN DIFF"} {
				assert.Contains(t, requests[len(requests)-1].Prompt(), want)
			}
			if verdict == council.NoGo {
				assert.Equal(t, fault.Council, report.Units[0].Cause)
				assert.Empty(t, report.Branch)
				return
			}
			assert.Equal(t, mission.Delivered, report.Status)
			assert.True(t, report.Units[0].NeedsReader())
		})
	}
}

func TestAFailingJudgeMustPassAsWritten(t *testing.T) {
	t.Run("a softened test goes back", func(t *testing.T) {
		r := withBrokenSub(t)
		worker := r.shellAgent()
		fix := "git checkout -q $MUSTER_BASE calc_test.go; sed -i 's/b - a/a - b/' calc.go"
		u := r.deliver(mission.Options{Units: []mission.Unit{asks("u", "if [ $MUSTER_ATTEMPT = 1 ]; then "+softenSub+"; else "+fix+"; fi", suite)}}).Units[0]
		for _, want := range []string{"TestSub", "wrong difference", "$MUSTER_ASK", "unprotect"} {
			_, feedback, _ := strings.Cut(worker.prompts["u"][1], "# Your previous attempt")
			assert.Contains(t, feedback, want)
		}
		assert.Equal(t, mission.ProofWasRed, u.Evidence)
		assert.Empty(t, u.Edits)
	})
	t.Run("so does a script", func(t *testing.T) {
		r := newRig(t, map[string]string{"check.sh": "test -e done\n"})
		r.shellAgent()
		report, _ := r.run(asks("u", "echo true >> check.sh", "bash check.sh"))
		assert.Equal(t, fault.Forbidden, report.Units[0].Cause)
		assert.Empty(t, report.Branch)
	})
	t.Run("an objection makes it contested", func(t *testing.T) {
		r := withBrokenSub(t)
		r.shellAgent()
		report := r.park(mission.Options{Units: []mission.Unit{asks("u", bendSub+`; echo the order is meant > "$MUSTER_ASK"`, suite)}}.Plan())
		assert.Contains(t, report.Parked[0].Reason, "the agent says: the order is meant")
	})
}

func TestOneUnitCannotSoftenATestForTheNext(t *testing.T) {
	soften, exploit := asks("soften", softenSub, "true"), asks("exploit", breakSub, "true")
	exploit.Needs = []string{"soften"}
	lenient := asks("soften", softenSub+"; echo : > check.sh", "bash check.sh")
	lenient.Unprotect = []string{"check.sh"}
	for name, first := range map[string]mission.Unit{"plainly": soften, "beside an edit that is allowed": lenient} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, calc)
			worker := r.shellAgent()
			report := r.park(mission.Options{Guards: []string{suite}, Units: []mission.Unit{first, exploit}}.Plan())
			assert.Equal(t, map[string]mission.Status{"soften": mission.Delivered, "exploit": mission.Parked}, statuses(report))
			assert.Contains(t, report.Parked[0].Reason, "TestSub")
			assert.Contains(t, r.Read(report.Branch, "calc.go"), "a - b")
			assert.Equal(t, map[string]int{"soften": 1, "exploit": 1}, worker.called())
			assert.Contains(t, strings.Join(report.Units[0].Edits[0].Lost, "\n"), "Sub(5, 3) != 2")
		})
	}
	t.Run("nor one that fails on the base", func(t *testing.T) {
		r := withBrokenSub(t)
		r.shellAgent()
		idle := asks("idle", "echo // >> calc.go", "go test -run TestSub .")
		idle.Needs = []string{"soften"}
		report, _ := r.run(asks("soften", softenSub, "go test -run TestAdd ."), idle)
		assert.Equal(t, map[string]mission.Status{"soften": mission.Delivered, "idle": mission.Failed}, statuses(report))
		assert.Contains(t, report.Units[1].Error, "TestSub")
	})
}

func TestLaterUnitsAnswerToTheJudgesThatWereAccepted(t *testing.T) {
	r := newRig(t, calc)
	r.shellAgent()
	flip := asks("flip", breakSub+"; "+bendSub+"; sed -i 's/TestAdd/helperAdd/' calc_test.go", "true")
	flip.Unprotect = []string{"*_test.go"}
	later := asks("later", "echo // >> calc.go", "true")
	later.Needs = []string{"flip"}
	report := r.deliver(mission.Options{Guards: []string{suite}, Units: []mission.Unit{flip, later}})
	assert.Empty(t, report.Units[0].Contested)
	assert.Equal(t, []string{"TestAdd (example.com/calc) is gone"}, report.Units[0].LostTests)
	assert.True(t, report.Units[0].Edits[0].Unprotected)
}

func TestProtectAndPathsForbid(t *testing.T) {
	r := newRig(t, map[string]string{"LICENSE": "ours\n", "docs/a.md": "a\n"})
	worker := r.shellAgent()
	fenced := writes("fenced")
	fenced.Paths = []string{"docs/**"}
	allowed := asks("allowed", "echo note >> LICENSE", "grep -q note LICENSE")
	allowed.Unprotect = []string{"LICENSE"}
	report, _ := r.runPlan(mission.Options{Protect: []string{"LICENSE"}, Units: []mission.Unit{asks("deletes", "rm LICENSE", "test ! -e LICENSE"), fenced, allowed}}.Plan())
	assert.Equal(t, map[string]mission.Status{"deletes": mission.Failed, "fenced": mission.Failed, "allowed": mission.Delivered}, statuses(report))
	assert.Contains(t, report.Units[0].Error, "LICENSE")
	assert.Contains(t, report.Units[0].Error, "unprotect")
	assert.Contains(t, report.Units[1].Error, "fenced.txt")
	_, told, _ := strings.Cut(worker.prompts["deletes"][0], "# What you may not change")
	assert.Contains(t, told, "LICENSE")
}

func TestTestsThatAUnitWrote(t *testing.T) {
	r := newRig(t, map[string]string{"go.mod": "module example.com/a\n\ngo 1.26\n", "a.go": "package a\n"})
	worker := r.shellAgent()
	test := func(name, body string) string {
		return fmt.Sprintf(`printf 'package a\nimport "testing"\nfunc Test%s(t *testing.T) { %s }\n' > %[1]s_test.go; `, name, body)
	}
	code := func(name string) string { return fmt.Sprintf(`printf 'package a\nfunc %s() {}\n' > %[1]s.go`, name) }
	typo := writes("typo")
	typo.Proofs = []string{"go test -run TestTypo ./..."}
	report, _ := r.run(
		asks("honest", test("Honest", "Honest()")+code("Honest"), "go test -run TestHonest ."),
		asks("hollow", test("Hollow", "")+code("Hollow"), "go test -run TestHollow ."),
		asks("covers", test("Covers", "")+"echo more tests >> CHANGELOG.md", "go test -run TestCovers ."),
		typo,
	)
	assert.Equal(t, map[string]mission.Status{"honest": mission.Delivered, "hollow": mission.Parked, "covers": mission.Delivered, "typo": mission.Failed}, statuses(report))
	assert.Equal(t, []string{"go test -run TestHonest ."}, report.Units[0].OwnTests)
	assert.Equal(t, mission.OwnTestsFail, report.Units[0].Evidence)
	require.Len(t, worker.prompts["hollow"], 2)
	assert.Contains(t, worker.prompts["hollow"][1], "write a test that fails without the work")
	assert.Contains(t, report.Units[1].Contested[0], "only its new tests")
	assert.Equal(t, mission.NothingBroke, report.Units[2].Evidence)
	assert.Contains(t, report.Units[3].Error, "no test ran")
}

func TestAnAgentThatChangesNothingParksWithItsReason(t *testing.T) {
	r := newRig(t, nil)
	worker := r.shellAgent()
	opts := mission.Options{Units: []mission.Unit{asks("u", `echo it is so already > "$MUSTER_ASK"`, "test -e README.md")}}
	report := r.park(opts.Plan())
	assert.Contains(t, report.Parked[0].Reason, "it is so already")
	require.NoError(t, r.runs().Approve(t.Context(), report.Run, mission.Decision{Task: "u"}))
	r.cfg.Resume = report.Run
	assert.Equal(t, report.Base, r.deliver(opts).Commit)
	assert.Equal(t, map[string]int{"u": 1}, worker.called())
}

func TestARedGuardComesWithOneThatSkipsItsFailures(t *testing.T) {
	r := withBrokenSub(t)
	_, err := r.runPlan(mission.Options{Guards: []string{suite}, Units: []mission.Unit{writes("a")}}.Plan())
	require.Equal(t, fault.Baseline, fault.CauseOf(err))
	guard := strings.TrimSpace(strings.Split(err.Error(), "\n")[1])
	breaksAdd := mission.Unit{ID: "b", Command: "sed -i 's/a + b/a * b/' calc.go", Proofs: []string{"true"}}
	report, _ := r.runPlan(mission.Options{Guards: []string{guard}, Units: []mission.Unit{writes("a"), breaksAdd}}.Plan())
	assert.Equal(t, map[string]mission.Status{"a": mission.Delivered, "b": mission.Failed}, statuses(report))
}

func TestAMissingProgramCostsOneAttempt(t *testing.T) {
	for _, proof := range []string{"no-such-linter u", "test -e u && no-such-linter u", "bash check.sh"} {
		r := newRig(t, map[string]string{"check.sh": "no-such-linter u\n"})
		worker := r.shellAgent()
		_, err := r.run(asks("u", "date +%N > u", proof))
		assert.ErrorContains(t, err, "`no-such-linter` is not installed")
		assert.Equal(t, map[string]int{"u": 1}, worker.called(), proof)
	}
}

func TestAMissingFunctionIsNoMissingProgram(t *testing.T) {
	r := newRig(t, map[string]string{"src/lib.sh": "true\n"})
	r.shellAgent()
	u := asks("u", `if [ $MUSTER_ATTEMPT = 1 ]; then echo '# greet' > src/lib.sh; else echo 'greet() { :; }' > src/lib.sh; fi`, ". ./src/lib.sh; greet")
	assert.Equal(t, 2, r.deliver(mission.Options{Units: []mission.Unit{u}}).Units[0].Attempts)
}

func TestAProofWhoseOnlyTestSkipsRanNoTest(t *testing.T) {
	r := newRig(t, calc)
	r.shellAgent()
	u := asks("u", `echo 'func TestMul(t *testing.T) { t.Skip("needs a GPU") }' >> calc_test.go`, "go test -run TestMul .")
	u.Attempts = 1
	_, err := r.run(u)
	assert.ErrorContains(t, err, "no test ran")
	assert.ErrorContains(t, err, "needs a GPU")
}
