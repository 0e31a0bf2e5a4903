package tier

import (
	"fmt"
	"slices"
	"strings"
)

// Tier is how much may happen without a person, and so how capable a model
// the work gets.
type Tier string

// The ladder, from the least oversight to the most.
const (
	T0 Tier = "T0" // runs silently
	T1 Tier = "T1" // runs, with one log line
	T2 Tier = "T2" // runs, and a reviewer is notified
	T3 Tier = "T3" // the council reviews the change before it lands
	T4 Tier = "T4" // waits for a person's approval
)

// Parse reads a tier's name, in either case.
func Parse(s string) (Tier, error) {
	t := Tier(strings.ToUpper(strings.TrimSpace(s)))
	if !t.Valid() {
		return "", unknown(s)
	}
	return t, nil
}

func unknown(name string) error {
	return fmt.Errorf("unknown tier %q: use T0, T1, T2, T3 or T4", name)
}

// Valid reports whether t is one of the five tiers.
func (t Tier) Valid() bool { return slices.Contains(ladder(), t) }

func ladder() []Tier { return []Tier{T0, T1, T2, T3, T4} }

// upward lists the tiers whose models may serve t, nearest first. T4 differs
// from T3 by its approval, not by its model.
func (t Tier) upward() []Tier {
	if !t.Valid() {
		return nil
	}
	return ladder()[slices.Index(ladder(), min(t, T3)):]
}
