package scaffold

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
)

// TaskUnit is the id of the one unit that a [Task] becomes.
const TaskUnit = "task"

// askForTest ends the prompt of a task whose proofs are the project's own checks.
const askForTest = `

The proofs are only the project's own checks, so only a new test among them can show that this was done. ` +
	`Add a test, among the project's tests, that fails without your change and passes with it. ` +
	`If no test could show this work, as with a refactoring, say so in your last message.`

// Task is work for an agent that needs no plan file, as `muster do` takes it.
type Task struct {
	// Text says what to do.
	Text string
	// Proofs are bash commands that pass once it is done. With none, the guards
	// are its proofs, and the agent is asked for a test that shows its work.
	Proofs []string
	// Setup and Guards, unless they are nil, replace those that are found.
	Setup, Guards []string
}

// Do runs a task as [mission.Run] runs a plan. The default for cfg.Goal is the
// task's text. To resume the run, call it again with cfg.Resume.
func Do(ctx context.Context, cfg mission.Config, t Task) (mission.Report, error) {
	cfg.Goal = cmp.Or(cfg.Goal, t.Text)
	opts, err := t.Options(ctx, cfg)
	if err != nil {
		return mission.Report{}, err
	}
	return mission.Run(ctx, cfg, opts.Plan())
}

// Options returns the task's plan, with the setup and guards that [Init] would find
// in the commit that a run of cfg starts from. The error matches [mission.ErrInvalid]
// if the task is empty, or nothing could judge it.
func (t Task) Options(ctx context.Context, cfg mission.Config) (mission.Options, error) {
	unit := mission.Unit{ID: TaskUnit, Prompt: strings.TrimSpace(t.Text), Proofs: t.Proofs}
	if unit.Prompt == "" {
		return mission.Options{}, invalid.Errorf("the task is empty: say what should be done")
	}
	p, err := Detect(ctx, cfg)
	if err != nil {
		return mission.Options{}, err
	}
	if t.Setup != nil {
		p.Setup = t.Setup
	}
	if t.Guards != nil {
		p.Guards = t.Guards
		p.firstTests = nil
	}
	if len(unit.Proofs) == 0 {
		unit.Prompt += askForTest
		unit.Proofs = slices.Concat(p.Guards, p.firstTests)
	}
	if len(unit.Proofs) == 0 {
		return mission.Options{}, invalid.Errorf("nothing could judge the work, as the task has no proof and the project has no guard: "+
			"add a command that passes once it is done, such as --proof '%s'", cmp.Or(p.proof, "make test"))
	}
	return mission.Options{Units: []mission.Unit{unit}, Setup: p.Setup, Guards: p.Guards}, nil
}
