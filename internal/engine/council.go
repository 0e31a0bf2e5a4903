package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// voteOnSpec asks the council about a mission, unless it has ruled on that spec.
func (e *Engine) voteOnSpec(ctx context.Context, m *spec.Mission) error {
	ruling := event.Ruling{Mission: m.ID, Subject: m.Graph.Hash}
	decision, ruled := e.pastDecision(ruling.Subject)
	if !ruled {
		var err error
		decision, err = e.convene(ctx, ids.Council, e.Checked(), e.pack(m, m.Units...))
		if err != nil {
			return err
		}
		if err := e.rule(ctx, ruling, decision); err != nil {
			return err
		}
	}
	if decision.Verdict != council.Go {
		return fault.Because(fault.Council, fault.Errorf(fault.Policy, "the council said NO_GO to %s: %s", m.ID, decision.Reasons()))
	}
	return nil
}

// reviewDiff has a diff read before it lands, if it is contested, of a T3 unit or
// of a T4 prompt: by the council, or by a person if that has no seat that can. One
// that was made under another contract is read too, or else marked as unread.
func (x *execution) reviewDiff(ctx context.Context, u *spec.Unit, change event.Change, vetted event.Vetted, approved bool) error {
	contested := len(vetted.Contested) > 0
	e := x.engine
	byTier := !change.ByHand && (u.Tier == tier.T3 || u.Tier == tier.T4 && u.IsPrompt())
	otherContract := change.Reused && e.stateOf(u).Unread
	switch {
	case !contested && !byTier && !otherContract:
		return nil
	case contested && change.OnTrial && !approved: // a person's commits cost nothing
		return holdForContested(vetted)
	case change.OnTrial:
		person := council.Decision{Verdict: council.Go, Votes: []council.Vote{approvedByPerson}}
		return e.rule(ctx, event.Ruling{Mission: x.mission.ID, Unit: u.ID.Name(), Subject: string(change.Snapshot), ByPerson: true}, person)
	}
	diff, err := e.cfg.Repo.Diff(ctx, change.From, change.Snapshot)
	if err != nil {
		return err
	}
	subject := spec.Sum([]byte(x.mission.Graph.Hash + string(u.ID) + diff + strings.Join(vetted.Contested, "\n")))
	ruling := event.Ruling{Mission: x.mission.ID, Unit: u.ID.Name(), Subject: subject}
	// The rules do not read a diff. A user can choose to go by them alone, but not for a contested one.
	unread := func(d council.Decision) bool {
		return d.Verdict == council.Go && len(d.Votes) == 1 && (contested || byTier && !e.cfg.RulesAlone)
	}
	decision, ruled := e.pastDecision(subject)
	if !ruled || unread(decision) {
		// Nobody need read a change that is about to be made again.
		if _, conflicts, err := e.cfg.Repo.Merge(ctx, e.queue.Line().Tip(), change.From, change.Snapshot); err != nil {
			return err
		} else if len(conflicts) > 0 {
			return x.redoRejected(u, event.Rejection{Change: change, Conflicts: conflicts})
		}
		pack := e.pack(x.mission, u)
		pack.Diff = diff
		pack.Contested = vetted.Contested
		pack.OldFailures = vetted.Output
		decision, err = e.convene(ctx, u.ID.Land(), change.Snapshot, pack)
		if err != nil {
			return err
		}
		ruling.ByPerson = unread(decision)
		ruling.Unread = otherContract && !ruling.ByPerson && len(decision.Votes) == 1
		switch {
		case ruling.ByPerson && approved:
			decision.Votes = append(decision.Votes, approvedByPerson)
		case ruling.ByPerson && contested:
			return holdForContested(vetted)
		case ruling.ByPerson:
			return &swarm.Hold{Reason: fmt.Sprintf("tier %s, and no seat of the council can read its diff", u.Tier)}
		}
		if err := e.rule(ctx, ruling, decision); err != nil {
			return err
		}
	}
	if decision.Verdict != council.Go {
		return x.redo(u, attempt.Outcome{Kind: attempt.Vetoed, Change: change, Feedback: "the council said NO_GO to its diff: " + decision.Reasons()})
	}
	return nil
}

var approvedByPerson = council.Vote{Member: "a person", Verdict: council.Go, Reason: "approved this change"}

func holdForContested(v event.Vetted) error {
	return &swarm.Hold{Reason: "contested: " + strings.Join(v.Contested[:min(len(v.Contested), 3)], "; ")}
}

// pastDecision returns the recorded decision on a subject. One for which too few
// votes were cast does not count, so that the council is asked again.
func (e *Engine) pastDecision(subject string) (council.Decision, bool) {
	past := journal.View(e.cfg.Journal, func(s *journal.State) council.Decision { return s.Decision(subject) })
	return past, past.Verdict != "" && !past.Unreached
}

// convene asks the council. If it cannot be reached for the outage of a model that
// has answered before, that is waited out as an agent's would be.
func (e *Engine) convene(ctx context.Context, task ids.Task, commit ids.Commit, pack council.Pack) (council.Decision, error) {
	decision, down, err := e.conveneOnce(ctx, task, commit, pack)
	if down == nil {
		return decision, err
	}
	asked := false
	_, _ = e.withFallback(ctx, task, route{model: down.model}, func(tier.Model) (job.Result, error) { // the decision tells how it ended
		if asked {
			decision, down, err = e.conveneOnce(ctx, task, commit, pack)
		}
		asked = true
		if down == nil {
			return job.Result{}, err
		}
		return job.Result{}, down.err
	})
	return decision, cmp.Or(err, ctx.Err())
}

// seatDown is a model of the council that was unavailable.
type seatDown struct {
	model tier.Model
	err   error
}

// conveneOnce books its requests to task, and an agent that sits in the council sees
// the commit. down is set only if too few votes were cast.
func (e *Engine) conveneOnce(ctx context.Context, task ids.Task, commit ids.Commit, pack council.Pack) (_ council.Decision, down *seatDown, err error) {
	account := e.book.Account(task)
	defer account.Close()
	var last atomic.Pointer[seatDown]
	note := func(m tier.Model, err error) {
		if isUnavailable(err) {
			last.Store(&seatDown{m, err})
		}
	}
	provider := e.cfg.Client.Metered(account)
	decision, err := council.Convene(ctx, council.Config{Members: e.cfg.Council, Tools: council.Tools{
		Provider: model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
			response, err := provider.Generate(ctx, req)
			note(req.Model, err)
			return response, err
		}),
		Ask: func(ctx context.Context, a agent.Agent, m tier.Model, prompt string, schema json.RawMessage) (string, error) {
			result, err := e.consult(ctx, task, commit, a, job.AgentCall{Model: m, Prompt: prompt, Schema: schema}, true)
			note(m, err)
			return result.Answer, err
		},
	}}, pack)
	if err != nil || !decision.Unreached {
		return decision, nil, err
	}
	return decision, last.Load(), nil
}

// rule records a decision. A council that could not be reached is an error.
func (e *Engine) rule(ctx context.Context, r event.Ruling, d council.Decision) error {
	r.Decision = d
	if err := e.record(ctx, r); err != nil {
		return err
	}
	if d.Unreached {
		return fault.Errorf(fault.Infra, "the council could not be reached: %s", d.Reasons())
	}
	return nil
}

// Veto returns why [council.Rules] will refuse the mission, or "".
func Veto(ctx context.Context, m *spec.Mission) string {
	vote, _ := council.Rules{}.Vote(ctx, council.Question{Pack: packOf(m, m.Units)}) // the rules cannot fail
	if vote.Verdict == council.Go {
		return ""
	}
	return vote.Reason
}

func (e *Engine) pack(m *spec.Mission, units ...*spec.Unit) council.Pack {
	pack := packOf(m, units)
	pack.Goal = e.cfg.Run.Goal
	pack.Contract = e.cfg.Run.Contract
	return pack
}

func packOf(m *spec.Mission, units []*spec.Unit) council.Pack {
	pack := council.Pack{SpecHash: m.Graph.Hash, Setup: m.Setup.Commands, Guards: m.Guards, Env: m.Env}
	for _, u := range units {
		pack.Units = append(pack.Units, council.Unit{
			ID: u.ID.Name(), Tier: u.Tier, Needs: u.NeedNames(), Prompt: u.Prompt, Command: u.Command,
			Proofs: u.Proofs, Item: string(u.Item), Parks: u.Parks(), Local: u.Local, Access: describeAccess(u.Access),
		})
	}
	return pack
}

func describeAccess(a job.Access) string {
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
