package testrun

import (
	"regexp"

	"github.com/muster/muster/swarm/job/tests"
)

// nothingToRun is how a runner that fails for want of a test says so.
var nothingToRun = regexp.MustCompile(`(?m)^(?:` +
	`ERROR: (?:file or directory not found|not found): |` + // pytest
	`(?:=+ )?(?:no tests ran|(?:\d+ (?:deselected|skipped|warnings?),? )+)\s*in [\d.]+s|` +
	`NO TESTS RAN|` + // unittest
	`No tests found|No test files found|` + // Jest and Vitest
	`Could not find '|` + // node --test
	`error: no test target named |` + // Cargo
	`\[ERROR\] .*(?:No tests matching pattern|No tests were executed)|` + // Maven
	`\s*> No tests found for given includes` + // Gradle
	`)`)

// wrongOptions is how pytest says that it never looked for a test.
var wrongOptions = regexp.MustCompile(`(?m)^(?:ERROR: (?:usage|Wrong expression)|ImportError while loading conftest)`)

// FoundNothing reports whether a command that failed with this output did so
// only for want of a test: nothing matched, or what it names is not there.
func (c Collected) FoundNothing(output string) bool {
	for _, run := range c.runs {
		for _, t := range run {
			if t.Status == tests.Failed || t.Status == broken {
				return false
			}
		}
	}
	output = escapes.ReplaceAllString(output, "")
	return c.absent || nothingToRun.MatchString(output) && !wrongOptions.MatchString(output)
}
