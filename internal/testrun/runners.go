package testrun

import (
	"bytes"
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
	on("t", goWarning, goWarning, func(w *Watcher, _ [][]byte) { w.goText.warned = true }),
	on("=", "=== RUN ", `=== RUN +(\S+)`, func(w *Watcher, m [][]byte) { w.goStarted(&w.goText, string(m[1])) }),
	on(" ", ".go:", goLogPattern, func(w *Watcher, m [][]byte) { w.goLog = string(m[1]) }),
	on("- ", "--- ", ` *--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)`, func(w *Watcher, m [][]byte) {
		w.goResult(&w.goText, string(m[2]), string(m[1]) == "SKIP")
	}),
	on("B \t0123456789", " ns/op", `.*\d ns/op.*`, func(w *Watcher, _ [][]byte) { w.ran = true }),

	on("t", "test result: ", `test result: \w+\. (\d+ passed; .* filtered out).*`, func(w *Watcher, m [][]byte) {
		if w.cargoStarted > 0 {
			w.cargoStarted--
		} else {
			w.cargoSummed++
		}
		counted("cargo test")(w, m)
	}),
	on(" ", "  Running ", ` +Running (?:unittests )?\S+ \(.*\)`, func(w *Watcher, _ [][]byte) { w.cargoStarted++ }),
	on(" ", "  Doc-tests ", ` +Doc-tests \S+`, func(w *Watcher, _ [][]byte) { w.cargoStarted++ }),
	on("t", " ... ignored, ", `test .* \.\.\. ignored, (.*)`, reason),

	on("R", "Ran ", `Ran (\d+) tests? in [\d.]+s`, func(w *Watcher, m [][]byte) {
		w.ran = w.ran || w.unittests > 0
		w.unittests = number(m[1])
		if w.unittests == 0 {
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
	on("S", "SKIPPED [", `SKIPPED \[\d+\] \S+: (.*)`, reason),

	on("N", "No tests found", `No tests found(?:, exiting with code \d| related to files changed since .*)`, nothing("Jest")),
	on("T", "Tests:  ", `Tests: +((?:\d+ \w+, )*\d+ total)`, counted("Jest")),

	on("N", "No test files found", `No test files found, exiting with code \d`, nothing("Vitest")),
	on(" ", " Tests  ", ` +Tests  (no tests|\d+ [\w |]+ \(\d+\))`, counted("Vitest")),

	on("#", "# ", `# (pass|fail|cancelled|duration_ms) +([\d.]+)`, (*Watcher).nodeCount),
	on("ℹ", "ℹ ", `ℹ (pass|fail|cancelled|duration_ms) ([\d.]+)`, (*Watcher).nodeCount),
	on("o ", " # SKIP ", ` *ok \d+ - .* # SKIP (.*)`, nodeReason),
	on("﹣ ", "ms) # ", ` *﹣ .* \([\d.]+ms\) # (.*)`, nodeReason),
	on("o", "ok ", `ok \d+ - (.*)`, (*Watcher).nodePassed),
	on("✔", "✔ ", `✔ (.*) \([\d.]+ms\)`, (*Watcher).nodePassed),

	on("[", "No tests to run.", `\[INFO\] No tests to run\.`, nothing("Maven")),
	on("[T", "Tests run: ", `(?:\[[A-Z]+\] )?Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: (\d+)(?:, .*)?`, func(w *Watcher, m [][]byte) {
		w.said("Maven", number(m[1]) > number(m[2]))
	}),
}

// reason reads a line whose first group says why a test was skipped.
func reason(w *Watcher, m [][]byte) { w.skipped(string(m[1])) }

func nodeReason(w *Watcher, m [][]byte) {
	if text := string(m[1]); text != "SKIP" && text != "test name does not match pattern" {
		w.skipped(text)
	}
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits)) // out of range gives the largest int
	return n
}
