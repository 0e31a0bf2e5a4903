package testrun

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/muster/muster/swarm/job/tests"
)

// mark starts a line that a Go test binary prints for a program to read, and one
// that a hook adds to a report.
const mark = "\x16"

var (
	goFraming = regexp.MustCompile(`^(.*?)(?:=== (RUN|PAUSE|CONT|NAME) *(\S*)|--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\))$`)
	goLogged  = regexp.MustCompile(`(?m)^ *\S+\.go:\d+: (.*)`)
	goStatus  = map[string]tests.Status{"PASS": tests.Passed, "FAIL": tests.Failed, "SKIP": tests.Skipped}
	// errorMarks are put round the text of t.Error for a program to read.
	errorMarks = strings.NewReplacer("\x0e", "", "\x0f", "")
)

// readGoBinary reads what gotest.sh wrote: a folder, the verbose output of its
// test binary, and that binary's exit status.
func (c *Collector) readGoBinary(report string, checkout fs.FS) []tests.Test {
	dir, report, _ := strings.Cut(report, "\n")
	dir = c.relative(dir)
	report, exit, ended := strings.Cut(report, "\n"+mark+"exit ")
	marked := strings.Contains(report, mark+"=== RUN")
	outside := tests.Test{Runner: goTest, Place: importPath(checkout, dir), Path: dir}

	// The first of these stands for what is printed outside any test.
	run := []tests.Test{outside}
	printed := []*strings.Builder{{}}
	index := map[string]int{}
	current := 0
	for line := range strings.Lines(errorMarks.Replace(report)) {
		var m []string
		if marked && strings.Contains(line, mark) || !marked && (strings.Contains(line, "=== ") || strings.Contains(line, "--- ")) {
			m = goFraming.FindStringSubmatch(strings.TrimSuffix(line, "\n"))
		}
		// Without marks, framing that is indented or quoted is another run's.
		if m == nil || !marked && m[2] != "" && m[1] != "" && strings.HasSuffix(m[1], " ") {
			if line != mark+"FAIL\n" && line != "FAIL\n" && printed[current].Len() < 4*maxOutput {
				printed[current].WriteString(strings.ReplaceAll(line, mark, ""))
			}
			continue
		}
		printed[current].WriteString(strings.TrimRight(m[1], mark+" "))
		if m[2] == "RUN" {
			t := outside
			t.Name = m[3]
			index[t.Name] = len(run)
			run = append(run, t)
			printed = append(printed, &strings.Builder{})
		}
		if m[2] != "" {
			current = index[m[3]]
			continue
		}
		if at := index[m[5]]; at > 0 {
			run[at].Status = goStatus[m[4]]
			// A panic is printed after the result of the test that it ended.
			if run[at].Status != tests.Failed {
				at = 0
			}
			current = at
		}
	}

	for i := range run {
		t := &run[i]
		t.Output = printed[i].String()
		if t.Status == tests.Skipped {
			t.Output = lastLogged(t.Output)
		}
	}
	passed := ended && strings.TrimSpace(exit) == "0"
	return endGoRun(run[0], run[1:], passed)
}

// endGoRun accounts for the tests that had not ended when their binary did, and
// for a binary that failed though no test did.
func endGoRun(outside tests.Test, run []tests.Test, passed bool) []tests.Test {
	if passed && strings.Contains(outside.Output, goWarning) {
		return nil // only the parents of subtests that do not exist were started
	}
	failed := func(t tests.Test) bool { return t.Status == tests.Failed }
	if passed || slices.ContainsFunc(run, failed) {
		return slices.DeleteFunc(run, func(t tests.Test) bool { return t.Status == "" })
	}
	for i := range run {
		if run[i].Status == "" {
			run[i].Status = tests.Failed
			run[i].Output = "It had not ended when the test binary did.\n" + run[i].Output
		}
	}
	if slices.ContainsFunc(run, failed) {
		return run
	}
	outside.Status = broken
	return append(run, outside)
}

func lastLogged(output string) string {
	all := goLogged.FindAllStringSubmatch(output, -1)
	if all == nil {
		return ""
	}
	return all[len(all)-1][1]
}

// importPath returns the name of the package in a folder of the checkout.
func importPath(checkout fs.FS, dir string) string {
	for root := dir; fs.ValidPath(root); root = path.Dir(root) {
		if data, ok := readFile(checkout, path.Join(root, "go.mod")); ok {
			if root == "." {
				return path.Join(modfile.ModulePath(data), dir)
			}
			return modfile.ModulePath(data) + strings.TrimPrefix(dir, root)
		}
		if root == "." {
			break
		}
	}
	return dir
}

var (
	goNotBuilt = regexp.MustCompile(`(?m)(?:^|"Output":")FAIL(?:\t|\\t)(\S+) \[(?:build|setup) failed\]`)
	goHeading  = regexp.MustCompile(`^# \[?([^\s\]]+)`)
	goAbsent   = regexp.MustCompile(`(?m)(?:^|"Output":")(?:stat \S+: (?:directory not found|no such file)|no Go files in |pattern \S+: lstat \S+: no such file|` +
		`go: warning: \S+ matched no packages)`)
)

// readGoCommand finds the packages that did not build in the output of go test.
func readGoCommand(output string) (run []tests.Test, absent bool) {
	complaints := map[string]string{}
	var about, all string
	for line := range strings.Lines(output) {
		if m := goHeading.FindStringSubmatch(line); m != nil {
			about = strings.TrimSuffix(m[1], "_test")
		} else if strings.HasPrefix(line, "FAIL") || strings.HasPrefix(line, "ok  ") || strings.HasPrefix(line, "?  ") {
			about = ""
		} else if about != "" && len(complaints[about]) < maxOutput {
			complaints[about] += line
			if len(all) < maxOutput {
				all += line
			}
		}
	}
	absent = goAbsent.MatchString(output)
	for _, m := range goNotBuilt.FindAllStringSubmatch(output, -1) {
		complaint, own := complaints[m[1]]
		unknown := strings.HasPrefix(complaint, "no required module provides package "+m[1]+";") || strings.HasPrefix(complaint, "package "+m[1]+" is not in ")
		if unknown || goAbsent.MatchString(complaint) || absent && !own && strings.HasPrefix(m[1], ".") {
			absent = true
			continue
		}
		if !own {
			complaint = all // the fault is in a package that it imports
		}
		run = append(run, tests.Test{Runner: goTest, Place: m[1], Status: broken, Output: complaint})
	}
	return run, absent
}
