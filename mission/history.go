package mission

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/history"
	"github.com/muster/muster/tier"
)

// History sums what each model cost and delivered in the Owner's latest attempts,
// in the order of the models' ids. A learned [tier.Ladder] ranks the models by it.
// It is kept in StateDir, whatever the Ledger, and an empty Owner has one of its own.
func (r *Runs) History() (tier.History, error) {
	h, err := history.Open(r.cfg.StateDir, r.cfg.Owner).Read()
	slices.SortStableFunc(h, func(a, b tier.Tally) int { return cmp.Compare(a.Model, b.Model) })
	return h, err
}
