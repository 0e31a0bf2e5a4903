package budget

import (
	"sync"

	"github.com/muster/muster/tier"
)

// Pool is the money that one or more runs draw on. No part of it belongs to a
// run: a request takes what it needs, and gives back what it did not cost. Its
// lock also guards the books that use it.
type Pool struct {
	mu    sync.Mutex
	limit tier.USD
	spent tier.USD
	held  tier.USD // by open requests
	// changed is closed and replaced whenever a waiting request should look again.
	changed chan struct{}
}

// NewPool returns a pool of which the runs' ledgers show spent as used.
func NewPool(limit, spent tier.USD) *Pool {
	return &Pool{limit: limit, spent: spent, changed: make(chan struct{})}
}

// SetLimit applies to the requests that have not been let through yet.
func (p *Pool) SetLimit(limit tier.USD) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = limit
	p.wake()
}

// Spent returns what has been used, with open requests at their worst case.
func (p *Pool) Spent() tier.USD {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.spent.Add(p.held)
}

func (p *Pool) release(worst, cost tier.USD) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = p.held.Sub(worst)
	p.spent = p.spent.Add(cost)
	p.wake()
}

func (p *Pool) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}
