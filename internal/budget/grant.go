package budget

import (
	"context"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// spareShare is the most of the unclaimed budget that one grant takes beyond
// its need, so that there is always some left for the next job.
const spareShare = 1.0 / 8

// Grant is Reserve for a job that pays for several requests by itself. It sets
// aside need, and as much more, up to want, as the budget can spare.
func (a *Account) Grant(ctx context.Context, name string, m tier.Model, need, want tier.USD) (tier.USD, func(model.Charge) error, error) {
	id, err := a.book.hold(ctx, m, need)
	if err != nil {
		return tier.USD{}, nil, err
	}
	amount := need.Add(a.book.pool.holdSpare(want.Sub(need)))
	settle, err := a.record(ctx, id, name, m, amount)
	return amount, settle, err
}

func (p *Pool) holdSpare(most tier.USD) tier.USD {
	p.mu.Lock()
	defer p.mu.Unlock()
	spare := tier.Dollars(p.limit.Sub(p.spent).Sub(p.held).Float() * spareShare)
	if spare.Cmp(most) > 0 {
		spare = most
	}
	if spare.Cmp(tier.Dollars(0)) <= 0 {
		return tier.Dollars(0)
	}
	p.held = p.held.Add(spare)
	return spare
}

// Adopt takes over a grant that an earlier process left open, so that it can be
// settled at its true cost. settle is nil if there is no such grant.
func (a *Account) Adopt(ctx context.Context, name string) (amount tier.USD, settle func(model.Charge) error) {
	r, ok := a.book.reopen(name)
	if !ok {
		return tier.USD{}, nil
	}
	return r.Worst, a.settler(ctx, r.ID, r.Worst)
}

func (b *Book) reopen(name string) (event.Reserved, bool) {
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	r, ok := b.left[name]
	delete(b.left, name)
	p.spent = p.spent.Sub(r.Worst)
	p.held = p.held.Add(r.Worst)
	return r, ok
}
