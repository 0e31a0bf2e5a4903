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

// voteOrReadSchema also allows [read].
var voteOrReadSchema = strings.Replace(voteSchema, `"NO_GO"`, `"NO_GO","READ"`, 1)

// read is a model's request to see the checkout before it votes on a diff.
const read Verdict = "READ"

// readingContext is the least context in which a full question leaves room for files.
const readingContext = 96_000

// voteTokens is a vote's first output limit. It leaves a model room to reason,
// and keeps the reservation small.
const voteTokens = 8000

// Model returns a member that asks m, with one request for each question,
// through [Tools.Provider]. On a diff, a model with a large context may ask to
// read the checkout first, which it does as [agent.Builtin] through [Tools.Ask].
func Model(m tier.Model) Member { return modelMember{m} }

type modelMember struct{ model tier.Model }

func (m modelMember) Seat() Seat {
	return Seat{Name: m.model.ID, Local: m.model.Local, MaxBytes: capacity(m.model)}
}

func (m modelMember) Vote(ctx context.Context, q Question) (Vote, error) {
	if q.Tools.Provider == nil {
		return Vote{}, errors.New("the council has no provider: set Config.Tools.Provider")
	}
	if q.Pack.Diff == "" || q.Tools.Ask == nil || !m.canRead() {
		return m.ask(ctx, q.Tools.Provider, q.Text, voteSchema, Go, NoGo)
	}
	vote, err := m.ask(ctx, q.Tools.Provider, q.Text+readOffer, voteOrReadSchema, Go, NoGo, read)
	if err != nil || vote.Verdict != read {
		return vote, err
	}
	q.Text += readNote + fence("WANTED", keepEnds(vote.Reason, maxReason))
	return Agent(agent.Builtin(), m.model).Vote(ctx, q)
}

func (m modelMember) canRead() bool {
	return m.model.ContextTokens >= readingContext || m.model.ContextTokens == 0 && !m.model.Local
}

// ask gets an answer with one of the verdicts. One that voteTokens cuts off is asked for again.
func (m modelMember) ask(ctx context.Context, p model.Provider, text, schema string, verdicts ...Verdict) (Vote, error) {
	req := model.Request{Model: m.model, Messages: []model.Message{{Role: model.User, Text: text}}, Schema: json.RawMessage(schema)}
	req.MaxTokens = min(req.OutputLimit(), voteTokens)
	resp, err := p.Generate(ctx, req)
	// With no limit stated, a model.Client starts higher, and raises it as need be.
	// A little more room is not worth paying for the answer again.
	req.MaxTokens = 0
	if err == nil && resp.Stop == model.StopLength && req.OutputLimit() > voteTokens+voteTokens/4 {
		resp, err = p.Generate(ctx, req)
	}
	switch {
	case err != nil:
		return Vote{}, err
	case resp.Stop == model.StopRefused:
		return Vote{}, fault.Errorf(fault.Model, "the model refused to answer")
	case resp.Stop == model.StopLength:
		return Vote{}, fault.Errorf(fault.Model, "the answer was cut off at its output limit; lower the model's effort, or raise max_output_tokens")
	}
	return parseVote(resp.Message.Text, verdicts...)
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
	return parseVote(answer, Go, NoGo)
}

// parseVote takes an answer that is one JSON object, bare or in a code fence.
// A vote inside prose does not count: it may be quoted from the pack.
func parseVote(answer string, verdicts ...Verdict) (Vote, error) {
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
	if err := json.Unmarshal([]byte(text), &v); err != nil || !slices.Contains(verdicts, v.Verdict) {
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
