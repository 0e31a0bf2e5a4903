package testrun

import (
	"cmp"
	"encoding/xml"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/swarm/job/tests"
)

// mayBuildJava reports whether a script may start Maven or Gradle.
func mayBuildJava(script string, checkout fs.FS) bool {
	calls, _ := shell.Calls(script) // the calls before a fault in the syntax still run
	builds, _ := fs.Glob(checkout, "*.gradle*")
	_, noPOM := fs.Stat(checkout, "pom.xml")
	return slices.ContainsFunc(calls, func(c shell.Call) bool {
		_, direct := javaBuildOf(c)
		return direct || (noPOM == nil || len(builds) > 0) && (startsRunners(c.Program()) || MayRunTests(c))
	})
}

// junitFiles returns the JUnit reports in a checkout, and when each was written.
func junitFiles(checkout fs.FS) map[string]time.Time {
	found := map[string]time.Time{}
	_ = fs.WalkDir(checkout, ".", func(name string, d fs.DirEntry, err error) error { // what cannot be read has no report
		if err != nil || d.IsDir() && slices.Contains([]string{".git", "node_modules", "resources"}, d.Name()) {
			return fs.SkipDir
		}
		if strings.HasPrefix(d.Name(), "TEST-") && path.Ext(name) == ".xml" {
			if info, err := d.Info(); err == nil {
				found[name] = info.ModTime()
			}
		}
		return nil
	})
	return found
}

// readJava reads the reports that Maven and Gradle wrote during the command. One
// that was there before, as a file of the commit would be, counts for nothing.
func (c *Collector) readJava(all *Collected, checkout fs.FS, output string) {
	files := junitFiles(checkout)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var runner string
		switch dir := "/" + path.Dir(name); {
		case files[name].Equal(c.earlierReports[name]):
			continue
		case strings.HasSuffix(dir, "/surefire-reports") || strings.HasSuffix(dir, "/failsafe-reports"):
			runner = maven
		case strings.Contains(dir, "/test-results/"):
			runner = gradle
		}
		if run, ok := readJUnit(checkout, name, runner); ok && runner != "" {
			all.add(run)
		}
	}
	for _, m := range javaError.FindAllStringSubmatch(escapes.ReplaceAllString(output, ""), -1) {
		t := tests.Test{Runner: gradle, Place: c.relative(m[2]), Status: broken, Output: m[3]}
		if m[1] != "" {
			t.Runner = maven
		}
		all.add([]tests.Test{t})
	}
}

var (
	javaError = regexp.MustCompile(`(?m)^(?:(\[ERROR\] )|e: (?:file://)?)?(/\S+\.(?:java|kt)):((?:\[\d+,\d+\]|\d+: error:|\d+:\d+) .*\n(?:  .*\n){0,4})`)
	// frameworkFrame is a line of a stack that is not the project's.
	frameworkFrame = regexp.MustCompile(`(?m)^\s+at (?:app//)?(?:org\.junit|junit|java|jdk|sun|com\.sun|org\.apache\.maven|org\.gradle|worker\.org|org\.testng)\..*\n?`)
	// javaHash is how an object without a toString shows in a parameter.
	javaHash = regexp.MustCompile(`(\w|;)@[0-9a-f]{5,8}\b`)
)

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Skipped *junitNote `xml:"skipped"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Printed string     `xml:"system-out"`
}

func readJUnit(checkout fs.FS, name, runner string) (run []tests.Test, ok bool) {
	var suite struct {
		Cases []junitCase `xml:"testcase"`
	}
	data, ok := readFile(checkout, name)
	if !ok || xml.Unmarshal(data, &suite) != nil {
		return nil, false
	}
	for _, c := range suite.Cases {
		method := c.Name[:strings.IndexAny(c.Name+"(", "([")]
		t := tests.Test{Runner: runner, Place: c.Class, Name: javaHash.ReplaceAllString(c.Name, "$1"), ID: c.Class + "#" + method, Status: tests.Passed}
		if problem := cmp.Or(c.Failure, c.Error); problem != nil {
			t.Status = tests.Failed
			t.Output = frameworkFrame.ReplaceAllString(cmp.Or(problem.Text, problem.Message), "") + c.Printed
			// These stand for a class that could not be set up.
			if slices.Contains([]string{"", c.Class, "initializationError", "classMethod"}, c.Name) {
				t.Status = broken
				t.Name = ""
			}
		} else if c.Skipped != nil {
			firstLine, _, _ := strings.Cut(strings.TrimSpace(c.Skipped.Text), "\n")
			t.Status = tests.Skipped
			t.Output = cmp.Or(c.Skipped.Message, firstLine)
		}
		run = append(run, t)
	}
	return run, true
}
