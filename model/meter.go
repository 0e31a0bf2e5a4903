package model

import (
	"context"
	"encoding/json"

	"github.com/muster/muster/tier"
)

// Meter holds a budget.
type Meter interface {
	// Reserve sets worst aside before a request is sent, and may wait for room.
	// It returns [ErrBudget] when there will be none. The caller settles at most
	// once; a reservation that is never settled is spent in full.
	Reserve(ctx context.Context, m tier.Model, worst tier.USD) (settle func(Charge) error, err error)
}

// Charge is what one request turned out to cost.
type Charge struct {
	Cost  tier.USD   `json:"cost"`
	Usage tier.Usage `json:"usage,omitzero"`
}

// A token is at least one byte, so bytes bound the tokens that we send. These
// allow for those that the provider adds: its own instructions on tools and
// typed output, and the markers around each message, call and tool.
const (
	preambleTokens = 1024
	framingTokens  = 32
)

// WorstCase returns the most that a text request can cost, given the size of
// its body on the wire and its limit on output. The bound does not cover what
// the provider fetches or runs for the request, such as a web search.
func WorstCase(m tier.Model, bodyBytes, maxOutput int) tier.USD {
	return m.MaxCost(int64(bodyBytes)+preambleTokens, int64(maxOutput), true)
}

// WorstCase returns the most that one try of r can cost.
func (r Request) WorstCase() tier.USD {
	tokens := preambleTokens + len(r.System) + len(r.Schema)
	for _, tool := range r.Tools {
		tokens += framingTokens + len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, m := range r.Messages {
		tokens += framingTokens*(1+len(m.Calls)+len(m.Results)) + max(len(m.Raw), m.plainBytes())
	}
	// No adapter asks for the one-hour cache.
	return r.Model.MaxCost(int64(tokens), int64(r.OutputLimit()), false)
}

func (m Message) plainBytes() int {
	n := len(m.Text)
	for _, c := range m.Calls {
		n += len(c.ID) + len(c.Name) + len(c.Args)
	}
	for _, r := range m.Results {
		// Gemini shows the model a result as JSON, where one byte can take six.
		quoted, _ := json.Marshal(r.Text)
		n += len(r.ID) + len(r.Name) + len(quoted)
	}
	return n
}
