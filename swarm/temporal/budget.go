package temporal

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// grantSize is how many times its next request's worst case a job is offered.
// Few requests cost a tenth of their worst case, so a grant lasts for many.
const grantSize = 4

// Granter is a [model.Meter] that can size a grant to the budget that is left,
// and that remembers its grants across a crash. A mission's meter is one.
//
// With any other meter each request has a grant of its own, and one that was
// open when the coordinator died stays spent in full.
type Granter interface {
	// Grant is Reserve for at least need and at most want, under a name.
	Grant(ctx context.Context, name string, m tier.Model, need, want tier.USD) (amount tier.USD, settle func(model.Charge) error, err error)
	// Adopt returns the named grant if an earlier process left it unsettled.
	// Otherwise settle is nil.
	Adopt(ctx context.Context, name string) (amount tier.USD, settle func(model.Charge) error)
}

// jobBudget is the coordinator's side of a job's spending.
//
// A job holds one grant at most, and gives it back before it asks for the next.
// One that is queued or waiting thus holds nothing that a running job needs.
// A grant is reserved before it is signalled, so whatever the history shows as
// granted, the meter has counted.
type jobBudget struct {
	job   job.Job
	meter model.Meter

	last    grantRequest
	waiting bool // last has no answer
	// amount and settle are the grant of last's round, while that is open.
	amount tier.USD
	settle func(model.Charge) error
}

func (b *jobBudget) name() string { return fmt.Sprintf("%s#%d", b.job.ID, b.last.Round) }

func (b *jobBudget) requested(ctx context.Context, a grantRequest) error {
	if a.Round <= b.last.Round {
		return nil
	}
	err := b.pay(a.Spent)
	b.last = a
	b.waiting = true
	if granter, ok := b.meter.(Granter); ok {
		b.amount, b.settle = granter.Adopt(ctx, b.name())
	}
	return err
}

func (b *jobBudget) granted(g grant) { b.waiting = b.waiting && (g.Pending || g.Round != b.last.Round) }

// next reserves the grant that the worker is waiting for.
func (b *jobBudget) next(ctx context.Context) grant {
	b.waiting = false
	err := b.reserve(ctx)
	return grant{Round: b.last.Round, Amount: b.amount, Refusal: encodeError(err)}
}

func (b *jobBudget) reserve(ctx context.Context) (err error) {
	need := b.last.Need
	switch granter, sized := b.meter.(Granter); {
	case b.settle != nil:
	case b.meter == nil || b.job.Agent == nil || negative(need):
		err = errors.New("the coordinator has no budget for this job")
	case sized:
		b.amount, b.settle, err = granter.Grant(ctx, b.name(), b.job.Agent.Model, need, need.Times(grantSize))
	default:
		b.amount = need
		b.settle, err = b.meter.Reserve(ctx, b.job.Agent.Model, need)
	}
	return err
}

// close settles the open grant by the worker's report. One that the report does
// not list never reached the worker.
func (b *jobBudget) close(spent []model.Charge) error {
	if b.last.Round == 0 || b.last.Round > len(spent) {
		return b.pay(model.Charge{Cost: tier.Dollars(0)})
	}
	return b.pay(spent[b.last.Round-1])
}

// settleInFull settles the open grant in full.
func (b *jobBudget) settleInFull() error { return b.pay(model.Charge{Cost: b.amount}) }

func (b *jobBudget) pay(c model.Charge) error {
	settle := b.settle
	if settle == nil {
		return nil
	}
	b.settle = nil
	if negative(c.Cost) {
		c = model.Charge{Cost: b.amount}
	}
	return describe(settle(c), "settling grant "+b.name())
}

func negative(u tier.USD) bool { return u.Cmp(tier.Dollars(0)) < 0 }
