package tier

import "fmt"

// Pick says which model serves a tier, and why.
type Pick struct {
	Tier Tier `json:"tier"`
	// Model is the zero value when the tier has none.
	Model Model `json:"model,omitzero"`
	// Why is one sentence for a person.
	Why string `json:"why"`
	// Fallbacks take over, in order, when Model is denied or down.
	Fallbacks Registry `json:"fallbacks,omitempty"`
}

// Explain returns what [Registry.Route] picks for each tier from T0 to T4.
func (r Registry) Explain() []Pick {
	var picks []Pick
	for _, t := range ladder() {
		m, err := r.Route(t)
		if err != nil {
			picks = append(picks, Pick{Tier: t, Why: err.Error()})
			continue
		}
		rest := r.Ranked(m.Tier)[1:]
		why := whyFirst(m, rest)
		if t == T4 && m.Tier == T3 {
			why = "T4 routes as T3; " + why
		} else if m.Tier != t {
			why = fmt.Sprintf("%s has no model; %s", t, why)
		}
		picks = append(picks, Pick{Tier: t, Model: m, Why: why, Fallbacks: rest})
	}
	return picks
}

func whyFirst(m Model, rest Registry) string {
	perMillion := func(m Model) USD { return m.listPrice().Times(1000) }
	switch {
	case !m.Priced():
		return fmt.Sprintf("no %s model has a price, and this one cannot run until input_per_1k and output_per_1k are stated", m.Tier)
	case len(rest) == 0:
		return fmt.Sprintf("the only %s model", m.Tier)
	case !rest[0].Priced():
		return fmt.Sprintf("the only %s model with a price", m.Tier)
	case m.listPrice().Equal(rest[0].listPrice()):
		return fmt.Sprintf("the same price as %s, and listed first", rest[0].ID)
	}
	return fmt.Sprintf("the cheapest %s model: %s for a million tokens in and a million out, against %s for %s",
		m.Tier, perMillion(m), perMillion(rest[0]), rest[0].ID)
}
