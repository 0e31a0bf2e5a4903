package words

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// Title is the first line of a goal that has words, past any front matter.
func Title(goal string) string {
	if rest, ok := strings.CutPrefix(goal, "---\n"); ok {
		if _, body, closed := strings.Cut(rest, "\n---\n"); closed {
			goal = body
		}
	}
	title := ""
	for line := range strings.Lines(goal) {
		if text := Line(strings.Trim(line, "#=-* \t\n"), 100); text != "" {
			// A heading that says only "Goal" tells nothing apart.
			title = text
			if !strings.EqualFold(strings.TrimSuffix(text, ":"), "goal") {
				break
			}
		}
	}
	return title
}

// Tally counts units by status: "3 delivered, 1 parked".
func Tally(units []mission.UnitReport) string {
	counts := map[mission.Status]int{}
	for _, u := range units {
		counts[u.Status]++
	}
	var parts []string
	for _, status := range []mission.Status{mission.Delivered, mission.Skipped, mission.Failed, mission.Rejected, mission.Parked, mission.Blocked, mission.Pending} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return strings.Join(parts, ", ")
}

// Spending gives what is spent against the budget. What is unknown never shows as zero.
func Spending(r mission.Report) string {
	spent := r.Cost.Sub(r.Reserved)
	switch {
	case !r.Unmetered:
		return fmt.Sprintf("%s of %s", spent, r.Budget)
	case spent.Float() == 0:
		return "unmetered"
	}
	return fmt.Sprintf("%s of %s, and an unmetered agent", spent, r.Budget)
}

// Tokens gives a count of tokens, such as "12,300 in (9,000 cached), 450 out", or "" for none.
func Tokens(u tier.Usage) string {
	if u == (tier.Usage{}) {
		return ""
	}
	cached := ""
	if u.CacheRead > 0 {
		cached = " (" + thousands(u.CacheRead) + " cached)"
	}
	return thousands(u.Prompt()) + " in" + cached + ", " + thousands(u.Output) + " out"
}

func thousands(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

// Name is a unit's id, with its mission if the run has several.
func Name(r mission.Report, u mission.UnitReport) string {
	if len(r.Missions) > 1 {
		return u.Mission + "/" + u.ID
	}
	return u.ID
}

// Owner names whose proof it is: a unit's, or "(guard)".
func Owner(r mission.Report, p mission.PassedProof) string {
	if p.Unit == "" {
		return "(guard)"
	}
	return Name(r, mission.UnitReport{Mission: p.Mission, ID: p.Unit})
}

// Caveat is what must be said after a proof that passed, with a leading space, or "".
func Caveat(p mission.PassedProof) string {
	switch {
	case p.RanOn != "":
		return " (an effect's proof: it ran once, on " + Short(p.RanOn) + ")"
	case p.Flaky:
		return " (flaky)"
	}
	return ""
}
