package tier

import "slices"

// Outcome is how one model's attempt at a unit ended.
type Outcome struct {
	// Model is the model's id.
	Model string `json:"model"`
	// Cost is what the attempt spent.
	Cost      USD  `json:"cost_usd"`
	Delivered bool `json:"delivered"`
	// StrongProof is the unit's [Ladder.StrongProof].
	StrongProof bool `json:"strong_proof"`
}

// Tally sums one model's outcomes on the units with a strong proof, or on the others.
type Tally struct {
	Model       string `json:"model"`
	StrongProof bool   `json:"strong_proof"`
	Attempts    int    `json:"attempts"`
	Delivered   int    `json:"delivered"`
	// Cost is what all the attempts spent, delivered or not.
	Cost USD `json:"cost_usd"`
}

// CostPerDelivered returns Cost divided by Delivered. It is unstated if nothing
// was delivered.
func (t Tally) CostPerDelivered() USD {
	if t.Delivered <= 0 {
		return USD{}
	}
	return USD{t.Cost.nano / int64(t.Delivered), true}
}

// estimate is the cost for each delivered unit by which a learned ladder ranks
// a model. It credits the model with one delivery more than it made, so that one
// with no attempts comes first, and one failure does not rule a model out. It
// adds a cent to each attempt, so that a free model that never delivers sinks.
func (t Tally) estimate() USD {
	cent := USD{nanoPerDollar / 100, true}
	t.Cost = t.Cost.Add(cent.Times(int64(t.Attempts)))
	t.Delivered++
	return t.CostPerDelivered()
}

// History is what an owner's attempts have shown of each model. The zero value
// is empty.
type History []Tally

// Add counts an outcome.
func (h *History) Add(o Outcome) {
	i := h.index(o.Model, o.StrongProof)
	if i < 0 {
		i = len(*h)
		*h = append(*h, Tally{Model: o.Model, StrongProof: o.StrongProof, Cost: Dollars(0)})
	}
	t := &(*h)[i]
	t.Attempts++
	t.Cost = t.Cost.Add(o.Cost)
	if o.Delivered {
		t.Delivered++
	}
}

func (h History) index(model string, strongProof bool) int {
	return slices.IndexFunc(h, func(t Tally) bool { return t.Model == model && t.StrongProof == strongProof })
}

// estimate counts only strong proofs: passing a weak one says little of a model.
func (h History) estimate(model string) USD {
	if i := h.index(model, true); i >= 0 {
		return h[i].estimate()
	}
	return USD{}
}
