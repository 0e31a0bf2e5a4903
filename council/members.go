package council

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

const voteSchema = `{"type":"object","properties":{"reason":{"type":"string"},"verdict":{"type":"string","enum":["GO","NO_GO"]}},"required":["reason","verdict"],"additionalProperties":false}`

// voteTokens leaves a model room to reason, and keeps the reservation small.
const voteTokens = 8000

// Model returns a member that asks m, with one request for each question,
// through [Tools.Provider].
func Model(m tier.Model) Member { return modelMember{m} }

type modelMember struct{ model tier.Model }

func (m modelMember) Seat() Seat {
	return Seat{Name: m.model.ID, Local: m.model.Local, MaxBytes: capacity(m.model)}
}

func (m modelMember) Vote(ctx context.Context, q Question) (Vote, error) {
	if q.Tools.Provider == nil {
		return Vote{}, errors.New("the council has no provider: set Config.Tools.Provider")
	}
	req := model.Request{Model: m.model, Messages: []model.Message{{Role: model.User, Text: q.Text}}, Schema: json.RawMessage(voteSchema)}
	req.MaxTokens = min(req.OutputLimit(), voteTokens)
	resp, err := q.Tools.Provider.Generate(ctx, req)
	switch {
	case err != nil:
		return Vote{}, err
	case resp.Stop == model.StopRefused:
		return Vote{}, fault.Errorf(fault.Model, "the model refused to answer")
	case resp.Stop == model.StopLength:
		return Vote{}, fault.Errorf(fault.Model, "the answer was cut off at %d tokens", req.MaxTokens)
	}
	return parseVote(resp.Message.Text)
}

// capacity fills three quarters of the context at two bytes a token, which is
// few even for code. A local server may drop what overflows without an error,
// so one that states no context is assumed to have a small one.
func capacity(m tier.Model) int {
	switch {
	case m.ContextTokens > 0:
		return min(m.ContextTokens, defaultBytes*2/3) * 3 / 2
	case m.Local:
		return 16 << 10
	}
	return defaultBytes
}

// Agent returns a member that asks a read-only agent, such as a logged-in CLI,
// through [Tools.Ask]. Its seat is local only if the model and the agent both are.
func Agent(a agent.Agent, m tier.Model) Member { return agentMember{a, m} }

type agentMember struct {
	agent agent.Agent
	model tier.Model
}

func (m agentMember) Seat() Seat {
	p := m.agent.Profile()
	return Seat{Name: p.Name, Local: m.model.Local && !p.Remote, MaxBytes: capacity(m.model)}
}

func (m agentMember) Vote(ctx context.Context, q Question) (Vote, error) {
	if q.Tools.Ask == nil {
		return Vote{}, errors.New("the council cannot run an agent: set Config.Tools.Ask")
	}
	answer, err := q.Tools.Ask(ctx, m.agent, m.model, q.Text, json.RawMessage(voteSchema))
	if err != nil {
		return Vote{}, err
	}
	return parseVote(answer)
}

// parseVote takes an answer that is one JSON object, bare or in a code fence.
// A vote inside prose does not count: it may be quoted from the pack.
func parseVote(answer string) (Vote, error) {
	text := strings.TrimSpace(answer)
	// Some servers leave a model's reasoning in front of its answer.
	if strings.HasPrefix(text, "<think>") {
		_, text, _ = strings.Cut(text, "</think>")
		text = strings.TrimSpace(text)
	}
	if body, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(body, "json"), "JSON"), "```")
	}
	var v struct {
		Verdict Verdict `json:"verdict"`
		Reason  string  `json:"reason"`
	}
	if err := json.Unmarshal([]byte(text), &v); err != nil || v.Verdict != Go && v.Verdict != NoGo {
		return Vote{}, fault.Errorf(fault.Model, "the answer is not a vote: %q", keepEnds(answer, 240))
	}
	return Vote{Verdict: v.Verdict, Reason: v.Reason}, nil
}

// Default returns seats for up to three different priced models: the highest
// tier first, the cheapest within a tier, and one from each provider before a
// second from any. If the registry has a local model, the best of them sits, so
// that a local unit's change has a reviewer.
func Default(models tier.Registry) []Member {
	const seats = 3
	var ranked, chosen tier.Registry
	for _, t := range []tier.Tier{tier.T4, tier.T3, tier.T2, tier.T1, tier.T0} {
		ranked = append(ranked, models.Ranked(t)...)
	}
	if local := ranked.LocalOnly(); len(local) > 0 {
		chosen = append(chosen, local[0])
	}
	sameID := func(a, b tier.Model) bool { return a.ID == b.ID }
	sameProvider := func(a, b tier.Model) bool { return sameID(a, b) || a.Provider == b.Provider && a.BaseURL == b.BaseURL }
	for _, same := range []func(a, b tier.Model) bool{sameProvider, sameID} {
		for _, m := range ranked {
			if len(chosen) < seats && m.Priced() && !slices.ContainsFunc(chosen, func(c tier.Model) bool { return same(c, m) }) {
				chosen = append(chosen, m)
			}
		}
	}
	slices.SortStableFunc(chosen, func(a, b tier.Model) int { return cmp.Compare(b.Tier, a.Tier) })
	var members []Member
	for _, m := range chosen {
		members = append(members, Model(m))
	}
	return members
}
