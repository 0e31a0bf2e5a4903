package event

import (
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Reserved is a request's worst case, recorded before it is sent.
type Reserved struct {
	ID       int      `json:"id"`
	Task     ids.Task `json:"task"`
	Model    string   `json:"model"`
	Provider string   `json:"provider"`
	Worst    tier.USD `json:"worst_usd"`
	// Grant names a sum that a job on another machine spends by itself.
	Grant string `json:"grant,omitempty"`
}

// Settled is what a reserved request cost. Without it, the request counts at
// its worst case.
type Settled struct {
	ID    int        `json:"id"`
	Cost  tier.USD   `json:"cost_usd"`
	Usage tier.Usage `json:"usage"`
}
