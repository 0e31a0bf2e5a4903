package mission

import (
	"context"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/guard"
	"github.com/muster/muster/tier"
)

func (s *session) confirm(ctx context.Context, p Preview) (err error) {
	defer fault.Recover(&err, "Confirm")
	yes, err := s.cfg.Confirm(ctx, p)
	if err == nil && !yes {
		return ErrDeclined
	}
	return err
}

// preview describes the run, without a mission or a question.
func (s *session) preview() Preview {
	p := Preview{
		Repo: s.meta.Repo, Base: s.meta.Base, BaseRef: s.meta.BaseRef, Uncommitted: s.uncommitted,
		Agent: s.profile.Name, Sandbox: s.sandbox(), Council: []string{"rules"}, MaxCost: tier.Dollars(0), Units: []UnitPreview{},
	}
	for _, member := range s.cfg.Council {
		p.Council = append(p.Council, member.Seat().Name)
	}
	return p
}

// price says what may be spent, by the agent if it is used, and by the council.
func (s *session) price(p *Preview, agent, council bool) {
	paid := func(models tier.Registry) bool {
		for _, m := range models {
			if m.InputPer1k.Add(m.OutputPer1k).Cmp(tier.Dollars(0)) > 0 {
				return true
			}
		}
		return false
	}
	p.Unmetered = agent && s.profile.Unmetered
	for _, member := range s.cfg.Council {
		m, known := s.cfg.Models.Find(member.Seat().Name)
		if council && (!known || paid(tier.Registry{m})) {
			p.MaxCost = s.left()
		}
	}
	if agent && !s.profile.Unmetered && paid(s.models) {
		p.MaxCost = s.left()
	}
}

// left returns what is left of the budget.
func (s *session) left() tier.USD {
	budget := s.cfg.Budget
	if !budget.IsSet() {
		budget = s.storedBudget()
	}
	if left := budget.Sub(s.report().Cost); left.Cmp(tier.Dollars(0)) > 0 {
		return left
	}
	return tier.Dollars(0)
}

func (s *session) previewMission(ctx context.Context, m *engine.Mission, opts Options) (p Preview, err error) {
	p = s.preview()
	p.Mission, p.Hash, p.Setup, p.Guards = m.Spec.ID, m.Spec.Hash, opts.Setup, opts.Guards
	prompted := false
	for i, u := range opts.Units {
		task := m.Units[i].Task
		u.Tier, u.Model, u.Attempts = task.Tier, task.Model, task.Attempts
		p.Units = append(p.Units, UnitPreview{Unit: u, Parks: task.Gate})
		prompted = prompted || u.Prompt != ""
	}
	s.price(&p, prompted, true)
	p.Warnings = s.obstacles(ctx, m, opts)
	if prompted || len(opts.Protect) > 0 {
		commands := m.Commands()
		p.Protected, err = guard.New(s.repo, commands, opts.Protect).Describe(ctx, guard.Unit{Prompt: prompted, Proofs: commands}, s.meta.Base)
	}
	return p, err
}

// obstacles lists what a real run would be refused for, and the access that a
// run which waits would lack once a unit is approved.
func (s *session) obstacles(ctx context.Context, m *engine.Mission, opts Options) (list []string) {
	check := func(who string, a Access) {
		if err := s.lacks(a); err != nil {
			list = append(list, fmt.Sprintf("%s cannot start: %v", who, err))
		}
	}
	if s.dry {
		if reason := m.Veto(ctx); reason != "" {
			list = append(list, "the council will say NO_GO: "+reason)
		}
		check("the setup", opts.SetupAccess)
		check("the proofs", opts.ProofAccess)
	}
	for i, u := range opts.Units {
		if parks := m.Units[i].Task.Gate != ""; parks && s.cfg.Wait || !parks && s.dry {
			check(u.ID, u.Access)
		}
	}
	return list
}
