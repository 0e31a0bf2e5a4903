package words

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
)

// maxCautionLines bounds what one [Caution] quotes.
const maxCautionLines = 12

// Caution is what to read of a unit before its work is merged. It heads every report.
type Caution struct {
	Unit string
	// Title is Muster's own text. Lines quote the repository, and may hold anything.
	Title string
	Lines []string
	// OldFailures is what the old judges printed.
	OldFailures string
	// Waits says that the unit is parked.
	Waits bool
}

// Cautions returns one for each unit that is contested, and then for each whose
// judges lost tests or lines, and one for all that are unread under a new contract.
func Cautions(r mission.Report) []Caution {
	var contested, others []Caution
	var unread []string
	for _, u := range r.Units {
		if u.Status != mission.Delivered && u.Status != mission.Parked && u.Step != mission.Landed {
			continue
		}
		c := Caution{Unit: Name(r, u), Lines: losses(u), OldFailures: u.OldFailures, Waits: u.Status == mission.Parked}
		if u.Unread {
			unread = append(unread, c.Unit)
		}
		switch {
		case len(u.Contested) == 0 && len(c.Lines) == 0:
			continue
		case len(u.Contested) == 0:
			c.Title = "took something from what judges it"
			others = append(others, c)
			continue
		case c.Waits:
			c.Title = "is contested, and waits for a person"
		case u.ReadByPerson:
			c.Title = "is contested, and a person approved it"
		default:
			c.Title = "is contested, and only a model has read it"
		}
		contested = append(contested, c)
	}
	if len(unread) > 0 {
		others = append(others, Caution{Unit: Count(len(unread), "unit"), Title: "made under an earlier contract, and unread under this one", Lines: []string{strings.Join(unread, ", ")}})
	}
	return append(contested, others...)
}

func losses(u mission.UnitReport) []string {
	lines := slices.Clone(u.Contested)
	for _, lost := range u.LostTests {
		if !slices.ContainsFunc(u.Contested, func(reason string) bool { return strings.HasPrefix(reason, lost) }) {
			lines = append(lines, lost)
		}
	}
	for _, e := range u.Edits {
		for _, line := range e.Lost {
			lines = append(lines, e.Path+" lost: "+strings.TrimSpace(line))
		}
	}
	if more := len(lines) - maxCautionLines; more > 1 {
		lines = append(lines[:maxCautionLines], fmt.Sprintf("and %d more", more))
	}
	return lines
}

// Evidence says what a unit's proofs show, or "" if it has no grade.
func Evidence(e mission.Evidence) string {
	return map[mission.Evidence]string{
		mission.ProofWasRed:  "a proof failed before it",
		mission.OwnTestsFail: "its own tests fail without it",
		mission.NothingBroke: "only shows that nothing broke",
	}[e]
}

// Edited lists the judges that a unit edited.
func Edited(u mission.UnitReport) []string {
	paths := make([]string, len(u.Edits))
	for i, e := range u.Edits {
		paths[i] = e.Path
	}
	return paths
}
