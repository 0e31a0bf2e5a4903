package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// allowance is a job's [model.Meter] on its worker. It spends the coordinator's
// grants, one at a time.
type allowance struct {
	// request returns the coordinator's answer. It may be repeated.
	request func(context.Context, ask) (grant, error)
	// turn is held by the one caller of Reserve that may wait or ask.
	turn chan struct{}
	// settled wakes that caller.
	settled chan struct{}
	// asking is an ask that has no answer yet. The grant before it is given back.
	asking  *ask
	refusal error

	mu sync.Mutex
	// spent has an entry for each grant. An open request counts at its worst.
	spent  []model.Charge
	amount tier.USD // of the last grant
	open   int
}

func newAllowance(request func(context.Context, ask) (grant, error)) *allowance {
	return &allowance{request: request, turn: make(chan struct{}, 1), settled: make(chan struct{}, 1)}
}

func (a *allowance) Reserve(ctx context.Context, _ tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for a.refusal == nil {
		if a.asking != nil {
			if err := a.renew(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if a.hold(worst) {
			return a.settler(worst), nil
		}
		if a.asking == nil {
			select {
			case <-a.settled:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	return nil, a.refusal
}

// hold sets worst aside if it fits. If it does not, and no request is open, it
// gives the grant back.
func (a *allowance) hold(worst tier.USD) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	var sofar model.Charge
	if n := len(a.spent); n > 0 {
		sofar = a.spent[n-1]
		if sofar.Cost.Add(worst).Cmp(a.amount) <= 0 {
			a.spent[n-1].Cost = sofar.Cost.Add(worst)
			a.open++
			return true
		}
	}
	if a.open == 0 {
		a.asking = &ask{Round: len(a.spent) + 1, Spent: sofar, Need: worst}
	}
	return false
}

func (a *allowance) renew(ctx context.Context) error {
	g, err := a.request(ctx, *a.asking)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asking = nil
	a.refusal = g.Refusal.decode()
	if a.refusal == nil {
		a.spent = append(a.spent, model.Charge{Cost: tier.Dollars(0)})
		a.amount = g.Amount
	}
	return nil
}

func (a *allowance) settler(worst tier.USD) func(model.Charge) error {
	open := true
	return func(c model.Charge) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if !open {
			return nil
		}
		open = false
		last := &a.spent[len(a.spent)-1]
		last.Cost = last.Cost.Sub(worst).Add(c.Cost)
		last.Usage = last.Usage.Add(c.Usage)
		a.open--
		select {
		case a.settled <- struct{}{}:
		default:
		}
		return nil
	}
}

func (a *allowance) total() []model.Charge {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.spent)
}

// requestGrant asks through the history, and waits there for the answer.
//
// Nobody may ever attach to the job of a coordinator that died, so it does not
// keep its slot for long. It waits longer once it has paid work to lose.
func (x execution) requestGrant(ctx context.Context, a ask) (grant, error) {
	if err := signal(ctx, x, askSignal, a); err != nil {
		return grant{}, fmt.Errorf("asking for budget: %w", err)
	}
	limit := x.cfg.Patience
	if a.Round > 1 {
		limit *= 20
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no coordinator answered in %s", limit)) })
	defer silence.Stop()
	for event, err := range x.events(ctx) {
		if err != nil {
			return grant{}, fmt.Errorf("waiting for budget: %w", err)
		}
		if sig := event.GetWorkflowExecutionSignaledEventAttributes(); sig.GetSignalName() == grantSignal {
			if g, err := unpack[grant](sig.GetInput().GetPayloads()...); err != nil || g.Round == a.Round && !g.Pending {
				return g, err
			}
			silence.Reset(limit)
		}
	}
	return grant{}, errors.New("the job's workflow ended while it waited for budget")
}
