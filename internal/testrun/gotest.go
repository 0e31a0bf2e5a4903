package testrun

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// goCounts is what go test said of one package, or with -json of all, since
// their events interleave. Only -v and -json show skips.
type goCounts struct {
	matched, unmatched, skipped, executed bool
	// warned says that the test binary found nothing to run. Given no package, go
	// test shows that warning, and does not repeat it on the package's line.
	warned bool
	// echoed says that the warning came from a process that a test started. Go
	// test takes it for the binary's own.
	echoed bool
	// unfinished counts the tests without a result. One that prints no newline
	// hides its result in that line.
	unfinished int
}

func (c *goCounts) ok(line []byte) {
	if c.warned || !c.echoed && bytes.Contains(line, []byte("[no tests to run]")) {
		c.unmatched = true
	} else {
		c.matched = true
	}
	c.warned = false
}

func (w *Watcher) endGo(c *goCounts) {
	if c.matched && (c.executed || c.unfinished > 0 || !c.skipped) {
		w.goPassed = true
	} else if c.matched || c.unmatched || c.warned {
		w.said(goTest, false)
	}
	*c = goCounts{}
}

// selectsGoSubtest reports whether a call is go test -run Test/subtest, where the
// parent passes whatever becomes of the subtest.
func selectsGoSubtest(c shell.Call) bool {
	pattern, _ := shell.Option(c.Args, "-run", "--run")
	return c.Program() == "go" && strings.Contains(pattern, "/")
}

// maxGoParents keeps a Watcher's memory from growing.
const maxGoParents = 1000

func (w *Watcher) goStarted(c *goCounts, test string) {
	c.unfinished++
	w.goLog = ""
	if at := strings.LastIndexByte(test, '/'); at >= 0 && w.selectsSubtest && len(w.goParents) < maxGoParents {
		if w.goParents == nil {
			w.goParents = map[string]bool{}
		}
		w.goParents[test[:at]] = true
	}
}

func (w *Watcher) goResult(c *goCounts, test string, skipped bool) {
	c.unfinished--
	c.echoed = c.echoed || c.warned
	c.warned = false
	switch {
	case skipped:
		c.skipped = true
		w.skipped(w.goLog)
	case !w.goParents[test]:
		c.executed = true
	}
}

const (
	goLogPattern = ` {4,}\S+\.go:\d+: (.*)`
	goWarning    = "testing: warning: no tests to run"
)

var goLogLine = regexp.MustCompile(`^` + goLogPattern)

func (w *Watcher) goEvent(m [][]byte) {
	var e struct{ Action, Test, Output string }
	if json.Unmarshal(m[0], &e) != nil {
		return
	}
	switch output := []byte(e.Output); {
	case bytes.Contains(output, []byte(" ns/op")):
		w.ran = true
	case e.Test == "" && bytes.HasPrefix(output, []byte("ok  \t")):
		w.goJSON.ok(output)
	case e.Test == "" && (e.Action == "skip" || e.Action == "pass"):
		w.goJSON.unmatched = true
	case e.Action == "run":
		w.goStarted(&w.goJSON, e.Test)
	case e.Action == "pass" || e.Action == "fail" || e.Action == "skip":
		w.goResult(&w.goJSON, e.Test, e.Action == "skip")
	default:
		if log := goLogLine.FindSubmatch(output); log != nil {
			w.goLog = string(log[1])
		}
	}
}
