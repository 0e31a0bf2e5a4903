package pullrequest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/mission/internal/words"
)

// Body is a run's evidence in Markdown. Text from plans and models goes in code
// spans, where it can neither mention a person nor close an issue.
func Body(r mission.Report) string {
	var b strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	cautions := words.Cautions(r)
	for i, c := range cautions {
		if b.Len() > 15_000 {
			say("**And %d more like these.**\n", len(cautions)-i)
			break
		}
		say("**%s %s:**\n- %s\n", code(c.Unit), c.Title, codes(c.Lines, "\n- "))
	}
	say("Each guard and proof below passed in a fresh checkout of %s, unless it says otherwise.\n", r.Commit)
	if r.Status != mission.Delivered {
		say("**This is not all of the plan: the run is %s.**\n", r.Status)
	}
	say("- Run: %s, from %s", code(r.Run), r.Base)
	say("- Units: %s", words.Tally(r.Units))
	say("- Cost: %s", words.Spending(r))
	if tokens := words.Tokens(r.Tokens); tokens != "" {
		say("- Tokens: %s", tokens)
	}
	say("- Sandbox: %s", code(r.Sandbox))
	passed := map[ids.Unit][]string{} // the guards are under the empty name
	for _, p := range r.Passed {
		owner := ids.Mission(p.Mission).Unit(p.Unit)
		passed[owner] = append(passed[owner], code(p.Command)+words.Caveat(p))
	}
	for _, m := range r.Missions {
		say("- Spec of %s: %s", m.ID, code(m.Hash))
		if guards := passed[ids.Mission(m.ID).Unit("")]; len(guards) > 0 {
			say("- Guards: %s", strings.Join(guards, ", "))
		}
	}
	for _, command := range r.Flaky {
		say("- Flaky: %s", code(command))
	}
	for _, e := range r.Effects[:min(len(r.Effects), 20)] {
		say("- Effect: %s ran on %s, in run %s", code(e.Unit), words.Short(e.RanOn), code(e.Run))
	}

	// GitHub keeps 65,536 characters, so what needs attention comes first.
	units := slices.Concat(r.Units, r.Milestones)
	rank := map[mission.Status]int{mission.Delivered: 1, mission.Skipped: 1}
	slices.SortStableFunc(units, func(a, b mission.UnitReport) int { return rank[a.Status] - rank[b.Status] })
	say("\n| Unit | Status | Commit | Model | Attempts | Proofs |\n|---|---|---|---|---|---|")
	for i, u := range units {
		if b.Len() > 40_000 {
			say("\nand %d more.", len(units)-i)
			break
		}
		proofs := slices.Clone(passed[u.UnitID()])
		if u.SupersededBy != "" {
			proofs = append(proofs, "Superseded by "+code(u.SupersededBy))
		}
		if u.Evidence != "" {
			proofs = append(proofs, "Evidence: "+words.Evidence(u.Evidence))
		}
		if edited := words.Edited(u); len(edited) > 0 {
			proofs = append(proofs, "It edited "+codes(edited, ", "))
		}
		if len(u.OwnTests) > 0 {
			proofs = append(proofs, "It wrote the tests behind "+codes(u.OwnTests, ", "))
		}
		if u.ByHand {
			proofs = append(proofs, "A person made this change")
		}
		if u.Question != "" {
			proofs = append(proofs, "It asks: "+code(u.Question))
		}
		if u.Status == mission.Failed {
			firstLine, _, _ := strings.Cut(u.Error, "\n")
			proofs = append(proofs, "Failed: "+code(firstLine))
		}
		say("| %s | %s | %s | %s | %d | %s |", code(words.Name(r, u)), u.Status, words.Short(u.Commit), code(u.Model), u.Attempts, strings.ReplaceAll(strings.Join(proofs, "<br>"), "|", `\|`))
	}
	for _, u := range r.Units {
		if u.Summary != "" && b.Len() < 50_000 {
			say("\n**The agent's own account of %s:**\n\n%s", code(words.Name(r, u)), block(u.Summary, 2000))
		}
	}
	for _, ruling := range r.Rulings {
		if b.Len() > 55_000 {
			break
		}
		say("\n**Council on %s: %s**\n", code(cmp.Or(ruling.Unit, ruling.Mission)), ruling.Verdict)
		for _, v := range ruling.Votes {
			say("- %s %s %s", code(v.Member), cmp.Or(v.Verdict, "gave no vote"), code(cmp.Or(v.Error, v.Reason)))
		}
	}
	say("\n<details><summary>Goal</summary>\n\n%s\n\n</details>", block(r.Goal, 5000))
	return b.String()
}

// block quotes up to limit bytes of text as a code block that nothing in it can close.
func block(s string, limit int) string {
	return strings.TrimSpace(text.Fenced(strings.TrimSpace(words.Clean(words.Clip(s, limit)))))
}

func code(s string) string {
	s = words.Line(s, 300)
	if s == "" {
		return ""
	}
	if fence := text.Backticks(s, 1); len(fence) > 1 {
		return fence + " " + s + " " + fence
	}
	return "`" + s + "`"
}

func codes(texts []string, separator string) string {
	spans := make([]string, len(texts))
	for i, text := range texts {
		spans[i] = code(text)
	}
	return strings.Join(spans, separator)
}
