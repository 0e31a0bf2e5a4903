package agent

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/muster/muster/model"
)

const (
	warnAfterRepeats = 2
	stopAfterRepeats = 5

	loopNote = "\n\n[You have made these calls before, with the same results. Try another way, or stop and say what is in the way.]"
)

// timings differ between two runs of a test that went the same way.
var timings = regexp.MustCompile(`\d+(\.\d+)? ?(ms|s)\b`)

// loopDetector notices turns that bring nothing new. Rerunning a test after a
// new edit is progress; a cycle of old turns, of any length, is not.
type loopDetector struct {
	seen    map[[sha256.Size]byte]bool
	repeats int
}

// observe returns how many turns in a row have now repeated an earlier one.
func (d *loopDetector) observe(calls []model.ToolCall, results []model.ToolResult) int {
	h := sha256.New()
	for i, c := range calls {
		fmt.Fprintf(h, "%q%q%q", c.Name, c.Args, timings.ReplaceAllString(results[i].Text, ""))
	}
	turn := [sha256.Size]byte(h.Sum(nil))
	if d.seen[turn] {
		d.repeats++
		return d.repeats
	}
	if d.seen == nil {
		d.seen = map[[sha256.Size]byte]bool{}
	}
	d.seen[turn] = true
	d.repeats = 0
	return 0
}
