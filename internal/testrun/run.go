package testrun

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/swarm/job/tests"
)

// Run watches one run of a command.
type Run struct {
	// Shown is for the command's output, and Diverted for a copy of what a runner
	// printed into a pipe or a file. The two may be written at the same time.
	Shown, Diverted Watcher
	// Collected is for the runners' own reports, which say more than their output.
	Collected Collected

	command  string
	calls    []shell.Call
	checkout fs.FS
	started  time.Time
}

// New returns a Run for a command that starts in the root of checkout.
func New(command string, checkout fs.FS, started time.Time) *Run {
	r := &Run{command: command, checkout: checkout, started: started}
	r.calls, _ = shell.Calls(command) // the calls before a fault in the syntax still run
	r.Shown = Watcher{isNodeFile: r.isEmptyNodeFile, selectsSubtest: slices.ContainsFunc(r.calls, selectsGoSubtest)}
	r.Diverted = r.Shown
	return r
}

// NoTestRan returns a line that says that no test ran, and why, or "" if one
// may have.
func (r *Run) NoTestRan() string {
	all := r.Diverted.ended()
	all.add(r.Shown.ended())
	// Plain go test prints ok for a package whose tests were all skipped.
	if !r.Collected.watchedGo || r.Collected.unwatchedGo || slices.ContainsFunc(r.calls, callsGoByPath) {
		all.ran = all.ran || all.goPassed
	} else {
		all.said(goTest, false)
	}
	all.said(r.Collected.started, false)
	for _, run := range r.Collected.runs {
		if r.Shown.selectsSubtest {
			run = innermost(run, false)
		}
		all.heed(run)
	}
	if !all.ran {
		all.add(r.junitReports())
	}
	switch {
	case !all.isNone() || onlyShowsText(r.command):
		return r.Collected.emptySelection()
	case all.skipReason != "":
		return fmt.Sprintf("no test ran (%s): skipped: %s", all.none, all.skipReason)
	}
	return fmt.Sprintf("no test ran (%s)", all.none)
}

func callsGoByPath(c shell.Call) bool { return c.Program() == "go" && c.Args[0] != "go" }

// tally is what runners have said.
type tally struct {
	ran bool
	// goPassed says that, by its output, go test ran a test.
	goPassed bool
	// none is the first runner that said that it ran nothing.
	none string
	// skipReason is that of the first skipped test that gave one.
	skipReason string
	// cargoStarted counts the test binaries that have not been summed up, and
	// cargoSummed the summaries of binaries that were not seen to start.
	cargoStarted, cargoSummed int
}

func (t *tally) add(other tally) {
	t.ran = t.ran || other.ran
	t.goPassed = t.goPassed || other.goPassed
	t.none = cmp.Or(t.none, other.none)
	t.skipReason = cmp.Or(t.skipReason, other.skipReason)
	// Cargo names a binary on one stream and sums it up on the other.
	t.cargoStarted = max(0, t.cargoStarted-other.cargoSummed) + max(0, other.cargoStarted-t.cargoSummed)
}

// isNone is false after a test binary without cargo's harness, which prints no
// summary, and so may have run anything.
func (t tally) isNone() bool { return !t.ran && t.cargoStarted == 0 && t.none != "" }

// said records a runner's summary.
func (t *tally) said(runner string, ran bool) {
	t.ran = t.ran || ran
	if !ran {
		t.none = cmp.Or(t.none, runner)
	}
}

// heed records a runner's report.
func (t *tally) heed(run []tests.Test) {
	for _, test := range run {
		t.said(test.Runner, test.Status != tests.Skipped)
		if test.Status == tests.Skipped {
			t.skipped(test.Output)
		}
	}
}

func (t *tally) skipped(reason string) {
	t.skipReason = cmp.Or(t.skipReason, strings.TrimSpace(reason))
}

// MayRunTests reports whether a program is a test runner, or is of a kind that
// often starts one.
func MayRunTests(c shell.Call) bool {
	switch name := c.Program(); name {
	case "go", "cargo":
		return slices.Contains(c.Args, "test")
	case "node":
		return slices.Contains(c.Args, "--test")
	case "pytest", "py.test", "jest", "vitest", "mocha", "tape", "tap", "mvn", "mvnw", "gradle", "gradlew":
		return true
	case "npm", "pnpm", "yarn", "bun", "make", "just", "task", "tox", "nox":
		return len(c.Args) == 1 || slices.ContainsFunc(c.Args, namesTests)
	default:
		isScript := shell.IsShell(name) || strings.HasPrefix(name, "python") || path.Ext(name) == ".sh"
		return isScript && slices.ContainsFunc(c.Args, namesTests)
	}
}

func namesTests(word string) bool {
	return !strings.ContainsAny(word, " \n") && (strings.Contains(word, "test") || strings.Contains(word, "check"))
}

var viewers = []string{"[", "awk", "cat", "cmp", "cut", "diff", "echo", "egrep", "exit", "fgrep", "git", "grep", "head", "jq", "ls", "printf", "rg", "sed", "set", "sort", "tail", "tee", "test", "tr", "true", "uniq", "wc"}

func isViewer(c shell.Call) bool { return slices.Contains(viewers, c.Args[0]) }

// onlyShowsText reports whether a command such as `cat test.log` is no runner,
// whatever it prints.
func onlyShowsText(command string) bool {
	calls, err := shell.Calls(command)
	return err == nil && len(calls) > 0 && !slices.ContainsFunc(calls, func(c shell.Call) bool { return !isViewer(c) })
}
