package testrun

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/shell"
)

// clockSlack covers a file system's clock, which lags behind the process's.
const clockSlack = 50 * time.Millisecond

// A javaBuild is a call of Maven or Gradle.
type javaBuild struct {
	runner string
	// wantsTests says that it was asked for tests by goal or by name, and so is
	// not there only to show that the project builds.
	wantsTests bool
}

func javaBuildOf(c shell.Call) (build javaBuild, ok bool) {
	switch c.Program() {
	case "mvn", "mvnw":
		build.runner = maven
	case "gradle", "gradlew":
		build.runner = gradle
	default:
		return build, false
	}
	goals := shell.Operands(c.Args[1:], "-x --exclude-task --tests -p --project-dir -pl --projects -f --file -P -T -s -D")
	build.wantsTests = slices.ContainsFunc(goals, func(goal string) bool { return goal == "test" || strings.HasSuffix(goal, ":test") })
	build.wantsTests = build.wantsTests || slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "-Dtest=") || arg == "--tests" })
	return build, true
}

// junitReports returns what the reports of Maven or Gradle say, since Gradle,
// and Maven with -q, print no summary.
func (r *Run) junitReports() (t tally) {
	var build javaBuild
	// Without reports no test ran, unless something that came later removed them.
	lastToRun := false
	for _, c := range r.calls {
		if b, ok := javaBuildOf(c); ok {
			build = b
			lastToRun = true
		} else if !isViewer(c) {
			lastToRun = false
		}
	}
	if build.runner == "" {
		return t
	}
	for name, written := range junitFiles(r.checkout) {
		// Gradle leaves the reports of a task that is up to date, and removes stale ones.
		if build.runner != gradle && !written.After(r.started.Add(-clockSlack)) {
			continue
		}
		run, ok := readJUnit(r.checkout, name, build.runner)
		t.ran = t.ran || !ok // it may tell of anything
		t.heed(run)
	}
	if build.wantsTests && lastToRun {
		t.said(build.runner, false)
	}
	return t
}
