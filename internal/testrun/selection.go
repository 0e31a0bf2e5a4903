package testrun

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/swarm/job/tests"
)

const selectVariable = "MUSTER_SELECT"

// SelectionPrefix goes before a call for which [SelectsByName] holds, so that the
// call has to run a test of its own. Without a [Collector] it expands to nothing.
const SelectionPrefix = `${` + selectVariable + `+"${BASH:-bash}"} ${` + selectVariable + `+"$` + selectVariable + `"} `

// launchers are the programs, other than runners, with which such a call may start.
var launchers = []string{"env", "nice", "timeout", "xargs", "uv", "poetry", "npx", "bunx"}

// SelectsByName reports whether the words of a command start a test runner, and
// tell it the names of the tests to run, or may do so in a word that is [shell.Unknown].
func SelectsByName(words []string) bool {
	for i, word := range words {
		args := words[i+1:]
		unknown := slices.Contains(args, shell.Unknown)
		switch name := path.Base(word); {
		case name == "go":
			pattern, ok := goPattern(args)
			return slices.Contains(args, "test") && (unknown || ok && !slices.Contains([]string{"", "^$", "$^"}, pattern))
		case name == "cargo":
			operands := shell.Operands(slices.DeleteFunc(slices.Clone(args), isNoCargoOperand), cargoValued+" --format --message-format")
			return len(operands) > 1 && (operands[0] == "test" || operands[0] == "t")
		case name == "pytest" || name == "py.test" || strings.HasPrefix(name, "python") && slices.Contains(args, "pytest"):
			return unknown || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-k") || strings.Contains(arg, "::") })
		case name == "mocha":
			_, ok := shell.Option(args, "-g", "--grep", "-f", "--fgrep")
			return ok || unknown
		case slices.Contains([]string{"node", "jest", "vitest", "npm", "pnpm", "yarn"}, name):
			_, ok := shell.Option(args, "-t", "--testNamePattern", "--test-name-pattern", "--grep", "--fgrep")
			return ok || unknown && slices.ContainsFunc(words, func(word string) bool { return namesTests(word) || word == "jest" })
		case i == 0 && !slices.Contains(launchers, name):
			return false
		}
	}
	return false
}

func isNoCargoOperand(arg string) bool { return arg == "--" || strings.HasPrefix(arg, "+") }

func goPattern(args []string) (string, bool) {
	return shell.Option(args, "-run", "--run", "-test.run")
}

// goGroup matches an escape, or brackets with none inside. There, / and | divide nothing.
var goGroup = regexp.MustCompile(`\\.|\[[^\]]*\]|\([^()]*\)`)

// subtestDepth returns how deep the subtests lie that a call of go test asks for.
func subtestDepth(words []string) int {
	pattern, _ := goPattern(words)
	for goGroup.MatchString(pattern) {
		pattern = goGroup.ReplaceAllString(pattern, "x")
	}
	var depths []int
	for choice := range strings.SplitSeq(pattern, "|") {
		// A last part that matches any name asks for no subtest.
		depths = append(depths, strings.Count(strings.TrimRight(choice, "/.*^"), "/"))
	}
	return slices.Min(depths)
}

// selection is a call that selected tests by name, and passed.
type selection struct {
	words []string
	// reports names those that were begun while it ran.
	reports []string
}

// readSelection reads what select.sh wrote.
func readSelection(data []byte) (s selection) {
	fields := strings.Split(string(data), "\x00")
	if len(fields) < 3 {
		return s
	}
	before := strings.Fields(fields[0])
	s.reports = slices.DeleteFunc(strings.Fields(fields[1]), func(name string) bool { return slices.Contains(before, name) })
	s.words = fields[2:]
	return s
}

// report is what one report says of whether a test ran.
type report struct {
	run []tests.Test
	// mayHaveRun says that tests may have run which are not in run.
	mayHaveRun bool
}

// reportOf returns that for a report of a kind, from which these runs were read.
func reportOf(kind string, data []byte, runs [][]tests.Test) report {
	r := report{run: slices.Concat(runs...), mayHaveRun: len(runs) == 0}
	if kind == "cargo" { // a binary with its own harness names no test
		var w Watcher
		_, _ = w.Write(data)
		r.mayHaveRun = r.mayHaveRun || !w.ended().isNone()
	}
	return r
}

// emptySelection words the first call that selected tests by name and ran none, if
// there is one. A call whose runner no hook reached is not judged.
func (c Collected) emptySelection() string {
	for _, s := range c.selections {
		all := tally{ran: len(s.reports) == 0 || !SelectsByName(s.words)}
		depth := subtestDepth(s.words)
		for _, name := range s.reports {
			r, known := c.reports[name]
			all.ran = all.ran || !known || r.mayHaveRun
			all.heed(slices.DeleteFunc(slices.Clone(r.run), func(t tests.Test) bool {
				return t.Runner == goTest && t.Status != tests.Skipped && strings.Count(t.Name, "/") < depth
			}))
		}
		switch call := strings.Join(s.words, " "); {
		case all.ran:
		case all.skipReason != "":
			return fmt.Sprintf("no test ran in `%s`: skipped: %s", call, all.skipReason)
		default:
			return fmt.Sprintf("no test ran in `%s`", call)
		}
	}
	return ""
}
