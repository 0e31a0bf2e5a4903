package job_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/internal/testrun"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/job/tests"
)

// suite returns a fixture with one of the projects that testrun's tests use.
func suite(t *testing.T, name string, change ...func(*job.Config)) *fixture {
	archive, err := txtar.ParseFile("../../internal/testrun/testdata/" + name + ".txtar")
	require.NoError(t, err)
	files := map[string]string{}
	for _, f := range archive.Files {
		files[f.Name] = string(f.Data)
	}
	return newFixture(t, files, append([]func(*job.Config){userEnv}, change...)...)
}

func listed(r *tests.Results) (all []string) {
	if r == nil {
		return nil
	}
	for _, t := range r.Tests {
		all = append(all, fmt.Sprintf("%s %s", t.Status, t))
	}
	return all
}

func TestProofHasResultsForEachTest(t *testing.T) {
	for _, name := range append([]string{"none"}, linuxLevels...) {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, "pytest")
			f := suite(t, "pytest", level(name))
			res := f.run(proof("make test"))
			assert.Contains(t, listed(res.Tests), "passed test_good (test_a.py)", res.Output)
			assert.Regexp(t, `^FAILED test_bad \(test_a.py\)\n`, res.Output)
			assert.False(t, res.NoTest)
		})
	}
}

func TestGuardThatSkipsTheFailedTestsPasses(t *testing.T) {
	f := suite(t, "go")
	res := f.run(proof("go test ./a"))
	assert.Regexp(t, `^FAILED TestBad \(example.com/m/a\)\n.*got 2`, res.Output)
	guard, ok := testrun.Skipping("go test ./a", res.Tests.With(tests.Failed))
	require.True(t, ok)
	again := f.run(proof(guard))
	assert.Empty(t, again.Failure, again.Output)
	assert.Contains(t, listed(again.Tests), "passed TestTable/good (example.com/m/a)")

	for command, want := range map[string]bool{
		"go test ./a -run TestTypo":  true,
		"go test ./a -run TestLater": true,
		"go test ./nowhere":          true,
		"go test ./nowhere/...":      true,
		"go test ./broken":           false,
		"go test ./a ./nowhere":      false,
	} {
		res := f.run(proof(command))
		assert.NotEmpty(t, res.Failure, command)
		assert.Equal(t, want, res.NoTest, "%s\n%s", command, res.Output)
	}
}

func TestMissingProgram(t *testing.T) {
	f := newFixture(t, map[string]string{"check.sh": "no-such-linter\n"})
	for command, want := range map[string]string{
		"no-such-linter .":                   "no-such-linter",
		"true && no-such-linter | tail":      "no-such-linter",
		"env A=1 no-such-linter":             "no-such-linter",
		"timeout 60 no-such-linter":          "no-such-linter",
		"/opt/no-such/linter":                "/opt/no-such/linter",
		"no-such-linter || true":             "",
		"no-such-linter || false":            "no-such-linter",
		"./scripts/new.sh":                   "",
		"PATH=$PWD/bin:$PATH no-such-linter": "",
		"bash check.sh":                      "no-such-linter",
		"bash check.sh || false":             "",
	} {
		assert.Equal(t, want, f.run(proof(command)).MissingProgram, command)
	}
}

func TestResultsHoldNoSecret(t *testing.T) {
	testenv.Program(t, "node")
	const secret = "planted-0123456789"
	source := `require("node:test")(process.env.TOKEN, () => { throw new Error(process.env.TOKEN) })`
	f := newFixture(t, map[string]string{"a.test.js": source}, userEnv, env("TOKEN="+secret))
	j := proof("node --test")
	j.Access.Env = []string{"TOKEN"}
	res := f.run(j)
	require.Len(t, res.Tests.With(tests.Failed), 1, res.Output)
	assert.NotContains(t, fmt.Sprintf("%#v %s", res.Tests, res.Output), secret)
	f.assertNotStored(secret)
}

func TestOnlyTestSkipsItselfBehindMake(t *testing.T) {
	testenv.Program(t, "make")
	f := suite(t, "go")
	f.commit(map[string]string{"Makefile": "test:\n\tgo test -run TestLater ./a\n"})
	res := f.run(proof("make test"))
	assert.Equal(t, "no test ran (go test): skipped: no database", res.Failure)
	assert.True(t, res.NoTest)
}
