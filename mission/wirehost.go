package mission

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// ServePlan runs a plan for the [RemotePlan] at the other end of conn, which
// gets the plan's error, and closes conn. Package goplan calls it for a plan
// that is a Go file.
//
// It fails if the connection does before the plan has returned. The plan's
// context is then cancelled and its calls fail, but it is not waited for.
func ServePlan(conn io.ReadWriteCloser, plan Plan) error {
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	decoder := gob.NewDecoder(conn)
	var first toPlan
	if err := decoder.Decode(&first); err != nil {
		return fmt.Errorf("waiting for the run: %w", err)
	}
	h := &wireHost{out: newSender[toRun](conn), gone: make(chan struct{}), calls: map[int]chan toPlan{}}
	defer close(h.gone)
	if first.Start != nil {
		h.start = *first.Start
	}
	if h.start.Version != wireVersion {
		plan = func(context.Context, *Handle) error {
			return invalid("the plan's version of the SDK cannot talk to that of the program which runs it: build both from one version")
		}
	}
	if first.Stopped {
		cancel()
	}
	returned := make(chan struct{})
	go func() {
		// This error stands if the plan ends its goroutine, as runtime.Goexit does.
		err := errors.New("the plan ended without returning")
		defer func() {
			outcome := &wireOutcome{encodeError(err)}
			close(returned)
			h.out.send(toRun{Return: outcome})
		}()
		err = callPlan(ctx, plan, h)
	}()
	err := h.receive(decoder, cancel)
	select {
	case <-returned:
		return nil
	default:
		return fmt.Errorf("%w: %w", errRunGone, err)
	}
}

var errRunGone = errors.New("the connection to the run is lost")

// wireHost is the [host] of a plan whose run is in another process.
type wireHost struct {
	start wireStart
	out   *sender[toRun]
	// gone is closed when no more messages will come.
	gone chan struct{}

	mu     sync.Mutex
	lastID int
	// calls has the inbox of each open call. The run sends a call nothing more
	// until it has answered, so an inbox needs room for one message.
	calls map[int]chan toPlan
}

func (h *wireHost) runID() string { return h.start.Run }
func (h *wireHost) parallel() int { return h.start.Parallel }

func (h *wireHost) mission(ctx context.Context, opts Options) (MissionReport, error) {
	reply, err := h.call(ctx, wireRequest{Mission: opts})
	return reply.Report, err
}

func (h *wireHost) ask(ctx context.Context, q question) (string, error) {
	reply, err := h.call(ctx, wireRequest{Question: &q})
	return reply.Answer, err
}

// receive hands messages to their calls until the connection ends.
func (h *wireHost) receive(decoder *gob.Decoder, stop context.CancelFunc) error {
	for {
		var message toPlan
		if err := decoder.Decode(&message); err != nil {
			return err
		}
		if message.Stopped {
			stop()
		}
		h.mu.Lock()
		inbox := h.calls[message.ID]
		h.mu.Unlock()
		if inbox != nil {
			inbox <- message
		}
	}
}

// call waits for the reply even once ctx has ended, so that a call which has
// returned is over, as it is in one process.
func (h *wireHost) call(ctx context.Context, request wireRequest) (wireReply, error) {
	id, inbox := h.open()
	defer h.close(id)
	call := &wireCall{Request: request, Uses: fieldsInUse(request), Cancelled: errors.Is(ctx.Err(), context.Canceled)}
	if deadline, ok := ctx.Deadline(); ok {
		call.Timeout = time.Until(deadline)
		call.HasDeadline = true
	}
	h.out.send(toRun{ID: id, Call: call})
	done := ctx.Done()
	for {
		select {
		case <-h.gone:
			return wireReply{}, errRunGone
		case <-done:
			done = nil
			// The run notices a deadline by itself, and so gives the error of one.
			if errors.Is(ctx.Err(), context.Canceled) {
				h.out.send(toRun{ID: id, Cancel: true})
			}
		case message := <-inbox:
			if message.Reply != nil {
				return *message.Reply, message.Reply.Err.decode(callError(id))
			}
			if message.Check != nil {
				misfit := request.Question.check(message.Check.Answer)
				h.out.send(toRun{ID: id, Verdict: &wireOutcome{encodeError(misfit)}})
			}
		}
	}
}

func (h *wireHost) open() (id int, inbox <-chan toPlan) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	h.calls[h.lastID] = make(chan toPlan, 1)
	return h.lastID, h.calls[h.lastID]
}

func (h *wireHost) close(id int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.calls, id)
}
