package testrun

import (
	"cmp"
	"encoding/xml"
	"io/fs"
	"path"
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
		build.runner = "Maven"
	case "gradle", "gradlew":
		build.runner = "Gradle"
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
	_ = fs.WalkDir(r.checkout, ".", func(name string, d fs.DirEntry, err error) error { // what cannot be read has no report
		switch {
		case t.ran:
			return fs.SkipAll
		case err != nil || d.IsDir() && slices.Contains([]string{".git", "node_modules", "resources"}, d.Name()):
			return fs.SkipDir
		case !strings.HasPrefix(d.Name(), "TEST-") || path.Ext(name) != ".xml":
			return nil
		}
		// Gradle leaves the reports of a task that is up to date, and removes stale ones.
		info, err := d.Info()
		if err == nil && (build.runner == "Gradle" || info.ModTime().After(r.started.Add(-clockSlack))) {
			r.readReport(name, build.runner, &t)
		}
		return nil
	})
	if build.wantsTests && lastToRun {
		t.said(build.runner, false)
	}
	return t
}

func (r *Run) readReport(name, runner string, t *tally) {
	var suite struct {
		Cases []struct {
			Skipped *struct {
				Message string `xml:"message,attr"`
				Text    string `xml:",chardata"`
			} `xml:"skipped"`
		} `xml:"testcase"`
	}
	data, ok := readFile(r.checkout, name)
	if !ok || xml.Unmarshal(data, &suite) != nil {
		t.ran = true // it may tell of anything
		return
	}
	for _, c := range suite.Cases {
		t.said(runner, c.Skipped == nil)
		if c.Skipped != nil {
			firstLine, _, _ := strings.Cut(strings.TrimSpace(c.Skipped.Text), "\n")
			t.skipped(cmp.Or(c.Skipped.Message, firstLine))
		}
	}
}
