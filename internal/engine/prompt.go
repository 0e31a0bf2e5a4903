package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/land"
)

// maxRivals bounds the other units that are named to explain a conflict.
const maxRivals = 5

// document is a prompt in the making.
type document struct{ strings.Builder }

// section adds a heading and its text, unless that is blank.
func (d *document) section(title, text string) {
	if text = strings.TrimSpace(text); text != "" {
		fmt.Fprintf(d, "# %s\n\n%s\n\n", title, text)
	}
}

// fenced quotes text as a code block that nothing in it can close.
func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}

// brief is the start of every prompt: the goal, the contract and the project.
func (e *Engine) brief(ctx context.Context, commit string) (string, error) {
	project, err := e.cfg.Repo.Context(ctx, commit)
	if err != nil {
		return "", err
	}
	var d document
	d.section("Goal of the whole run", e.cfg.Meta.Goal)
	d.section("Contract, which holds for all of the work", e.cfg.Meta.Contract)
	d.section("The project's own instructions", project.Instructions)
	d.section("Default branch", e.cfg.Meta.DefaultBranch)
	d.section("Files", project.FileMap)
	return d.String(), nil
}

// instructions is the whole prompt of an attempt.
func (t *attempt) instructions(ctx context.Context, kept carry, start string, conflicts []string) (string, error) {
	briefing, err := t.briefing()
	if err != nil {
		return "", err
	}
	protected, err := t.rules.Describe(ctx, t.u.Rules(), t.From)
	if err != nil {
		return "", err
	}
	var d document
	d.WriteString(briefing)
	d.section("Your task: "+t.u.Name, t.u.Task.Prompt)
	proofs := "Change the files in the working directory, and do only this task. There is no need to commit. " +
		"Your change is accepted only if each of these commands passes in a clean checkout of it:\n\n"
	for _, command := range t.u.Args.Proofs {
		proofs += fenced(command)
	}
	if len(t.m.Guards) > 0 {
		proofs += "\nThese pass now, and must stay passing:\n\n"
		for _, command := range t.m.Guards {
			proofs += fenced(command)
		}
	}
	d.section("How it is judged", proofs)
	if len(protected) > 0 {
		d.section("What you may not change", "- "+strings.Join(protected, "\n- "))
	}
	if t.a.Feedback != "" {
		state := "The working directory holds nothing of it."
		if start != t.From {
			state = fmt.Sprintf("Its change is in the working directory; `git diff %.12s` shows it.", t.From)
		}
		d.section("Your previous attempt was not accepted", state+"\n\n"+fenced(t.a.Feedback))
	}
	if len(conflicts) > 0 {
		rivals, err := t.rivals(ctx, kept.From, conflicts)
		if err != nil {
			return "", err
		}
		d.section("Conflicts to resolve", fmt.Sprintf("Other work landed meanwhile. Both sides are between conflict markers in: %s. "+
			"The first is what landed, and the second is yours. Keep the intent of both, and remove the markers.\n\n%s",
			strings.Join(conflicts, ", "), rivals))
	}
	return d.String(), nil
}

// rivals states the intent of the latest units, landed since from, that
// changed one of the files.
func (t *attempt) rivals(ctx context.Context, from string, files []string) (string, error) {
	wanted := map[string]bool{}
	for _, path := range files {
		wanted[path] = true
	}
	var text strings.Builder
	line := t.queue.State().Line
	for i, found := len(line)-1, 0; i >= 0 && line[i].Commit != from && found < maxRivals; i-- {
		changes, err := t.cfg.Repo.Changes(ctx, line[i].From, line[i].Snapshot)
		if err != nil {
			return "", err
		}
		for _, c := range changes {
			if wanted[c.Path] {
				found++
				text.WriteString(intent(t.unit(line[i].Unit), t.u))
				break
			}
		}
	}
	return text.String(), nil
}

// intent tells reader what another unit set out to do.
func intent(u, reader *Unit) string {
	if private(u, reader) {
		return fmt.Sprintf("The unit %s landed; its task is private.\n", u.Name)
	}
	return fmt.Sprintf("The unit %s landed, with this task:\n%s", u.Name, fenced(u.Task.Prompt+u.Task.Command))
}

// private reports whether u's text must be kept from reader's model.
func private(u, reader *Unit) bool { return u != nil && u.Args.Local && !reader.Args.Local }

func conflictLine(files []string) string {
	return "its change conflicts with work that landed meanwhile, in " + strings.Join(files, ", ")
}

// brokeText tells u which proof its change broke.
func (e *Engine) brokeText(u *Unit, f *land.Failure) string {
	switch owner := e.unit(f.Owner); {
	case owner == nil:
		return "its change broke the guard " + f.Error()
	case owner == u:
		return "together with work that landed meanwhile, its change fails its proof " + f.Error()
	case private(owner, u) && u.prompted():
		return "its change broke a proof of the local unit " + owner.Name + ", whose output is private"
	default:
		return "its change broke a proof of " + owner.Name + ", " + f.Error()
	}
}
