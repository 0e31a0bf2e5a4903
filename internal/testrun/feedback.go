package testrun

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/swarm/job/tests"
)

// The bounds on feedback, in bytes.
const (
	feedbackOutput = 6 << 10
	feedbackNames  = 8 << 10
	feedbackTail   = 1 << 10
)

// Feedback returns the tests that failed, with their own output, and the end of
// the command's. If none failed, it returns the command's output as it is.
func Feedback(results *tests.Results, output string) string {
	if results == nil {
		return output
	}
	failed := slices.Concat(results.Broken, innermost(results.With(tests.Failed), true))
	if len(failed) == 0 {
		return output
	}
	var b strings.Builder
	for i, t := range failed {
		if b.Len() > feedbackNames {
			fmt.Fprintf(&b, "and %d more\n", len(failed)-i)
			break
		}
		if i < len(results.Broken) {
			fmt.Fprintf(&b, "BROKEN %s\n", t)
		} else {
			fmt.Fprintf(&b, "FAILED %s\n", t)
		}
		if t.Output != "" && b.Len() < feedbackOutput {
			fmt.Fprintf(&b, "%s\n\n", shortened(t.Output, max(feedbackOutput/len(failed), 1<<10)))
		}
	}
	fmt.Fprintf(&b, "%d failed, %d passed, %d skipped. The output ends:\n",
		len(results.With(tests.Failed)), len(results.With(tests.Passed)), len(results.With(tests.Skipped)))
	if len(output) > feedbackTail {
		output = output[len(output)-feedbackTail:]
		if _, rest, _ := strings.Cut(output, "\n"); rest != "" {
			output = rest
		}
	}
	return b.String() + strings.ToValidUTF8(output, "")
}

// innermost leaves out each test that has one of its subtests in the list, unless
// keepOutput is set and it printed something itself.
func innermost(list []tests.Test, keepOutput bool) []tests.Test {
	parents := map[testKey]bool{}
	for _, t := range list {
		separator := map[string]string{goTest: "/", nodeTest: " > ", tape: " > ", tap: " > "}[t.Runner]
		for name := t.Name; separator != "" && strings.Contains(name, separator); {
			name = name[:strings.LastIndex(name, separator)]
			parents[testKey{t.Runner, t.Place, name}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(list), func(t tests.Test) bool {
		return parents[testKey{t.Runner, t.Place, t.Name}] && (!keepOutput || t.Output == "")
	})
}
