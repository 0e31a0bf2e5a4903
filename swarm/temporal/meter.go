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

// grantMeter is a job's [model.Meter] on its worker. It spends the coordinator's
// grants, one at a time.
type grantMeter struct {
	// request returns the coordinator's answer. It may be repeated.
	request func(context.Context, grantRequest) (grant, error)
	// turn is held by the one caller of Reserve that may wait or ask.
	turn chan struct{}
	// settled wakes that caller.
	settled chan struct{}
	// unanswered is a request that has no answer yet. The grant before it is given back.
	unanswered *grantRequest
	refusal    error

	mu sync.Mutex
	// spent has an entry for each grant. An open request counts at its worst.
	spent  []model.Charge
	amount tier.USD // of the last grant
	open   int
}

func newGrantMeter(request func(context.Context, grantRequest) (grant, error)) *grantMeter {
	return &grantMeter{request: request, turn: make(chan struct{}, 1), settled: make(chan struct{}, 1)}
}

func (m *grantMeter) Reserve(ctx context.Context, _ tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for m.refusal == nil {
		if m.unanswered != nil {
			if err := m.renew(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if m.hold(worst) {
			return m.settler(worst), nil
		}
		if m.unanswered == nil {
			select {
			case <-m.settled:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	}
	return nil, m.refusal
}

// hold sets worst aside if it fits. If it does not, and no request is open, it
// gives the grant back.
func (m *grantMeter) hold(worst tier.USD) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	var sofar model.Charge
	if n := len(m.spent); n > 0 {
		sofar = m.spent[n-1]
		if sofar.Cost.Add(worst).Cmp(m.amount) <= 0 {
			m.spent[n-1].Cost = sofar.Cost.Add(worst)
			m.open++
			return true
		}
	}
	if m.open == 0 {
		m.unanswered = &grantRequest{Round: len(m.spent) + 1, Spent: sofar, Need: worst}
	}
	return false
}

func (m *grantMeter) renew(ctx context.Context) error {
	g, err := m.request(ctx, *m.unanswered)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unanswered = nil
	m.refusal = g.Refusal.decode()
	if m.refusal == nil {
		m.spent = append(m.spent, model.Charge{Cost: tier.Dollars(0)})
		m.amount = g.Amount
	}
	return nil
}

func (m *grantMeter) settler(worst tier.USD) func(model.Charge) error {
	open := true
	return func(c model.Charge) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !open {
			return nil
		}
		open = false
		last := &m.spent[len(m.spent)-1]
		last.Cost = last.Cost.Sub(worst).Add(c.Cost)
		last.Usage = last.Usage.Add(c.Usage)
		m.open--
		select {
		case m.settled <- struct{}{}:
		default:
		}
		return nil
	}
}

func (m *grantMeter) total() []model.Charge {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.spent)
}

// paidPatience is how many times longer a job waits for a coordinator once it has paid work to lose.
const paidPatience = 20

// requestGrant asks through the history, and waits there for the answer.
//
// Nobody may ever attach to the job of a coordinator that died, so it does not
// keep its slot for long. It waits longer once it has paid work to lose.
func (x execution) requestGrant(ctx context.Context, request grantRequest) (grant, error) {
	if err := signal(ctx, x, requestSignal, request); err != nil {
		return grant{}, fmt.Errorf("asking for budget: %w", err)
	}
	limit := x.cfg.Patience
	if request.Round > 1 {
		limit *= paidPatience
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
			if g, err := unpack[grant](sig.GetInput().GetPayloads()...); err != nil || g.Round == request.Round && !g.Pending {
				return g, err
			}
			silence.Reset(limit)
		}
	}
	return grant{}, errors.New("the job's workflow ended while it waited for budget")
}
