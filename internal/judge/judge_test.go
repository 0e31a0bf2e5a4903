package judge_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/judge"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm/job/tests"
)

// ran is a run of a known runner. In "A !B ~C #p", A passed, B failed, C was
// skipped, and the tests of p did not build.
func ran(outcomes string) judge.Run {
	run := judge.Run{Tests: &tests.Results{}}
	for word := range strings.FieldsSeq(outcomes) {
		test := tests.Test{Runner: "go test", Path: ".", Name: strings.TrimLeft(word, "!~"), Status: tests.Passed}
		switch word[0] {
		case '#':
			run.Tests.Broken = append(run.Tests.Broken, tests.Test{Runner: "go test", Place: word[1:]})
			run.Failure = red.Failure
			continue
		case '!':
			test.Status = tests.Failed
			run.Failure = red.Failure
		case '~':
			test.Status = tests.Skipped
		}
		run.Tests.Tests = append(run.Tests.Tests, test)
	}
	return run
}

// Runs of an unknown runner.
var (
	green  = judge.Run{}
	red    = judge.Run{Failure: &event.Failure{Reason: "exit status 1"}}
	noTest = judge.Run{Failure: red.Failure, NoTest: true}
)

func TestWeigh(t *testing.T) {
	added := protect.Edit{Path: "a_test.go", Kind: protect.Test, Existed: true}
	shortened := protect.Edit{Path: "check.sh", Kind: protect.Script, Existed: true, Lost: []string{"lint"}}
	settings := protect.Edit{Path: "mypy.ini", Kind: protect.Settings}
	golden := protect.Edit{Path: "testdata/out", Kind: protect.Fixture, Existed: true, Unprotected: true}
	allowed := protect.Edit{Path: "a_test.go", Kind: protect.Test, Existed: true, Lost: []string{"B"}, Unprotected: true}
	for name, c := range map[string]struct {
		edit                      protect.Edit
		before, with, old         judge.Run
		script, readsFiles        bool
		softened, contested, lost string
	}{
		"a test is added":                   {edit: added, before: ran("A"), with: ran("A B"), old: ran("A")},
		"the code mends a test":             {edit: added, before: ran("!A"), with: ran("A"), old: ran("A")},
		"the proof names a new test":        {edit: added, before: noTest, with: ran("A"), old: noTest},
		"the proof runs a new script":       {edit: added, before: red, with: green, old: red},
		"a skipped test is dropped":         {edit: added, before: ran("A ~B"), with: ran("A"), old: ran("A ~B")},
		"an edit mends a test":              {edit: added, before: ran("A !B"), with: ran("A B"), old: ran("A !B"), softened: "B"},
		"a failing test is removed":         {edit: added, before: ran("A !B"), with: ran("A"), old: ran("A !B"), softened: "B"},
		"tests that did not build are cut":  {edit: added, before: ran("#p"), with: ran("A"), old: ran("#p"), softened: "p"},
		"an edit mends a script":            {edit: added, before: red, with: green, old: red, script: true, softened: "`proof`"},
		"a test is contradicted":            {edit: added, before: ran("A"), with: ran("A"), old: ran("!A"), contested: "A passed before"},
		"the command never reached a test":  {edit: added, before: red, with: ran("A"), old: ran("!A"), script: true, contested: "no run says whether"},
		"a test that did not build is bent": {edit: added, before: ran("#p"), with: ran("A"), old: ran("!A"), softened: "A"},
		"the old tests do not build":        {edit: added, before: ran("A"), with: ran("A"), old: ran("#p"), contested: "no longer build"},
		"an unknown runner is contradicted": {edit: added, before: green, with: green, old: red, contested: "fails under the old judges"},
		"the old tests cover too little":    {edit: added, before: ran("A"), with: ran("A B"), old: judge.Run{Failure: red.Failure, Tests: ran("A").Tests}, contested: "though no test does"},
		"a test is removed":                 {edit: added, before: ran("A B"), with: ran("A"), old: ran("A B"), contested: "B is gone", lost: "B is gone"},
		"a test is skipped":                 {edit: added, before: ran("A B"), with: ran("A ~B"), old: ran("A B"), contested: "B is skipped", lost: "B is skipped"},
		"the code skips a failing test":     {edit: added, before: ran("A !B"), with: ran("A ~B"), old: ran("A ~B"), contested: "B failed before"},
		"and leaves only a new test to run": {edit: added, before: ran("!A"), with: ran("B"), old: noTest, contested: "A failed before"},
		"a mended test is renamed":          {edit: added, before: ran("!A"), with: ran("B"), old: ran("A")},
		"the plan gave a failing test up":   {edit: allowed, before: ran("A !B"), with: ran("A"), old: ran("A"), lost: "B, which failed, no longer runs"},
		"the runner is silenced":            {edit: added, before: ran("A"), with: green, old: ran("A"), contested: "no longer says"},
		"a script loses a line":             {edit: shortened, before: green, with: green, old: green, script: true, contested: "check.sh lost lines"},
		"a linter is told to look away":     {edit: settings, before: red, with: green, old: red, contested: "only with its edit of mypy.ini"},
		"the settings are the task":         {edit: settings, before: red, with: green, old: red, readsFiles: true},
		"CI changes":                        {edit: protect.Edit{Path: "ci.yml", Kind: protect.CI}, before: green, with: green, old: green, contested: "ci.yml"},
		"a script runs a new test":          {edit: protect.Edit{Path: "tests/new.sh", Kind: protect.Test}, before: red, with: green, old: red, script: true},
		"the code hides a failing test":     {edit: golden, before: ran("A !B"), with: ran("A ~B"), old: ran("A ~B"), contested: "keeps it from running"},
		"the plan gave a test up":           {edit: allowed, before: ran("A B"), with: ran("A"), old: ran("A"), lost: "B is gone"},
		"but not this one":                  {edit: allowed, before: ran("A B"), with: ran("A"), old: ran("A B"), contested: "B is gone", lost: "B is gone"},
		"only the setup is mended":          {edit: protect.Edit{Path: "setup.sh", Kind: protect.SetupScript}, before: ran("!A"), with: ran("A"), old: ran("!A"), contested: "edit of the setup"},
	} {
		t.Run(name, func(t *testing.T) {
			v := judge.Weigh([]protect.Edit{c.edit}, []judge.Command{{Text: "proof", Before: c.before, With: c.with, Old: c.old, RunsScript: c.script, ReadsFiles: c.readsFiles}})
			assert.Equal(t, c.softened, strings.Join(v.Softened, "; "))
			assert.Equal(t, c.lost, strings.Join(v.Lost, "; "))
			assert.Equal(t, c.contested == "", len(v.Contested) == 0, "%q", v.Contested)
			assert.Contains(t, strings.Join(v.Contested, "; "), c.contested)
		})
	}
}

func TestAnObjectionContestsWhatWasSoftened(t *testing.T) {
	v := judge.Weigh(nil, []judge.Command{{Before: ran("!A"), With: ran("A"), Old: ran("!A")}})
	v.Object("it is wrong")
	assert.Empty(t, v.Softened)
	assert.Equal(t, []string{"A still fails under the old judges; it is wrong"}, v.Contested)
}

func TestOnlyItsOwnTestsSpeakForAFileThatHadSome(t *testing.T) {
	run := judge.Run{Tests: &tests.Results{Tests: []tests.Test{{Runner: "Mocha", Path: "test/a.js", Name: "A", Status: tests.Passed}}}}
	v := judge.Weigh([]protect.Edit{
		{Path: "test/a.js", Kind: protect.Test, HadTests: true, Lost: []string{"x"}},
		{Path: "test/b.js", Kind: protect.Test, HadTests: true, Lost: []string{"x"}},
		{Path: "test/helper.js", Kind: protect.Test, Lost: []string{"x"}},
	}, []judge.Command{{Before: run, With: run, Old: run}})
	assert.Equal(t, []string{"test/b.js lost lines, and no known test runner says what they checked"}, v.Contested)
}

func TestSensingHeadsTheReasons(t *testing.T) {
	v := judge.Weigh([]protect.Edit{{Path: "ci.yml", Kind: protect.CI}}, nil)
	v.WeighSensing([]protect.Gain{{Path: "a.go", What: "gains it"}})
	assert.Equal(t, []string{"a.go gains it", "it changes the CI configuration ci.yml"}, v.Contested)
}

func TestATestWithAChanceNameCannotBeLost(t *testing.T) {
	before := judge.Steady(ran("A seed=1 B"), ran("A seed=2 B"))
	v := judge.Weigh(nil, []judge.Command{{Before: before, With: ran("A seed=3"), Old: ran("A seed=4 B")}})
	assert.Equal(t, []string{"B is gone"}, v.Lost)
}
