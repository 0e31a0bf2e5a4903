package testrun

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/swarm/job/tests"
)

// nothingToRun is how a runner that fails for want of a test says so.
var nothingToRun = regexp.MustCompile(`(?m)^(?:` +
	`ERROR: (?:file or directory not found|not found): |` + // pytest
	`(?:=+ )?(?:no tests ran|\d+ deselected(?:, \d+ warnings?)?) in [\d.]+s|` +
	`NO TESTS RAN|` + // unittest
	`No tests found, exiting with code 1|No test files found, exiting with code 1|` + // Jest and Vitest
	`Error: No test files found|No valid test files found|` + // Mocha and tap
	`Could not find '|` + // node --test
	`error: no test target named |` + // Cargo
	`\[ERROR\] .*(?:No tests matching pattern|No tests were executed)|` + // Maven
	`\s*> No tests found for given includes` + // Gradle
	`)`)

// wrongOptions is how pytest says that it never looked for a test.
var wrongOptions = regexp.MustCompile(`(?m)^(?:ERROR: (?:usage|Wrong expression)|ImportError while loading conftest)`)

// pytestFoundNothing is the status of a pytest that collected no test.
const pytestFoundNothing = 5

// FoundNothing reports whether a command that failed with this status and output
// did so only for want of a test: none matched, or what it names is not there.
func (r *Run) FoundNothing(exit int, output string) bool {
	if slices.ContainsFunc(slices.Concat(r.Collected.runs...), func(t tests.Test) bool { return rank(t.Status) >= rank(tests.Failed) }) {
		return false
	}
	output = escapes.ReplaceAllString(output, "")
	switch {
	case wrongOptions.MatchString(output) || onlyShowsText(r.command):
		return false
	case r.Collected.absent || nothingToRun.MatchString(output):
		return true
	case slices.ContainsFunc(r.calls, func(c shell.Call) bool { return r.startsAbsentTest(c, output) }):
		return true
	}
	// As in `go test -v -run TestNew | grep PASS`.
	examined := slices.ContainsFunc(r.calls, func(c shell.Call) bool { return c.Observed && MayRunTests(c) })
	return (examined || exit == pytestFoundNothing) && r.NoTestRan() != ""
}

var testScript = regexp.MustCompile(`(test|spec)[^/]*\.(py|[cm]?[jt]s)$`)

// startsAbsentTest reports whether a call gives Python or Node a test to run by
// itself, and they complain that it is not there.
func (r *Run) startsAbsentTest(c shell.Call, output string) bool {
	if c.Program() != "node" && !strings.HasPrefix(c.Program(), "python") || len(c.Args) < 2 {
		return false
	}
	if name, inside := c.Path(c.Args[1]); inside && testScript.MatchString(name) {
		_, err := fs.Stat(r.checkout, name)
		return err != nil && strings.Contains(output, name+"'")
	}
	return false
}
