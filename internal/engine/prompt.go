package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/message"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/ids"
)

// maxRivals bounds the other units that are named to explain a conflict.
const maxRivals = 5

const judgingRules = `
Run "$MUSTER_CHECK" to have your work so far judged as it will be at the end. Later it must also hold together with the other work of this run.

You may edit tests, and what else judges the work, where the task calls for it. Your code is also run against them as they were:
- A test or a check that fails now must pass as it is written. Only if it is itself wrong, mend it, and say why in the file named by $MUSTER_ASK: somebody then reads that before your change lands.
- If the task contradicts a test that passes now, update that test; you need not ask.
- A new test should fail without your code.

Somebody reads your change before it lands if it contradicts, removes or skips a passing test, changes the CI configuration, or has product code sense a test run, tamper with the test runner or exit on import. Do these only if the task calls for it.
`

const endingRules = `
If you cannot go on without a decision that is not yours to make, or the task itself is wrong, write your question to the file named by $MUSTER_ASK, and stop. That is no failure: your files are kept, and you go on from them once a person has answered. Anything in that file can make the work wait, so put no other notes there.

If nothing needs changing, change nothing, and say why in your last message.

Your last message goes to the person who runs this, and to the next attempt if there is one. Say in a few sentences what you did, and what you assumed, could not check or left undone.
`

// document is a prompt in the making.
type document struct{ strings.Builder }

// section adds a heading and its text, unless that is blank.
func (d *document) section(title, body string) {
	body = strings.TrimSpace(body)
	if body != "" {
		fmt.Fprintf(d, "# %s\n\n%s\n\n", title, body)
	}
}

// brief is the start of every prompt: the goal, the contract and the project.
func (e *Engine) brief(ctx context.Context, commit ids.Commit) (string, error) {
	project, err := e.cfg.Repo.Context(ctx, commit)
	if err != nil {
		return "", err
	}
	var d document
	d.section("Goal of the whole run", e.cfg.Run.Goal)
	d.section("Contract, which holds for all of the work", e.cfg.Run.Contract)
	d.section("The project's own instructions", project.Instructions)
	d.section("Default branch", e.cfg.Run.DefaultBranch)
	d.section("Files", project.FileMap)
	return d.String(), nil
}

// instructions is the whole prompt of an attempt.
func (t *turn) instructions(ctx context.Context) (string, error) {
	w := t.w
	briefing, err := w.x.briefing()
	if err != nil {
		return "", err
	}
	near, err := w.x.engine.cfg.Repo.Near(ctx, w.start.From, w.unit.Paths, w.unit.Prompt+"\n"+strings.Join(w.unit.Proofs, "\n"))
	if err != nil {
		return "", err
	}
	protected := w.x.rules.Describe(rulesOf(w.unit))
	var d document
	d.WriteString(briefing)
	d.section("Files and instructions near your task", near)
	d.section("Your task: "+w.unit.ID.Name(), w.unit.Prompt)
	proofs := "Change the files in the working directory, and do only this task. There is no need to commit. " +
		"Your change is accepted only if each of these proofs passes in a clean checkout of it:\n\n"
	for _, command := range w.unit.Proofs {
		proofs += text.Fenced(command)
	}
	if len(w.x.mission.Guards) > 0 {
		proofs += "\nThese guards pass now, and must pass with your change:\n\n"
		for _, command := range w.x.mission.Guards {
			proofs += text.Fenced(command)
		}
	}
	judging := proofs + judgingRules
	if len(w.unit.Unprotect) > 0 {
		judging += "The plan accepts such edits in advance in: " + strings.Join(w.unit.Unprotect, ", ")
	}
	d.section("How it is judged", judging)
	if len(protected) > 0 {
		d.section("What you may not change", "- "+strings.Join(protected, "\n- "))
	}
	ending, err := t.ending(ctx)
	if err != nil {
		return "", err
	}
	d.section("How to end", ending)
	t.addPast(&d)
	if t.setupFailure != "" {
		d.section("Setup has not run", "The project's setup fails with your change as it stands, so what it installs is missing here. "+
			"Mend that; \"$MUSTER_CHECK\" runs the setup.\n\n"+text.Fenced(t.setupFailure))
	}
	if len(t.conflicts) > 0 {
		rivals, err := w.rivals(ctx, w.plan.Kept.From, t.conflicts)
		if err != nil {
			return "", err
		}
		d.section("Conflicts to resolve", fmt.Sprintf("Other work landed meanwhile. Both sides are between conflict markers in: %s. "+
			"The first is what landed, and the second is yours. Keep the intent of both, and remove the markers.\n\n%s",
			strings.Join(t.conflicts, ", "), rivals))
	}
	return d.String(), nil
}

// ending says how to end, with a commit message if the unit needs one.
func (t *turn) ending(ctx context.Context) (string, error) {
	if !message.NeedsAgent(t.w.unit) {
		return endingRules, nil
	}
	style, err := t.w.x.engine.commits.style(ctx)
	body := endingRules + "\n" + style.Request() + "\n"
	if len(style.Examples) > 0 {
		body += "\n" + text.Fenced(strings.Join(style.Examples, "\n"))
	}
	return body, err
}

// addPast tells the agent of the unit's earlier attempts, and of what people have said.
func (t *turn) addPast(d *document) {
	state := t.w.state
	if !t.kept.Empty() {
		body := fmt.Sprintf("The working directory holds a change for this task; `git diff %s` shows it. Go on from there.\n", t.kept.From.Short())
		if t.unfinished {
			body += "You were stopped before you had finished.\n"
		}
		if state.Summary != "" {
			body += "\nThe last report on it was:\n\n" + text.Fenced(state.Summary)
		}
		d.section("Your work so far", body)
	}
	switch question := t.lastQuestion(); {
	case question != "" && t.kept.Empty():
		// To ask is no failure, so the agent is not sent looking for another way.
		body := "The working directory holds nothing of it.\n\n"
		if state.Feedback != "" && !strings.HasSuffix(state.Feedback, question) {
			body += text.Fenced(state.Feedback)
		}
		if state.Summary != "" {
			body += "Its report was:\n\n" + text.Fenced(state.Summary)
		}
		d.section("Your previous attempt stopped to ask", body)
	case question != "" && state.Feedback != "":
		d.section("Your previous attempt stopped to ask", "As the work stood then:\n\n"+text.Fenced(state.Feedback))
	case state.Feedback != "":
		body := text.Fenced(state.Feedback)
		if t.kept.Empty() {
			body = "The working directory holds nothing of it.\n\n" + body
		}
		if t.kept.Empty() && state.Summary != "" {
			body += "\nIts report follows. Use what it learnt, and consider another way.\n\n" + text.Fenced(state.Summary)
		}
		d.section("Your previous attempt was not accepted", body)
	}
	var said strings.Builder
	for _, steer := range state.Advice {
		switch {
		case steer.Question != "":
			fmt.Fprintf(&said, "You asked:\n\n%s\nThe answer is:\n\n%s\n", text.Fenced(steer.Question), text.Fenced(steer.Text))
		case steer.Text != "":
			fmt.Fprintf(&said, "A hint:\n\n%s\n", text.Fenced(steer.Text))
		}
	}
	if kept := t.w.plan.Kept; kept.Asks && !kept.Intact {
		fmt.Fprintf(&said, "You asked:\n\n%s\nThey leave that to your judgement. Say in your last message what you chose.\n", text.Fenced(kept.Objection))
	}
	d.section("From the person who runs this, which outranks the task where they differ", said.String())
}

// lastQuestion is the question with which the previous attempt ended, if any.
func (t *turn) lastQuestion() string {
	if steer := t.w.state.Latest.Steer; steer != nil {
		return steer.Question
	}
	if kept := t.w.plan.Kept; kept.Asks && !kept.Intact {
		return kept.Objection
	}
	return ""
}

// rivals states the intent of the latest units, landed since from, that
// changed one of the files.
func (w *worker) rivals(ctx context.Context, from ids.Commit, files []string) (string, error) {
	wanted := map[string]bool{}
	for _, path := range files {
		wanted[path] = true
	}
	var body strings.Builder
	e := w.x.engine
	line := e.queue.Line().Entries
	for i, found := len(line)-1, 0; i >= 0 && line[i].Commit != from && found < maxRivals; i-- {
		changes, err := e.cfg.Repo.Changes(ctx, line[i].From, line[i].Snapshot)
		if err != nil {
			return "", err
		}
		for _, c := range changes {
			if wanted[c.Path] {
				found++
				body.WriteString(intent(e.missions().Unit(line[i].Unit), w.unit))
				break
			}
		}
	}
	return body.String(), nil
}

// intent tells reader what another unit set out to do.
func intent(u, reader *spec.Unit) string {
	if isPrivate(u, reader) {
		return fmt.Sprintf("The unit %s landed; its task is private.\n", u.ID.Name())
	}
	return fmt.Sprintf("The unit %s landed, with this task:\n%s", u.ID.Name(), text.Fenced(u.Task()))
}

// isPrivate reports whether u's text must be kept from reader's model.
func isPrivate(u, reader *spec.Unit) bool { return u.Local && !reader.Local }
