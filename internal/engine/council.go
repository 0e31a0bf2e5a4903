package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// preflight asks the council about a mission's spec.
func (e *Engine) preflight(ctx context.Context, m *Mission) error {
	decision, err := e.convene(ctx, journal.Ruling{Mission: m.Spec.ID, Subject: m.Spec.Hash}, "council", e.Checked(),
		func() council.Pack { return e.pack(m, m.Units...) })
	if err == nil && decision.Verdict != council.Go {
		err = fault.Errorf(fault.Policy, "the council said NO_GO to %s: %s", m.Spec.ID, decision.Reasons())
	}
	return err
}

// review asks the council about the diff of a T3 unit, or of a T4 prompt.
func (x *execution) review(ctx context.Context, u *Unit, work journal.Work) error {
	if t := u.Task.Tier; t != tier.T3 && (t != tier.T4 || !u.prompted()) {
		return nil
	}
	diff, err := x.cfg.Repo.Diff(ctx, work.From, work.Snapshot)
	if err != nil {
		return err
	}
	ruling := journal.Ruling{Mission: x.m.Spec.ID, Unit: u.Name, Subject: digest([]byte(x.m.Spec.Hash + u.ID + diff))}
	decision, err := x.convene(ctx, ruling, u.ID+"/land", work.Snapshot, func() council.Pack {
		pack := x.pack(x.m, u)
		pack.Diff = diff
		return pack
	})
	if err == nil && decision.Verdict != council.Go {
		err = redoWork(u, work, "the council said NO_GO to its diff: "+decision.Reasons(), fault.Policy)
	}
	return err
}

// convene returns the recorded decision on a subject, or gets and records one.
// A council that could not be reached is an error, and is asked again.
func (e *Engine) convene(ctx context.Context, r journal.Ruling, task, commit string, pack func() council.Pack) (council.Decision, error) {
	past := journal.View(e.cfg.Journal, func(s *journal.State) council.Decision { return s.Rulings[r.Subject] })
	if past.Verdict != "" && !past.Unreached {
		return past, nil
	}
	account := e.book.Account(task)
	defer account.Close()
	var err error
	r.Decision, err = council.Convene(ctx, council.Config{Members: e.cfg.Council, Tools: council.Tools{
		Provider: e.cfg.Client.Metered(account),
		Ask: func(ctx context.Context, a agent.Agent, m tier.Model, prompt string, schema json.RawMessage) (string, error) {
			result, err := e.consult(ctx, task, commit, a, job.AgentCall{Model: m, Prompt: prompt, Schema: schema}, true)
			return result.Answer, err
		},
	}}, pack())
	if err == nil {
		err = e.cfg.Journal.Record(ctx, r)
	}
	if err == nil && r.Decision.Unreached {
		err = fault.Errorf(fault.Infra, "the council could not be reached: %s", r.Decision.Reasons())
	}
	return r.Decision, err
}

// Veto returns why [council.Rules] will refuse the mission, or "".
func (m *Mission) Veto(ctx context.Context) string {
	if vote, _ := (council.Rules{}).Vote(ctx, council.Question{Pack: m.pack(m.Units)}); vote.Verdict != council.Go {
		return vote.Reason
	}
	return ""
}

func (e *Engine) pack(m *Mission, units ...*Unit) council.Pack {
	pack := m.pack(units)
	pack.Goal, pack.Contract = e.cfg.Meta.Goal, e.cfg.Meta.Contract
	return pack
}

func (m *Mission) pack(units []*Unit) council.Pack {
	pack := council.Pack{SpecHash: m.Spec.Hash, Setup: m.Setup.Commands, Guards: m.Guards}
	for _, u := range units {
		pack.Units = append(pack.Units, council.Unit{
			ID: u.Name, Tier: u.Task.Tier, Needs: u.NeedNames(), Prompt: u.Task.Prompt, Command: u.Task.Command,
			Proofs: u.Args.Proofs, Parks: u.parks(), Local: u.Args.Local, Access: describe(u.Args.Access),
		})
	}
	return pack
}

func describe(a job.Access) string {
	var parts []string
	if a.Network {
		parts = append(parts, "the network")
	}
	if len(a.Env) > 0 {
		parts = append(parts, fmt.Sprintf("the variables %q", a.Env))
	}
	if len(a.Files) > 0 {
		parts = append(parts, fmt.Sprintf("the files %q", a.Files))
	}
	return strings.Join(parts, ", ")
}
