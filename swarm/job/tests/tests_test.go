package tests_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/swarm/job/tests"
)

// run makes results from items such as "passed a.py test_x".
func run(items ...string) *tests.Results {
	r := &tests.Results{}
	for _, item := range items {
		f := strings.Fields(item)
		r.Tests = append(r.Tests, tests.Test{Runner: "pytest", Status: tests.Status(f[0]), Place: f[1], Name: f[2]})
	}
	return r
}

func TestFollow(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, later *tests.Results
		want           []tests.Status
	}{
		"moved":                      {run("passed a x"), run("passed b x"), []tests.Status{tests.Passed}},
		"moved and skipped":          {run("passed a x"), run("skipped b x"), []tests.Status{tests.Skipped}},
		"a namesake was there":       {run("passed a x", "passed b x"), run("passed b x"), []tests.Status{"", tests.Passed}},
		"a skipped namesake was":     {run("passed a x", "skipped b x"), run("passed b x"), []tests.Status{""}},
		"two left and one came":      {run("passed a x", "passed b x"), run("passed c x"), []tests.Status{tests.Passed, ""}},
		"only the skipped one moved": {run("passed a x", "skipped b x"), run("skipped c x"), []tests.Status{""}},
		"a copy hides no skip":       {run("passed a x"), run("skipped a x", "passed b x"), []tests.Status{tests.Skipped}},
		"a row came before it":       {run("passed a x[f-args0]", "passed a x[g-args1]"), run("passed a x[e-args0]", "passed a x[f-args1]", "skipped a x[g-args2]"), []tests.Status{tests.Passed, tests.Skipped}},
		"a row before it left":       {run("passed a x[f-args0]", "passed a x[g-args1]"), run("passed a x[g-args0]"), []tests.Status{"", tests.Passed}},
		"one of two like rows left":  {run("passed a x[args0]", "passed a x[args1]"), run("passed a x[args0]"), []tests.Status{tests.Passed, ""}},
		"a row has another value":    {run("passed a x[rc0]", "passed a x[1]"), run("passed a x[rc1]", "passed a x[2]"), []tests.Status{"", ""}},
		"no results later":           {run("passed a x"), nil, []tests.Status{""}},
		"no results earlier":         {nil, run("passed a x"), nil},
	} {
		var got []tests.Status
		for _, o := range tests.Follow(c.earlier, tests.Passed, c.later) {
			got = append(got, o.Now)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestCovers(t *testing.T) {
	r := &tests.Results{Tests: []tests.Test{
		{Runner: "go test", Path: "a"},
		{Runner: "pytest", Path: "tests/test_a.py"},
		{Runner: "Jest", Path: "src/a.test.ts"},
		{Runner: "cargo test", Path: "."},
		{Runner: "Maven", Place: "org.x.ATest$Inner"},
	}}
	for file, want := range map[string]bool{
		"a/other_test.go": true, "a/b/b_test.go": false, "b/testdata/x_test.go": true,
		"tests/test_a.py": true, "tests/test_b.py": false, "tests/conftest.py": true,
		"src/a.test.ts": true, "src/b.spec.tsx": false, "src/__tests__/c.js": false, "jest.config.js": true,
		"tests/it.rs": true, "crates/b/src/lib.rs": false,
		"m/src/test/java/org/x/ATest.java": true, "m/src/test/java/org/y/ATest.java": false, "m/src/test/java/org/x/Helper.java": true,
	} {
		assert.Equal(t, want, r.Covers(file), file)
	}
	assert.False(t, (*tests.Results)(nil).Covers("Makefile"))
	assert.False(t, (&tests.Results{}).Covers("Makefile"))
}
