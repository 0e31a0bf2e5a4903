package journal

import (
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/tier"
)

// Bill is what some requests cost. One that was never settled counts at its
// worst case, and with no tokens.
type Bill struct {
	Cost   tier.USD
	Tokens tier.Usage
}

func (b Bill) plus(more Bill) Bill { return Bill{b.Cost.Add(more.Cost), b.Tokens.Add(more.Tokens)} }

// Spending is what a run's requests have cost.
type Spending struct {
	Bill
	ByModel map[string]Bill
	// Requests is the highest id that a request has had.
	Requests int
	open     map[int]event.Reserved
}

// OpenGrants returns the grants that were never settled, by name.
func (s *Spending) OpenGrants() map[string]event.Reserved {
	grants := map[string]event.Reserved{}
	for _, r := range s.open {
		if r.Grant != "" {
			grants[r.Grant] = r
		}
	}
	return grants
}

func (s *State) reserve(r event.Reserved) {
	put(&s.Spending.open, r.ID, r)
	s.Spending.Requests = max(s.Spending.Requests, r.ID)
	s.charge(r, Bill{Cost: r.Worst})
}

func (s *State) settle(c event.Settled) {
	r, open := s.Spending.open[c.ID]
	if !open {
		return
	}
	delete(s.Spending.open, c.ID)
	s.charge(r, Bill{Cost: c.Cost.Sub(r.Worst), Tokens: c.Usage})
}

func (s *State) charge(r event.Reserved, amount Bill) {
	s.Spending.Bill = s.Spending.plus(amount)
	put(&s.Spending.ByModel, r.Model, s.Spending.ByModel[r.Model].plus(amount))
	if u := s.Unit(r.Task.Unit()); u != nil {
		u.Bill = u.Bill.plus(amount)
	}
}

// put sets a key of a map that may not have been made yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
