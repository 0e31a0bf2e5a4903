package planner

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
)

//go:embed prompt.md
var instructions string

// Rounds is how many plans are asked for before the last one's faults stand.
const Rounds = 5

// draft is the part of a plan that an agent may write. It has no access, so
// nothing that runs before the review can be handed a secret.
type draft struct {
	Setup  []string    `json:"setup,omitempty" yaml:"setup,omitempty"`
	Guards []string    `json:"guards,omitempty" yaml:"guards,omitempty"`
	Units  []draftUnit `json:"units" yaml:"units"`
}

type draftUnit struct {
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

// Planner writes one plan.
type Planner struct {
	// Config is that of the run that asks, and of each baseline.
	Config mission.Config
	Agent  mission.AgentOptions
	// Printf is told of each round.
	Printf func(format string, args ...any)

	// YAML is the latest plan, and Options what it reads as. Problem is why it
	// would not run, or why that is not known.
	YAML    []byte
	Options mission.Options
	Problem error
}

// Plan is the [mission.Plan] that asks for a plan. Its error is nil only if YAML is valid.
func (p *Planner) Plan(ctx context.Context, h *mission.Handle) error {
	question := instructions
	for round := 1; round <= Rounds; round++ {
		d, err := mission.Ask[draft](ctx, h, question, p.Agent)
		if err != nil {
			return err
		}
		if p.YAML, err = d.yaml(); err != nil {
			return err
		}
		p.Printf("Checking draft %d on the base.", round)
		if p.Problem = p.check(ctx); p.Problem == nil || ctx.Err() != nil || fault.OriginOf(p.Problem) == fault.Infra {
			return p.Problem
		}
		p.Printf("Draft %d would not run: %.500v", round, p.Problem)
		// The number keeps a draft that repeats from getting a stored answer.
		question = fmt.Sprintf("%s\nYour plan number %d was:\n\n%s\nIt would not run:\n\n%.40000v\n\nAnswer with the whole plan, corrected.", instructions, round, p.YAML, p.Problem)
	}
	return fault.Errorf(fault.Model, "none of %d drafts would run; of the last: %s", Rounds, p.Problem.Error())
}

// check judges the text that will be saved, as a run would read it.
func (p *Planner) check(ctx context.Context) error {
	plan, err := planfile.ParsePlan("plan", string(p.YAML))
	if err != nil {
		return fault.Wrap(fault.Code, err)
	}
	p.Options = plan.Options
	// The baseline runs commands that nobody has read, so the rules come first.
	cfg := p.Config
	cfg.Confirm, cfg.Observe = nil, nil
	preview, err := mission.DryRun(ctx, cfg, plan.Options.Plan())
	if err != nil {
		return err
	}
	pack := council.Pack{Goal: cfg.Goal, Setup: preview.Setup, Guards: preview.Guards}
	for _, u := range preview.Units {
		pack.Units = append(pack.Units, council.Unit{ID: u.ID, Tier: u.Tier, Needs: u.Needs, Prompt: u.Prompt, Command: u.Command, Proofs: u.Proofs, Parks: u.Parks != ""})
	}
	if decision, err := council.Convene(ctx, council.Config{}, pack); err != nil {
		return err
	} else if decision.Verdict != council.Go {
		return fault.Wrap(fault.Policy, errors.New(decision.Reasons()))
	}
	return mission.CheckBaseline(ctx, cfg, plan.Options)
}

func (d draft) yaml() ([]byte, error) {
	return yaml.Dump(d, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
}
