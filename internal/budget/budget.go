// Package budget keeps the metered spending of a run, or of several, within a limit.
// Each request's worst case is recorded before the request is sent, so that a crash
// can only overstate what was spent.
package budget

import (
	"context"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Book is the spending of one run. It is safe for concurrent use.
type Book struct {
	log  *journal.Writer
	pool *Pool

	// The pool's lock guards the rest.
	next int
	// ended is set once a request did not fit alone. The pool's other runs go on, as theirs may.
	ended error
	// left are the open grants of earlier processes. They count as spent until adopted.
	left map[string]event.Reserved
}

// New returns a book that goes on from what the ledger shows. shared, which has
// counted that already, is nil for a run that has its limit to itself.
func New(log *journal.Writer, limit tier.USD, past journal.Spending, shared *Pool) *Book {
	pool := shared
	if pool == nil {
		pool = NewPool(limit, past.Cost)
	}
	return &Book{log: log, pool: pool, next: past.Requests, left: past.OpenGrants()}
}

// hold sets worst aside, waiting while only open requests are in its way.
func (b *Book) hold(ctx context.Context, m tier.Model, worst tier.USD) (id int, err error) {
	p := b.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	for free := worst.Cmp(tier.Dollars(0)) == 0; !free; {
		if b.ended == nil && p.spent.Add(worst).Cmp(p.limit) > 0 {
			b.ended = fault.Errorf(fault.Policy, "%w: %s of %s is spent, and a request to %s may cost %s; resume with a larger budget",
				model.ErrBudget, p.spent, p.limit, m.ID, worst)
		}
		if b.ended != nil {
			return 0, b.ended
		}
		if p.spent.Add(p.held).Add(worst).Cmp(p.limit) <= 0 {
			break
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		p.mu.Lock()
		if err := ctx.Err(); err != nil {
			return 0, err
		}
	}
	p.held = p.held.Add(worst)
	b.next++
	return b.next, nil
}

// Account is a [model.Meter] that books to one task.
type Account struct {
	book *Book
	task ids.Task

	mu   sync.Mutex
	open map[int]tier.USD
}

// Account opens an account, which the caller must close.
func (b *Book) Account(task ids.Task) *Account {
	return &Account{book: b, task: task, open: map[int]tier.USD{}}
}

// Reserve implements [model.Meter].
func (a *Account) Reserve(ctx context.Context, m tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	id, err := a.book.hold(ctx, m, worst)
	if err != nil {
		return nil, err
	}
	return a.record(ctx, id, "", m, worst)
}

// record writes a held sum in the ledger.
func (a *Account) record(ctx context.Context, id int, grant string, m tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	if err := a.book.log.Record(ctx, event.Reserved{ID: id, Task: a.task, Model: m.ID, Provider: m.Provider, Worst: worst, Grant: grant}); err != nil {
		a.book.pool.release(worst, tier.Dollars(0))
		return nil, err
	}
	return a.settler(ctx, id, worst), nil
}

// settler opens a held sum on the account, and returns what closes it.
func (a *Account) settler(ctx context.Context, id int, worst tier.USD) func(model.Charge) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open[id] = worst
	return func(c model.Charge) error {
		a.mu.Lock()
		_, open := a.open[id]
		delete(a.open, id)
		a.mu.Unlock()
		if !open {
			return nil
		}
		// Others may use the difference only once the ledger has it too.
		err := a.book.log.Record(context.Background(), event.Settled{ID: id, Cost: c.Cost, Usage: c.Usage})
		if err != nil {
			c.Cost = worst
		}
		a.book.pool.release(worst, c.Cost)
		return err
	}
}

// Close counts what was never settled as spent, so that nobody waits for it.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, worst := range a.open {
		a.book.pool.release(worst, worst)
	}
	clear(a.open)
}
