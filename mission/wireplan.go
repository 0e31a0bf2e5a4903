package mission

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/fault"
)

// RemotePlan returns the plan that [ServePlan] runs at the other end of conn. It
// can be run once, and then closes conn, which must allow Close to be called
// twice. Package gobuild calls it for a plan that is a Go file.
//
// An error keeps its message, origin and cause in both directions, and matches
// the same [Mistakes] and the same sentinels of this module and of context. The
// plan's own error types stay behind. If conn fails, the open calls are
// cancelled, and the plan's error is that of Read, by default of origin infra.
func RemotePlan(conn io.ReadWriteCloser) Plan {
	return func(ctx context.Context, h *Handle) error {
		p := &wirePlan{ctx: ctx, handle: h, out: newSender[toPlan](conn), gone: make(chan struct{}), open: map[int]openCall{}, failed: map[int]error{}}
		p.workers.Go(p.announce)
		outcome, err := p.receive(gob.NewDecoder(conn))
		close(p.gone)
		_ = conn.Close() // whatever was to be read has been
		interrupted := p.cancelOpenCalls()
		p.workers.Wait()
		if err != nil {
			return p.lost(err, interrupted)
		}
		if outcome.Err == nil {
			return nil
		}
		return outcome.Err.decode(p.errorsOf(outcome.Err.Calls)...)
	}
}

// wirePlan makes the calls of a plan that is in another process.
type wirePlan struct {
	ctx     context.Context
	handle  *Handle
	out     *sender[toPlan]
	workers sync.WaitGroup
	// gone is closed when no more messages will come.
	gone chan struct{}

	mu   sync.Mutex
	open map[int]openCall
	// failed has the error of each call that had one.
	failed map[int]error
}

type openCall struct {
	cancel   context.CancelFunc
	verdicts chan *wireError
}

func (p *wirePlan) send(message toPlan) {
	message.Stopped = p.ctx.Err() != nil
	p.out.send(message)
}

// announce starts the plan, and tells it if the run's context ends.
func (p *wirePlan) announce() {
	p.send(toPlan{Start: &wireStart{Version: wireVersion, Run: p.handle.RunID(), Parallel: p.handle.host.parallel()}})
	select {
	case <-p.ctx.Done():
		p.send(toPlan{})
	case <-p.gone:
	}
}

// receive acts on messages until the plan returns or the connection fails. It
// never writes, so the two ends cannot both wait for the other to read.
func (p *wirePlan) receive(decoder *gob.Decoder) (*wireOutcome, error) {
	for {
		var message toRun
		if err := decoder.Decode(&message); err != nil {
			return nil, err
		}
		p.mu.Lock()
		call, isOpen := p.open[message.ID]
		p.mu.Unlock()
		switch {
		case message.Return != nil:
			return message.Return, nil
		case message.Call != nil:
			p.begin(message.ID, message.Call)
		case isOpen && message.Cancel:
			call.cancel()
		case isOpen && message.Verdict != nil:
			call.verdicts <- message.Verdict.Err
		}
	}
}

func (p *wirePlan) begin(id int, call *wireCall) {
	ctx, cancel := call.context(p.ctx)
	verdicts := make(chan *wireError, 1)
	p.mu.Lock()
	p.open[id] = openCall{cancel, verdicts}
	p.mu.Unlock()
	check := func(answer string) error {
		p.send(toPlan{ID: id, Check: &wireCheck{answer}})
		select {
		case misfit := <-verdicts:
			return misfit.decode()
		case <-p.gone:
			<-ctx.Done() // so that the question is not put again
			return ctx.Err()
		}
	}
	p.workers.Go(func() {
		defer cancel()
		reply, err := p.perform(ctx, call, check)
		reply.Err = encodeError(err)
		p.mu.Lock()
		delete(p.open, id)
		if err != nil {
			p.failed[id] = err
		}
		p.mu.Unlock()
		p.send(toPlan{ID: id, Reply: &reply})
	})
}

// context returns the context that the plan made the call with.
func (c *wireCall) context(run context.Context) (context.Context, context.CancelFunc) {
	if c.HasDeadline && !c.Cancelled {
		return context.WithTimeout(run, c.Timeout)
	}
	ctx, cancel := context.WithCancel(run)
	if c.Cancelled {
		cancel()
	}
	return ctx, cancel
}

func (p *wirePlan) perform(ctx context.Context, call *wireCall, check func(string) error) (reply wireReply, err error) {
	defer fault.Recover(&err, "a call of the plan")
	known := fieldsInUse(call.Request)
	unknown := slices.DeleteFunc(call.Uses, func(name string) bool { return slices.Contains(known, name) })
	switch q := call.Request.Question; {
	case len(unknown) > 0:
		err = invalid("the plan sets %s, which is newer than the program that runs it: upgrade that program", strings.Join(unknown, ", "))
	case q != nil:
		reply.Answer, err = p.handle.ask(ctx, q.Prompt, q.Options, q.Schema, check)
	default:
		reply.Report, err = p.handle.Mission(ctx, call.Request.Mission)
	}
	return reply, err
}

func (p *wirePlan) cancelOpenCalls() (ids []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, call := range p.open {
		call.cancel()
	}
	return slices.Collect(maps.Keys(p.open))
}

func (p *wirePlan) errorsOf(calls []int) (errs []error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range calls {
		errs = append(errs, p.failed[id])
	}
	return errs
}

// lost returns the error of a plan whose connection failed. It wraps those of
// the calls that this interrupted, so that the run does not report them too.
func (p *wirePlan) lost(err error, interrupted []int) error {
	if _, hasOrigin := errors.AsType[*fault.Error](err); !hasOrigin {
		err = fault.Errorf(fault.Infra, "the connection to the plan is lost: %w", err)
	}
	if followed := errors.Join(p.errorsOf(interrupted)...); followed != nil {
		return kindError{err, followed}
	}
	return err
}
