package mission

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/fault"
)

// observer hands events to a caller's function on a goroutine of its own, so
// that the run never waits for it.
type observer struct {
	observe func(Event)
	// failed is told of a panic, after which nothing more is observed.
	failed func(error)
	wake   chan struct{}
	done   chan struct{}

	mu     sync.Mutex
	queue  []Event
	closed bool
}

func newObserver(observe func(Event), failed func(error)) *observer {
	o := &observer{observe: observe, failed: failed, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(o.done)
		if err := o.pump(); err != nil {
			o.discard()
			failed(err)
		}
	}()
	return o
}

func (o *observer) pump() (err error) {
	defer fault.Recover(&err, "the observer")
	for range o.wake {
		for e, ok := o.next(); ok; e, ok = o.next() {
			o.observe(e)
		}
	}
	return nil
}

func (o *observer) next() (e Event, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ok = len(o.queue) > 0
	if ok {
		e = o.queue[0]
		o.queue = o.queue[1:]
	}
	return e, ok
}

func (o *observer) send(e Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	o.queue = append(o.queue, e)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *observer) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.queue = nil
}

// observerGrace is how long an interrupted run waits for its last events to be seen.
const observerGrace = time.Second

// close waits until the function has seen every event. Once ctx has been done
// for observerGrace, it waits only for the call in progress.
func (o *observer) close(ctx context.Context) {
	o.mu.Lock()
	o.closed = true
	close(o.wake)
	o.mu.Unlock()
	select {
	case <-o.done:
	case <-ctx.Done():
		defer time.AfterFunc(observerGrace, o.discard).Stop()
	}
	<-o.done
}
