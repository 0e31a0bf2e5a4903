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
	seen    map[[sha256.Size]byte]sighting
	turns   int
	repeats int
}

// sighting is the latest turn with some calls and results.
type sighting struct {
	turn  int
	again bool
}

// observe returns how many turns in a row have now repeated an earlier one. The
// model sees the results of only the latest whole turns, and may fetch each
// older one again, once.
func (d *loopDetector) observe(calls []model.ToolCall, results []model.ToolResult, whole int) int {
	h := sha256.New()
	for i, c := range calls {
		fmt.Fprintf(h, "%q%q%q", c.Name, c.Args, timings.ReplaceAllString(results[i].Text, ""))
	}
	sum := [sha256.Size]byte(h.Sum(nil))
	last, seen := d.seen[sum]
	if d.seen == nil {
		d.seen = map[[sha256.Size]byte]sighting{}
	}
	d.turns++
	d.seen[sum] = sighting{turn: d.turns, again: seen}
	if seen && (last.again || d.turns-last.turn <= whole) {
		d.repeats++
	} else {
		d.repeats = 0
	}
	return d.repeats
}
