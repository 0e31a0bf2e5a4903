package cli

import (
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// maxUnitSteps bounds the units that a page gives a step for. The JSON has them all.
const maxUnitSteps = 20

// unitStep is the one thing to do next for a unit.
type unitStep struct {
	Unit string `json:"unit"`
	// Action is answer, approve, retry or amend.
	Action  string `json:"action"`
	Command string `json:"command"`

	// parked is set if the unit is.
	parked   mission.ParkedUnit
	isEffect bool
}

// unitSteps returns a step for each unit that a resume alone would not get further.
func (a *app) unitSteps(r mission.Report) []unitStep {
	if r.Successor != "" {
		return nil
	}
	var steps []unitStep
	for _, p := range r.Parked {
		name := words.Name(r, mission.UnitReport{Mission: p.Mission, ID: p.Unit})
		switch {
		case p.Approved:
		case p.Question != "":
			steps = append(steps, unitStep{Unit: name, Action: "answer", Command: a.command("answer", r.Run, name, "TEXT"), parked: p})
		default:
			steps = append(steps, unitStep{Unit: name, Action: "approve", Command: a.command("approve", r.Run, "--task-id", p.Task), parked: p})
		}
	}
	for _, u := range r.Units {
		name := words.Name(r, u)
		switch {
		case u.Status != mission.Failed || u.Origin == fault.Infra || u.Cause == fault.Budget:
		case u.ByHand:
			steps = append(steps, unitStep{Unit: name, Action: "retry", Command: a.command("retry", r.Run, name, "--from", "REF")})
		case slices.ContainsFunc(r.Effects, func(e mission.Effect) bool { return e.Mission == u.Mission && e.Unit == u.ID }) && u.Cause == fault.Conflict:
			steps = append(steps, unitStep{Unit: name, Action: "retry", Command: a.command("retry", r.Run, name), isEffect: true})
		case u.Model != "":
			steps = append(steps, unitStep{Unit: name, Action: "retry", Command: a.command("retry", r.Run, name, "--hint", "TEXT")})
		default: // a command would only do the same again
			steps = append(steps, unitStep{Unit: name, Action: "amend", Command: a.command("amend", r.Run)})
		}
	}
	return steps
}

// addUnitSteps adds each unit's step to a page. The first of each kind comes with its alternatives.
func (a *app) addUnitSteps(r runResult, add func(why, command string)) {
	explained := map[string]bool{}
	for _, step := range r.Next[:min(len(r.Next), maxUnitSteps)] {
		isFirst := !explained[step.Action]
		explained[step.Action] = true
		also := func(when bool, why string, words ...string) {
			if when && isFirst {
				add(why, a.command(words...))
			}
		}
		p := step.parked
		also(p.Landing, "See what would land", "diff", r.Run, step.Unit)
		switch step.Action {
		case "answer":
			add("Answer", step.Command)
			also(p.Landing, "or take it as it is", "approve", r.Run, "--task-id", p.Task)
			also(p.Landing, "or reject", "reject", r.Run, "--task-id", p.Task)
		case "approve":
			add("Approve", step.Command)
			also(p.Uncertain, "or, if it is done", "approve", r.Run, "--task-id", p.Task, "--done")
			also(true, "or reject", "reject", r.Run, "--task-id", p.Task)
		case "retry":
			also(true, "Read the output", "logs", r.Run, step.Unit)
			add("Retry", step.Command)
			also(!step.isEffect, "or fix it by hand", "diff", r.Run, step.Unit, "--branch")
		case "amend":
			also(true, "Read the output", "logs", r.Run, step.Unit)
			add("Mend "+words.Line(step.Unit, 60)+", then", step.Command)
		}
	}
}
