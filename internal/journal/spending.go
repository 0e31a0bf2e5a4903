package journal

import (
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Spending is what a run's requests have cost.
type Spending struct {
	event.Bill
	ByModel map[string]event.Bill
	// Requests is the highest id that a request has had.
	Requests int
	open     map[int]event.Reserved
	// abandoned is the highest id of the requests whose process is gone.
	abandoned int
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
	s.charge(r, event.Bill{Cost: r.Worst})
}

func (s *State) settle(c event.Settled) {
	r, open := s.Spending.open[c.ID]
	if !open {
		return
	}
	delete(s.Spending.open, c.ID)
	s.charge(r, event.Bill{Cost: c.Cost.Sub(r.Worst), Tokens: c.Usage})
}

// Reserved returns the part of Cost that is only the worst case of requests that are open.
func (s *Spending) Reserved() (sum tier.USD) {
	for _, r := range s.open {
		if r.ID > s.abandoned {
			sum = sum.Add(r.Worst)
		}
	}
	return sum
}

func (s *Spending) add(model string, amount event.Bill) {
	s.Bill = s.Plus(amount)
	put(&s.ByModel, model, s.ByModel[model].Plus(amount))
}

func (s *State) charge(r event.Reserved, amount event.Bill) {
	s.Spending.add(r.Model, amount)
	u := s.Unit(r.Task.Unit())
	if u == nil {
		return
	}
	u.Bill = u.Bill.Plus(amount)
	if r.Task.Step() == ids.WorkStep {
		put(&u.unassigned, r.Model, u.unassigned[r.Model].Add(amount.Cost))
	}
}

// put sets a key of a map that may not have been made yet.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
