package pullrequest

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/workspace/forge"
)

// A review's unit is named for its thread, and for the last comment that it was
// given. Its answer starts with a hidden marker that holds that name. So a report
// says which threads to answer, and the pull request says which comments have
// had their answer, with no other record.
const unitPattern = `review-[0-9a-f]{8}-[0-9a-f]{6}`

var (
	reviewUnit = regexp.MustCompile(`^` + unitPattern + `$`)
	// A marker counts only at the very start, where no quotation can put it.
	leadingMarker = regexp.MustCompile(`^<!-- muster answers (` + unitPattern + `) -->`)
)

func marker(unit string) string { return "<!-- muster answers " + unit + " -->" }

func unitPrefix(t forge.Thread) string {
	return fmt.Sprintf("review-%.4x-", sha256.Sum256([]byte(t.ID)))
}

func unitID(t forge.Thread, last forge.Comment) string {
	return fmt.Sprintf("%s%.3x", unitPrefix(t), sha256.Sum256([]byte(last.ID)))
}

// answerTo returns the unit that c is Muster's answer for, or "". The token may
// have been a colleague's, but a stranger cannot silence a thread.
func answerTo(c forge.Comment) string {
	found := leadingMarker.FindStringSubmatch(c.Body)
	if found == nil || !c.Own && c.Doubt != "" {
		return ""
	}
	return found[1]
}

// answeredUnits returns the units that have an answer anywhere on the pull request.
func answeredUnits(d forge.Discussion) map[string]bool {
	answered := map[string]bool{}
	for _, t := range d.Threads {
		for _, c := range t.Comments {
			if unit := answerTo(c); unit != "" {
				answered[unit] = true
			}
		}
	}
	return answered
}

// answeredCount returns how many of a thread's first comments have had their
// answer. One that was written while the unit ran has not, though an answer follows it.
func answeredCount(t forge.Thread, answered map[string]bool) (count int) {
	for i, c := range t.Comments {
		if answered[unitID(t, c)] {
			count = i + 1
		}
		// If the comment that an answer names was deleted, it answers all before it.
		unit := answerTo(c)
		named := func(c forge.Comment) bool { return unitID(t, c) == unit }
		if strings.HasPrefix(unit, unitPrefix(t)) && !slices.ContainsFunc(t.Comments, named) {
			count = i + 1
		}
	}
	return count
}
