package termview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/council"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/mission/internal/words"
)

// brief is how many rows of a list the page after a run shows.
const brief = 20

// Summary prints the page that ends a run: what was delivered, what failed and
// why, and what waits.
func (s Screen) Summary(r mission.Report) { s.report(r, false) }

// Status prints all that is known of a run.
func (s Screen) Status(r mission.Report) { s.report(r, true) }

func (s Screen) report(r mission.Report, full bool) {
	state := string(r.Status)
	if r.Origin != "" && (r.Status == mission.Failed || r.Status == mission.Refused) {
		state += " (" + string(r.Origin) + ")"
	}
	fmt.Fprintf(s.W, "%s %s\n", s.paint(bold, "Run "+words.Clean(r.Run)+":"), s.paint(colorOf(r.Status), words.Clean(state)))
	if full {
		s.field("goal", words.Title(r.Goal))
		s.field("repo", r.Repo)
		s.field("base", strings.TrimSpace(words.Short(r.Base)+" "+r.BaseRef))
		s.field("agent", r.Agent)
		s.field("sandbox", r.Sandbox)
		s.field("files", r.Dir)
		s.field("follows", r.Parent)
		s.field("goes on as", r.Successor)
	}
	if r.Branch != "" {
		s.field("branch", r.Branch+" at "+words.Short(r.Commit))
		if r.SnapshotOf != "" {
			s.field("holds", "your uncommitted changes as "+words.Short(r.Base)+", and then the work")
		}
	}
	if len(r.Uncarried) > 0 && r.Status != mission.Running {
		s.field("held back", cmp.Or(r.Branch, r.Inherits)+" stays as it was until these are back on the line: "+words.Line(strings.Join(r.Uncarried, ", "), 300))
	}
	s.field("units", words.Tally(r.Units))
	s.field("cost", words.Spending(r))
	if full {
		s.field("tokens", words.Tokens(r.Tokens))
	}
	if !r.Ended.IsZero() {
		s.field("time", elapsed(r.Ended.Sub(r.Started)))
	}
	failed := slices.DeleteFunc(slices.Concat(r.Units, r.Milestones), func(u mission.UnitReport) bool { return u.Error == "" || u.Status != mission.Failed })
	if r.Status == mission.Failed || r.Status == mission.Refused {
		s.field("why", ends(withoutRepeats(r, failed[:min(len(failed), 5)]), 40))
	}
	if !r.ResumeAt.IsZero() {
		s.field("resume at", r.ResumeAt.Local().Format(time.DateTime)+", when the usage limit ends")
	}
	s.effects("effect", r.Effects)
	s.cautions(r, full)
	s.units(r, full)
	s.summaries(r, full)
	for i, u := range failed {
		if !full && i == 5 {
			s.Printf("\nand %d more that failed", len(failed)-i)
			break
		}
		s.Heading("%s failed (%s)", words.Name(r, u), u.Origin)
		s.indented(u.Error, 16)
	}
	for i, ruling := range r.Rulings {
		// A change that comes again after a conflict is often read to the same effect.
		if i > 0 && ruling.Unit != "" && ruling.Unit == r.Rulings[i-1].Unit && ruling.Reasons() == r.Rulings[i-1].Reasons() && ruling.Verdict == r.Rulings[i-1].Verdict {
			continue
		}
		if full || ruling.Verdict != council.Go && (ruling.Unit == "" || r.Status != mission.Delivered) {
			s.ruling(ruling)
		}
	}
	s.notes(r, full)
	for i, p := range r.Parked {
		if !full && i == brief {
			s.Printf("\nand %d more that are parked", len(r.Parked)-i)
			break
		}
		s.parked(p)
	}
}

// withoutRepeats returns the run's error, less what the page prints further
// down: a unit's error, or the council's reasons. It depends on no wording.
func withoutRepeats(r mission.Report, failed []mission.UnitReport) string {
	if slices.ContainsFunc(failed, func(u mission.UnitReport) bool { return strings.HasSuffix(r.Error, u.Error) }) {
		return ""
	}
	if n := len(r.Rulings); n > 0 && r.Rulings[n-1].Verdict != council.Go {
		return strings.TrimRight(strings.Replace(r.Error, r.Rulings[n-1].Reasons(), "", 1), ": \n")
	}
	return r.Error
}

func (s Screen) indented(text string, lines int) {
	s.Printf("  %s", strings.ReplaceAll(ends(text, lines), "\n", "\n  "))
}

// summaries prints what the agents say of their work. After a run, only the first few do.
func (s Screen) summaries(r mission.Report, full bool) {
	shown := 0
	for _, u := range r.Units {
		if u.Summary == "" {
			continue
		}
		shown++
		if !full && shown > 5 {
			s.Printf("\nand more agents' accounts, which `status` shows")
			return
		}
		s.Heading("The agent of %s says", words.Name(r, u))
		s.indented(u.Summary, 16)
	}
}

func (s Screen) effects(label string, effects []mission.Effect) {
	for _, e := range effects[max(0, len(effects)-brief):] {
		s.field(label, fmt.Sprintf("%s ran on %s, in run %s: %s", e.Unit, words.Short(e.RanOn), e.Run, words.Line(words.Exact(e.Command), 200)))
	}
}

func (s Screen) cautions(r mission.Report, full bool) {
	cautions := words.Cautions(r)
	for i, c := range cautions {
		if !full && i == 5 {
			s.Printf("\nand %d more like these", len(cautions)-i)
			break
		}
		s.Heading("%s %s", c.Unit, c.Title)
		for _, line := range c.Lines {
			s.Printf("  %s", words.Line(line, 300))
		}
		if c.OldFailures != "" && (full || c.Waits) {
			s.field("old tests", ends(c.OldFailures, 16))
		}
	}
}

func (s Screen) units(r mission.Report, full bool) {
	units := slices.Concat(r.Units, r.Milestones)
	all := len(units)
	if !full && all > brief {
		units = slices.DeleteFunc(units, func(u mission.UnitReport) bool { return u.Status == mission.Delivered || u.Status == mission.Skipped })
		units = units[:min(len(units), brief)]
	}
	if len(units) == 0 {
		return
	}
	approved := map[ids.Unit]bool{}
	for _, p := range r.Parked {
		approved[ids.Task(p.Task).Unit()] = p.Approved
	}
	var rows [][]string
	for _, u := range units {
		var notes []string
		if approved[u.UnitID()] {
			notes = append(notes, "approved")
		}
		if u.Status == mission.Pending && u.Step != "" {
			notes = append(notes, string(u.Step))
		}
		if u.Evidence == mission.NothingBroke || full && u.Evidence != "" {
			notes = append(notes, words.Evidence(u.Evidence))
		}
		if u.Question != "" {
			notes = append(notes, "asks")
		}
		if u.ByHand {
			notes = append(notes, "by hand")
		}
		if u.Fate == mission.Kept {
			notes = append(notes, "kept")
		}
		if u.Cached {
			notes = append(notes, "cached")
		}
		if u.Attempts > 1 {
			notes = append(notes, words.Count(u.Attempts, "attempt"))
		}
		if u.SupersededBy != "" {
			notes = append(notes, "superseded by "+u.SupersededBy)
		}
		cost := ""
		if u.Cost.Float() > 0 {
			cost = u.Cost.String()
		}
		rows = append(rows, []string{words.Name(r, u), string(u.Status), words.Short(u.Commit), u.Model, cost, strings.Join(notes, ", ")})
	}
	s.Printf("")
	s.Table("  ", rows)
	if len(units) < all {
		s.Printf("  and %d more", all-len(units))
	}
}

func (s Screen) ruling(r mission.Ruling) {
	subject := r.Mission
	if r.Unit != "" {
		subject = "the change of " + r.Unit
	}
	verdict := string(r.Verdict)
	if r.Unreached {
		verdict += ", for want of votes; a resume asks again"
	}
	s.Heading("Council on %s: %s", subject, verdict)
	for _, v := range r.Votes {
		s.field(cmp.Or(words.Line(string(v.Verdict), 10), "no vote"), v.Member+prefixed(": ", cmp.Or(v.Error, v.Reason)))
	}
}

func (s Screen) notes(r mission.Report, full bool) {
	var notes []string
	for _, u := range r.Units {
		for _, proof := range u.OwnTests {
			notes = append(notes, fmt.Sprintf("%s wrote the tests behind its proof `%s`", words.Name(r, u), proof))
		}
		if edited := words.Edited(u); len(edited) > 0 {
			notes = append(notes, fmt.Sprintf("%s edited what judges it: %s", words.Name(r, u), strings.Join(edited, ", ")))
		}
		for i, try := range u.Tries {
			if full && try.Failure != "" {
				notes = append(notes, fmt.Sprintf("try %d of %s, by %s: %s", i+1, words.Name(r, u), try.Model, try.Failure))
			}
		}
		if full && u.CacheMiss != "" {
			notes = append(notes, fmt.Sprintf("%s missed the cache: %s", words.Name(r, u), u.CacheMiss))
		}
	}
	if !full && len(notes) > brief {
		notes = append(notes[:brief], fmt.Sprintf("and %d more", len(notes)-brief))
	}
	for _, command := range r.Flaky {
		notes = append(notes, fmt.Sprintf("`%s` is flaky: it both failed and passed on one tree", command))
	}
	notes = append(notes, r.Warnings...)
	if len(notes) > 0 {
		s.Heading("Notes")
	}
	for _, note := range notes {
		s.Printf("  %s", words.Line(note, 500))
	}
}

func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}

// ends keeps the first lines of a text, which say what failed, and the last,
// which say how.
func ends(text string, limit int) string {
	lines := strings.Split(strings.TrimSpace(words.Clean(text)), "\n")
	if head := limit / 4; len(lines) > limit {
		lines = slices.Concat(lines[:head], []string{fmt.Sprintf("… %d lines …", len(lines)-limit)}, lines[len(lines)-limit+head:])
	}
	for i, line := range lines {
		if len(line) > 2000 {
			lines[i] = words.Line(line, 2000)
		}
	}
	return strings.Join(lines, "\n")
}
