package testrun

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
)

// A summary is one kind of line that a runner prints. The bytes that it can
// start with, and a hint that it holds, spare most output the pattern.
type summary struct {
	starts  [256]bool
	hint    []byte
	pattern *regexp.Regexp
	read    func(w *Watcher, match [][]byte)
}

func on(starts, hint, pattern string, read func(*Watcher, [][]byte)) summary {
	s := summary{hint: []byte(hint), pattern: regexp.MustCompile("^(?:" + pattern + ")$"), read: read}
	for _, b := range []byte(starts) {
		s.starts[b] = true
	}
	return s
}

func nothing(runner string) func(*Watcher, [][]byte) {
	return func(w *Watcher, _ [][]byte) { w.said(runner, false) }
}

var executed = regexp.MustCompile(`\b[1-9]\d* (passed|failed|xfailed|xpassed|errors?|expected fail|measured)\b`)

// counted reads a line whose first group is a list such as "1 passed, 2 skipped".
func counted(runner string) func(*Watcher, [][]byte) {
	return func(w *Watcher, m [][]byte) { w.said(runner, executed.Match(m[1])) }
}

var summaries = []summary{
	on("{", `"Action":"`, `\{"(?:Time|Action)":.*`, (*Watcher).goEvent),
	on("o", "ok  \t", `ok  \t\S+\t(?:\(cached\)|[\d.]+s)(.*)`, func(w *Watcher, m [][]byte) {
		w.goText.ok(m[0])
		w.endGo(&w.goText)
	}),
	on("?", "[no test files]", `\?   \t\S+\t\[no test files\]`, nothing("go test")),
	on("\t", "\t\tcoverage: ", `\t\S+\t\tcoverage: .*`, nothing("go test")),
	on("-", "--- ", `--- (PASS|FAIL|SKIP): \S+ \([\d.]+s\)`, func(w *Watcher, m [][]byte) { w.goText.result(string(m[1]) == "SKIP") }),
	on("B \t0123456789", " ns/op", `.*\d ns/op.*`, func(w *Watcher, _ [][]byte) { w.ran = true }),

	on("t", "test result: ", `test result: \w+\. (\d+ passed; .* filtered out).*`, func(w *Watcher, m [][]byte) {
		w.cargoBinaries = max(w.cargoBinaries-1, 0)
		counted("cargo test")(w, m)
	}),
	on(" ", "  Running ", ` +Running (?:unittests )?\S+ \(.*\)`, func(w *Watcher, _ [][]byte) { w.cargoBinaries++ }),
	on(" ", "  Doc-tests ", ` +Doc-tests \S+`, func(w *Watcher, _ [][]byte) { w.cargoBinaries++ }),

	on("R", "Ran ", `Ran (\d+) tests? in [\d.]+s`, func(w *Watcher, m [][]byte) {
		w.ran = w.ran || w.unittests > 0
		if w.unittests = number(m[1]); w.unittests == 0 {
			w.said("unittest", false)
		}
	}),
	on("ON", "(skipped=", `(?:OK|NO TESTS RAN) \(skipped=(\d+)\)`, func(w *Watcher, m [][]byte) {
		// A skipped class counts as a skip but not as a test, so only equality is sure.
		if w.unittests == number(m[1]) {
			w.unittests = 0
			w.said("unittest", false)
		}
	}),

	on("=n0123456789", " in ", `(?:=+ )?(no tests ran|(?:\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|warnings?|errors?|rerun|subtests \w+)(?:, )?)+) in [\d.]+s(?: \([\d:]+\))?(?: =+)?`, counted("pytest")),
	on(".sxXFE", "%]", `([.sxXFE]+) +\[ *\d+%\]`, func(w *Watcher, m [][]byte) { w.said("pytest", len(bytes.Trim(m[1], "s")) > 0) }),

	on("N", "No tests found", `No tests found(?:, exiting with code \d| related to files changed since .*)`, nothing("Jest")),
	on("T", "Tests:  ", `Tests: +((?:\d+ \w+, )*\d+ total)`, counted("Jest")),

	on("N", "No test files found", `No test files found, exiting with code \d`, nothing("Vitest")),
	on(" ", " Tests  ", ` +Tests  (no tests|\d+ [\w |]+ \(\d+\))`, counted("Vitest")),

	on("#", "# ", `# (pass|fail|cancelled|duration_ms) +([\d.]+)`, (*Watcher).nodeCount),
	on("ℹ", "ℹ ", `ℹ (pass|fail|cancelled|duration_ms) ([\d.]+)`, (*Watcher).nodeCount),
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits)) // out of range gives the largest int
	return n
}

// goCounts is what go test said of one package, or with -json of all, since
// their events interleave. Only -v and -json show skips.
type goCounts struct{ matched, unmatched, skipped, executed bool }

func (c *goCounts) ok(line []byte) {
	if bytes.Contains(line, []byte("[no tests to run]")) {
		c.unmatched = true
	} else {
		c.matched = true
	}
}

func (c *goCounts) result(skipped bool) {
	c.skipped, c.executed = c.skipped || skipped, c.executed || !skipped
}

func (w *Watcher) endGo(c *goCounts) {
	if c.matched || c.unmatched {
		w.said("go test", c.matched && (c.executed || !c.skipped))
	}
	*c = goCounts{}
}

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
	case e.Action == "pass" || e.Action == "fail" || e.Action == "skip":
		w.goJSON.result(e.Action == "skip")
	}
}

func (w *Watcher) nodeCount(m [][]byte) {
	if string(m[1]) != "duration_ms" {
		w.nodeSummary = true
		w.ran = w.ran || number(m[2]) > 0
	} else if w.nodeSummary {
		w.said("node --test", false)
	}
}
