// Package budget keeps a run's metered spending within its limit. Each
// request's worst case is recorded before the request is sent, so that a crash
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
	log   *journal.Writer
	limit tier.USD

	mu    sync.Mutex
	spent tier.USD
	held  tier.USD // by open requests
	next  int
	ended error
	// left are the open grants of earlier processes. They count as spent until adopted.
	left map[string]event.Reserved
	// freed is closed and replaced whenever a request is settled.
	freed chan struct{}
}

// New returns a book that goes on from what the ledger shows.
func New(log *journal.Writer, limit tier.USD, past journal.Spending) *Book {
	return &Book{log: log, limit: limit, spent: past.Cost, next: past.Requests, left: past.OpenGrants(), freed: make(chan struct{})}
}

// Ended reports whether a request did not fit alone.
func (b *Book) Ended() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ended != nil
}

// hold sets worst aside, waiting while only open requests are in its way.
func (b *Book) hold(ctx context.Context, m tier.Model, worst tier.USD) (id int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for free := worst.Cmp(tier.Dollars(0)) == 0; !free; {
		if b.ended == nil && b.spent.Add(worst).Cmp(b.limit) > 0 {
			b.ended = fault.Errorf(fault.Policy, "%w: %s of %s is spent, and a request to %s may cost %s; resume with a larger budget",
				model.ErrBudget, b.spent, b.limit, m.ID, worst)
		}
		if b.ended != nil {
			return 0, b.ended
		}
		if b.spent.Add(b.held).Add(worst).Cmp(b.limit) <= 0 {
			break
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		b.mu.Lock()
		if err := ctx.Err(); err != nil {
			return 0, err
		}
	}
	b.held = b.held.Add(worst)
	b.next++
	return b.next, nil
}

func (b *Book) release(worst, cost tier.USD) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = b.held.Sub(worst)
	b.spent = b.spent.Add(cost)
	close(b.freed)
	b.freed = make(chan struct{})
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
		a.book.release(worst, tier.Dollars(0))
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
		a.book.release(worst, c.Cost)
		return err
	}
}

// Close counts what was never settled as spent, so that nobody waits for it.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, worst := range a.open {
		a.book.release(worst, worst)
	}
	clear(a.open)
}
