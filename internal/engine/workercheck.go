package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm/job"
)

// answerCheck answers an agent that submits its work so far. It takes the snapshot
// through the gates that the finished change will meet on the tip that it started
// from. Its passes are remembered for those gates.
func (w *worker) answerCheck(ctx context.Context, snapshot job.Result) (job.Verdict, error) {
	change, err := w.changeOf(ctx, snapshot)
	if err != nil {
		return job.Verdict{}, err
	}
	// A kill leaves no snapshot but this. A job on another machine outlives the kill.
	if !change.Empty() && !w.x.engine.cfg.Attaches && w.unit.Candidates < 2 {
		if err := w.recordUnfinished(ctx, change); err != nil {
			return job.Verdict{}, err
		}
	}
	return w.check(ctx, change, w.x.mission.CheckWithAccess)
}

// check takes a change through the gates. Without withAccess, it leaves out what has
// more access than the agent.
func (w *worker) check(ctx context.Context, change event.Change, withAccess bool) (job.Verdict, error) {
	// Setup runs the agent's code too, and the agent would read what came of that.
	setup := w.x.mission.Setup.Access
	setupWithheld := len(setup.Env)+len(setup.Files) > 0 && !withAccess
	screen := w.screen
	if setupWithheld {
		screen = w.holdToRules
	}
	change, refused, err := screen(ctx, change)
	if err != nil {
		return job.Verdict{}, err
	}
	if refused != nil {
		return failedCheck(refused.Feedback), nil
	}
	j := w.x.newJudging(w.unit, change)
	j.forCheck = true
	needs := w.proofsOfNeeds()
	var notes []string
	for _, runs := range []*[]land.Run{&j.proofs, &j.guards, &needs} {
		*runs = slices.DeleteFunc(*runs, func(r land.Run) bool {
			withheld := setupWithheld || !withAccess && w.needsMoreAccess(r.Proof)
			if withheld {
				notes = append(notes, fmt.Sprintf("Not run here, as it needs access that the plan keeps from you: `%s`", r.Proof.Command))
			}
			return withheld
		})
	}
	if err := j.prepare(ctx); err != nil {
		return job.Verdict{}, err
	}
	var runs []land.Run
	for i, r := range slices.Concat(j.proofs, j.guards, needs) {
		isJudged := i < len(j.proofs)+len(j.guards) && !change.Empty()
		r.Clean = isJudged && j.lacksCleanRun(r)
		if !slices.ContainsFunc(runs, func(other land.Run) bool { return other.Proof == r.Proof }) {
			runs = append(runs, r)
		}
	}
	if len(runs) == 0 {
		return job.Verdict{Passed: true, Text: "No proof could be run for you, so run what you can yourself.\n" + strings.Join(notes, "\n")}, nil
	}
	failures, err := w.probe(ctx, runs, change)
	if err != nil {
		return job.Verdict{}, err
	}
	if len(failures) > 0 {
		return failedCheck(strings.Join(slices.Concat(failures, notes), "\n") + ignoredText(change)), nil
	}
	if change.Empty() {
		return job.Verdict{Passed: true, Text: strings.Join(append(notes, "Passed, though nothing has changed yet."), "\n")}, nil
	}
	vetted, back, err := j.judge(ctx)
	if err != nil {
		return job.Verdict{}, err
	}
	if back != nil {
		return failedCheck(back.Feedback), nil
	}
	headline := "Passed."
	if len(notes) > 0 {
		headline = "What could be run has passed."
	}
	if len(vetted.Contested) > 0 {
		notes = append(notes, "It will not land until somebody has read it, as:\n- "+strings.Join(vetted.Contested, "\n- ")+
			"\nIf the task calls for that, you are done. If not, undo it.")
	}
	return job.Verdict{Passed: true, Text: strings.Join(append([]string{headline}, notes...), "\n")}, nil
}

func failedCheck(why string) job.Verdict { return job.Verdict{Text: "Failed: " + why} }

// proofsOfNeeds returns the proofs of the units that this one builds on, as far as
// they bind it and its agent may see them.
func (w *worker) proofsOfNeeds() []land.Run {
	var runs []land.Run
	binding := w.x.engine.queue.Binding()
	for _, need := range w.unit.Needs {
		if !binding[need.ID] || need.IsEffect() || isPrivate(need, w.unit) || slices.Contains(w.unit.Supersedes, need.ID) {
			continue
		}
		for _, command := range need.Proofs {
			runs = append(runs, land.Run{Proof: need.Proof(command), Owner: need.ID})
		}
	}
	return runs
}

// needsMoreAccess reports whether a proof has access that the agent lacks. The proof
// runs the agent's code, which would then have it.
func (w *worker) needsMoreAccess(p event.Proof) bool {
	a := w.x.engine.missions().Setting(p).Access
	return len(a.Env)+len(a.Files) > 0 || a.Network && !w.unit.Access.Network
}

// probe runs the proofs and guards on the change, and words each failure.
func (w *worker) probe(ctx context.Context, runs []land.Run, change event.Change) ([]string, error) {
	e := w.x.engine
	texts := make([]string, len(runs))
	group, ctx := e.prover.groupFor(ctx, runs...)
	for i, r := range runs {
		group.Go(func() error {
			failure, err := e.queue.Probe(ctx, r.On(change.Snapshot))
			if failure == nil || err != nil {
				return err
			}
			if r.Owner == w.unit.ID {
				texts[i] = "the proof " + failure.Error()
				return nil
			}
			// What other work has broken, or superseded, is not this agent's to mend.
			before, err := e.prover.observe(ctx, r.Before(change.From))
			if err == nil && before.Passed() {
				texts[i] = w.x.brokeText(w.unit, failure)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" }), err
}
