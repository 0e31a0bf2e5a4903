package planner

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/mission/scaffold"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

//go:embed prompt.md
var instructions string

// rounds is how many plans are asked for before the last one's faults stand.
const rounds = 5

const maxAssumption = 1000

// answer is the part of a plan that an agent may write. It has no access, so
// nothing that runs before the review can be handed a secret.
type answer struct {
	Setup  []string     `json:"setup,omitempty" yaml:"setup,omitempty"`
	Guards []string     `json:"guards,omitempty" yaml:"guards,omitempty"`
	Units  []answerUnit `json:"units" yaml:"units"`
	// Assumptions are for the person who reviews the plan, and Notes for the next draft.
	Assumptions []string `json:"assumptions,omitempty" yaml:"-"`
	Notes       string   `json:"notes,omitempty" yaml:"-"`
}

type answerUnit struct {
	ID             string   `json:"id" yaml:"id" jsonschema:"A short name of letters, digits and hyphens."`
	Needs          []string `json:"needs,omitempty" yaml:"needs,omitempty,flow"`
	Tier           string   `json:"tier,omitempty" yaml:"tier,omitempty"`
	Markers        []string `json:"markers,omitempty" yaml:"markers,omitempty,flow"`
	Prompt         string   `json:"prompt,omitempty" yaml:"prompt,omitempty"`
	Command        string   `json:"command,omitempty" yaml:"command,omitempty"`
	Proofs         []string `json:"proofs" yaml:"proofs"`
	Paths          []string `json:"paths,omitempty" yaml:"paths,omitempty"`
	Unprotect      []string `json:"unprotect,omitempty" yaml:"unprotect,omitempty"`
	AlreadyPassing string   `json:"already_passing,omitempty" yaml:"already_passing,omitempty"`
}

// Options say how a plan is written.
type Options struct {
	// Tier picks the model that writes it. The default is T3.
	Tier tier.Tier
	// Progress, if set, is told of each round, and of the plan's assumptions. The line may hold any text that a command printed.
	Progress func(line string)
}

// Draft is a plan that an agent wrote.
type Draft struct {
	// YAML is its text, which is nil if the agent gave none. Options is what that reads as.
	YAML    []byte
	Options mission.Options
	// Assumptions are what the agent chose where the goal left it open, each one printable line.
	Assumptions []string
	// Problem is why it would not run, or why that is not known.
	Problem error
	// Report is that of the run that asked for it, and has its cost.
	Report mission.Report
}

// Write has cfg's agent study the repository and write a plan for cfg.Goal. It
// is a run of its own, within cfg's budget, and does no unit's work. Each draft
// is checked with [mission.CheckBaseline], so its commands run in the sandbox.
//
// The error is as from [mission.Run], and nil only if the draft would run. The
// last draft comes with an error too, since it was paid for.
func Write(ctx context.Context, cfg mission.Config, o Options) (Draft, error) {
	o.Tier = cmp.Or(o.Tier, tier.T3)
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	p := &planner{cfg: cfg, options: o}
	report, err := mission.Run(ctx, cfg, p.plan)
	p.last.Report = report
	for _, assumption := range p.last.Assumptions {
		o.Progress("The plan assumes: " + assumption)
	}
	return p.last, err
}

// Save writes the draft to a file, and the schema for editors beside it. Unless
// replace is set, a file that is there is kept, and the error is [io/fs.ErrExist].
func (d Draft) Save(path string, replace bool) error {
	if d.YAML == nil {
		return errors.New("the agent wrote no plan to save")
	}
	header := "# An agent wrote this plan. Read its proofs: they decide what counts as done.\n"
	if d.Problem != nil {
		header += "# It does not run yet: " + words.Line(d.Problem.Error(), 1000) + "\n"
	}
	for _, assumption := range d.Assumptions {
		header += "# It assumes: " + words.Line(assumption, maxAssumption) + "\n"
	}
	return scaffold.WritePlan(path, append([]byte(header+"\n"), d.YAML...), replace)
}

// planner is one call of Write.
type planner struct {
	cfg     mission.Config
	options Options
	last    Draft
}

// ask goes down a tier if the model is denied for good, as the top one is to a free key.
func (p *planner) ask(ctx context.Context, h *mission.Handle, question string) (answer, error) {
	for {
		a, err := mission.Ask[answer](ctx, h, question, mission.AgentOptions{Tier: p.options.Tier})
		lower := map[tier.Tier]tier.Tier{tier.T4: tier.T3, tier.T3: tier.T2, tier.T2: tier.T1}[p.options.Tier]
		denied, _ := p.cfg.Models.Route(p.options.Tier)
		next, noModel := p.cfg.Models.Route(lower)
		if !errors.Is(err, model.ErrUnavailable) || fault.CauseOf(err) != "" || lower == "" || noModel != nil || next.ID == denied.ID {
			return a, err
		}
		p.options.Progress(fmt.Sprintf("%s cannot be used, so %s plans: %s", denied.ID, next.ID, words.Line(err.Error(), 300)))
		p.options.Tier = lower
	}
}

// plan is the [mission.Plan] that asks for a plan.
func (p *planner) plan(ctx context.Context, h *mission.Handle) error {
	question := instructions
	notes := ""
	for round := 1; round <= rounds; round++ {
		a, err := p.ask(ctx, h, question)
		if err != nil {
			return err
		}
		text, err := a.yaml()
		if err != nil {
			return err
		}
		p.options.Progress(fmt.Sprintf("Checking draft %d on the base.", round))
		p.last = Draft{YAML: text}
		for _, assumption := range a.Assumptions {
			p.last.Assumptions = append(p.last.Assumptions, words.Line(assumption, maxAssumption))
		}
		problem := p.check(ctx)
		p.last.Problem = problem
		if problem == nil || ctx.Err() != nil || !agentCanMend(problem) {
			return problem
		}
		p.options.Progress(fmt.Sprintf("Draft %d would not run: %.500v", round, problem))
		notes = cmp.Or(a.Notes, notes)
		question = p.last.correction(round, notes)
	}
	return fault.Errorf(fault.Model, "none of %d drafts would run; of the last: %s", rounds, p.last.Problem.Error())
}

// correction asks for the draft after this one. The number keeps a draft that
// repeats from getting a stored answer.
func (d Draft) correction(round int, notes string) string {
	question := fmt.Sprintf("%s\nYour plan number %d was:\n\n%s", instructions, round, d.YAML)
	if len(d.Assumptions) > 0 {
		question += "\nIts assumptions were:\n\n- " + strings.Join(d.Assumptions, "\n- ") + "\n"
	}
	if notes != "" {
		question += fmt.Sprintf("\nYour notes, which spare you reading the same files again:\n\n%.16000s\n", notes)
	}
	return question + fmt.Sprintf("\nIt would not run:\n\n%.40000v\n\nAnswer with the whole plan, corrected, and its assumptions and notes.", d.Problem)
}

// agentCanMend reports whether another draft could do better. A setup that fails
// on the base is infra to a run, but here it is the agent's own.
func agentCanMend(problem error) bool {
	return fault.OriginOf(problem) != fault.Infra || fault.CauseOf(problem) == fault.Setup
}

// check judges the text that will be saved, as a run would read it.
func (p *planner) check(ctx context.Context) error {
	plan, err := planfile.ParsePlan("plan", string(p.last.YAML))
	if err != nil {
		return fault.Wrap(fault.Code, err)
	}
	p.last.Options = plan.Options
	// The baseline runs commands that nobody has read, so the rules come first.
	cfg := p.cfg
	cfg.Confirm = nil
	cfg.Observe = nil
	preview, err := mission.DryRun(ctx, cfg, plan.Options.Plan())
	if err != nil {
		return err
	}
	pack := council.Pack{Goal: cfg.Goal, Setup: preview.Setup, Guards: preview.Guards}
	for _, u := range preview.Units {
		pack.Units = append(pack.Units, council.Unit{ID: u.ID, Tier: u.Tier, Needs: u.Needs, Prompt: u.Prompt, Command: u.Command, Proofs: u.Proofs, Parks: u.Parks != ""})
	}
	decision, err := council.Convene(ctx, council.Config{}, pack)
	if err != nil {
		return err
	}
	if decision.Verdict != council.Go {
		return fault.Wrap(fault.Policy, errors.New(decision.Reasons()))
	}
	return mission.CheckBaseline(ctx, cfg, plan.Options)
}

func (a answer) yaml() ([]byte, error) {
	return yaml.Dump(a, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
}
