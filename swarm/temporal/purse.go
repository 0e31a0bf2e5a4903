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

// purse is the coordinator's side of a job's spending.
//
// A job holds one grant at most, and gives it back before it asks for the next.
// One that is queued or waiting thus holds nothing that a running job needs.
// A grant is reserved before it is signalled, so whatever the history shows as
// granted, the meter has counted.
type purse struct {
	job   job.Job
	meter model.Meter

	last    ask
	waiting bool // last has no answer
	// amount and settle are the grant of last's round, while that is open.
	amount tier.USD
	settle func(model.Charge) error
}

func (p *purse) name() string { return fmt.Sprintf("%s#%d", p.job.ID, p.last.Round) }

func (p *purse) asked(ctx context.Context, a ask) error {
	if a.Round <= p.last.Round {
		return nil
	}
	err := p.pay(a.Spent)
	p.last = a
	p.waiting = true
	if granter, ok := p.meter.(Granter); ok {
		p.amount, p.settle = granter.Adopt(ctx, p.name())
	}
	return err
}

func (p *purse) granted(g grant) { p.waiting = p.waiting && (g.Pending || g.Round != p.last.Round) }

// next reserves the grant that the worker is waiting for.
func (p *purse) next(ctx context.Context) grant {
	p.waiting = false
	err := p.reserve(ctx)
	return grant{Round: p.last.Round, Amount: p.amount, Refusal: encodeError(err)}
}

func (p *purse) reserve(ctx context.Context) (err error) {
	need := p.last.Need
	switch granter, sized := p.meter.(Granter); {
	case p.settle != nil:
	case p.meter == nil || p.job.Agent == nil || negative(need):
		err = errors.New("the coordinator has no budget for this job")
	case sized:
		p.amount, p.settle, err = granter.Grant(ctx, p.name(), p.job.Agent.Model, need, need.Times(grantSize))
	default:
		p.amount = need
		p.settle, err = p.meter.Reserve(ctx, p.job.Agent.Model, need)
	}
	return err
}

// close settles the open grant by the worker's report. One that the report does
// not list never reached the worker.
func (p *purse) close(spent []model.Charge) error {
	if p.last.Round == 0 || p.last.Round > len(spent) {
		return p.pay(model.Charge{Cost: tier.Dollars(0)})
	}
	return p.pay(spent[p.last.Round-1])
}

// forfeit settles the open grant in full.
func (p *purse) forfeit() error { return p.pay(model.Charge{Cost: p.amount}) }

func (p *purse) pay(c model.Charge) error {
	settle := p.settle
	if settle == nil {
		return nil
	}
	p.settle = nil
	if negative(c.Cost) {
		c = model.Charge{Cost: p.amount}
	}
	return describe(settle(c), "settling grant "+p.name())
}

func negative(u tier.USD) bool { return u.Cmp(tier.Dollars(0)) < 0 }
