package model

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/muster/muster/fault"
)

const (
	// maxDelay caps every wait, whatever Retry-After says.
	maxDelay = time.Minute
	// hopeless is a Retry-After so far off that another model is the better bet.
	hopeless = 10 * time.Minute

	statusOverloaded = 529
)

// retries is the retry policy's memory of one request.
type retries struct{ tries, billed int }

// next counts a failed try, and says whether to try again and after how long.
func (r *retries) next(e *Error) (delay time.Duration, again bool) {
	r.tries++
	if !e.Unbilled {
		r.billed++
	}
	limit, delay := patience(e)
	if e.RetryAfter > hopeless || r.billed >= 3 {
		return 0, false
	}
	if r.tries >= limit {
		return 0, false
	}
	if e.RetryAfter > 0 {
		return min(e.RetryAfter, maxDelay), true
	}
	delay = min(delay<<(r.tries-1), maxDelay)
	return delay/2 + rand.N(delay/2), true
}

// patience returns how many tries a failure is worth, and the first wait. Both
// are 0 for one that does not pass by itself.
func patience(e *Error) (tries int, delay time.Duration) {
	switch {
	case e.outOfCredit(), e.notInPlan():
	case slowsEveryone(e):
		return 8, time.Second
	case e.Status == 0, e.Malformed:
		return 3, 500 * time.Millisecond
	case e.Status == http.StatusRequestTimeout, e.Status == http.StatusConflict,
		e.Status >= 500 && e.Status != http.StatusNotImplemented:
		return 5, 500 * time.Millisecond
	}
	return 0, 0
}

// withCause says what kind of failure e is, now that err has made it final.
func withCause(e *Error, err error) error {
	switch tries, _ := patience(e); {
	case e.notInPlan():
	case e.RetryAfter > maxDelay:
		return fault.LimitedUntil(time.Now().Add(e.RetryAfter), err)
	case e.outOfCredit():
		return fault.Because(fault.UsageLimit, err)
	case tries > 0:
		return fault.Because(fault.Outage, err)
	}
	return err
}

// slowsEveryone reports whether e is about the endpoint's load, so that any
// other request would meet it too.
func slowsEveryone(e *Error) bool {
	return e.Status == http.StatusTooManyRequests || e.Status == statusOverloaded
}

// pause holds back every request to one endpoint, then lets them go in turn.
type pause struct {
	mu    sync.Mutex
	until time.Time
	turn  time.Time // of the latest request to have queued
}

// spacing separates the requests that a pause held back.
const spacing = 50 * time.Millisecond

func (p *pause) extend(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(d); until.After(p.until) {
		p.until = until
	}
}

func (p *pause) wait(ctx context.Context) error {
	for {
		delay := p.queue()
		if delay <= 0 {
			return ctx.Err()
		}
		if err := sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// queue returns how long until the caller's turn, or 0 if there is no pause.
func (p *pause) queue() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !time.Now().Before(p.until) {
		return 0
	}
	p.turn = p.turn.Add(spacing)
	if p.turn.Before(p.until) {
		p.turn = p.until
	}
	return time.Until(p.turn)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
