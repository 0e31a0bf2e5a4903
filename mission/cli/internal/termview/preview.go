package termview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// Preview prints what a run is about to do. Unless full is set, long lists are
// cut and the units' details are left out.
func (s Screen) Preview(p mission.Preview, full bool) {
	title := "The plan starts by asking an agent, so its units are not known yet"
	if p.Mission != "" {
		title = fmt.Sprintf("%s: %s", p.Mission, words.Count(len(p.Units), "unit"))
	}
	fmt.Fprintln(s.W, s.paint(bold, words.Clean(title)))
	for _, warning := range p.Warnings {
		s.field("warning", warning)
	}
	s.field("question", ends(p.Question, 12))
	s.field("amends", p.Amends)
	s.field("repo", p.Repo)
	s.field("base", strings.TrimSpace(words.Short(p.Base)+" "+p.BaseRef))
	s.Snapshot(p, full)
	s.field("left out", Uncommitted(p.Uncommitted))
	s.field("branch", p.Branch)
	s.field("signing", p.Signing)
	s.field("agent", p.Agent)
	s.field("sandbox", p.Sandbox)
	s.field("council", strings.Join(p.Council, ", "))
	cost := "at most " + p.MaxCost.String()
	if p.Unmetered {
		cost = "the agent is unmetered, so the budget does not bound it; the rest costs " + cost
	}
	s.field("cost", cost)
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		s.field("env", words.Exact(name+"="+p.Env[name]))
	}
	for _, command := range p.Setup {
		s.field("setup", words.Exact(command))
	}
	for _, command := range p.Guards {
		s.field("guard", words.Exact(command))
	}
	s.Fates(p)
	if full {
		s.field("protected", strings.Join(p.Protected, "\n"))
		for _, u := range p.Units {
			s.unitPreview(u)
		}
		return
	}
	var rows [][]string
	for i, u := range p.Units {
		// Those that park or leave the sandbox are what a person confirms.
		reach := access(u.Access)
		if i < 2*brief || (u.Parks != "" || reach != "") && len(rows) < 5*brief {
			note := strings.TrimSpace(prefixed("(parks: ", suffixed(u.Parks, ") ")) + prefixed("(gets ", suffixed(reach, ")")))
			rows = append(rows, []string{u.ID, string(u.Tier), u.Model, note + " " + words.Exact(cmp.Or(u.Prompt, "$ "+u.Command))})
		}
	}
	if len(rows) > 0 {
		s.Printf("")
		s.Table("  ", rows)
	}
	if len(rows) < len(p.Units) {
		s.Printf("  and %d more; --dry-run lists them all", len(p.Units)-len(rows))
	}
}

// Fates prints what an amendment makes of each unit. It prints nothing for another run.
func (s Screen) Fates(p mission.Preview) {
	names := map[mission.Fate][]string{}
	for _, u := range p.Units {
		names[u.Fate] = append(names[u.Fate], u.ID+prefixed(" (", suffixed(u.Why, ")")))
	}
	list := func(label string, items []string) {
		if more := len(items) - 5*brief; more > 0 {
			items = append(items[:5*brief:5*brief], fmt.Sprintf("and %d more", more))
		}
		s.field(label, strings.Join(items, ", "))
	}
	list("kept", names[mission.Kept])
	list("re-proved", names[mission.ProvedAgain])
	list("redone", names[mission.Redone])
	list("new", names[mission.New])
	list("dropped", p.Dropped)
	s.effects("earlier", p.Effects)
}

func (s Screen) unitPreview(u mission.UnitPreview) {
	local := ""
	if u.Local {
		local = ", local"
	}
	s.Heading("%s (%s%s%s)", u.ID, u.Tier, prefixed(", ", u.Model), local)
	s.field("parks", u.Parks)
	s.field("needs", strings.Join(u.Needs, ", "))
	s.field("item", pathName(u.Item))
	s.field("command", words.Exact(u.Command))
	s.field("prompt", ends(words.Exact(u.Prompt), 12))
	for _, proof := range u.Proofs {
		s.field("proof", words.Exact(proof))
	}
	s.field("paths", strings.Join(u.Paths, ", "))
	s.field("unprotect", strings.Join(u.Unprotect, ", "))
	s.field("access", access(u.Access))
}

// Uncommitted names the changes that a run will not see, or is "" for none.
func Uncommitted(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	names := strings.Join(paths[:min(len(paths), 8)], ", ")
	if len(paths) > 8 {
		names += fmt.Sprintf(" and %d more", len(paths)-8)
	}
	return "uncommitted changes to " + names
}

func suffixed(s, suffix string) string {
	if s == "" {
		return ""
	}
	return s + suffix
}
