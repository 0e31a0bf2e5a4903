package swarm

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// pollInterval is how often steering is read, and decisions while a task is parked.
const pollInterval = 100 * time.Millisecond

var errGoexit = errors.New("it called runtime.Goexit")

// runner carries out a scheduler's steps: it records, syncs, then acts.
//
// It has no loop of its own. The goroutine that brings a result also writes the
// next step and runs one of its calls, so a chain of tasks never changes
// goroutine. Results that arrive during a write go into the next one.
type runner struct {
	cfg     Config
	lease   ledger.Lease
	caller  context.Context // ends the run
	ctx     context.Context // ends the calls
	durable context.Context // never ends: a record that is due gets written
	abort   context.CancelFunc
	calls   sync.WaitGroup
	unbegun atomic.Int32  // calls whose goroutine has yet to run
	wake    chan struct{} // the run may be idle

	mu      sync.Mutex
	s       *scheduler
	cancels map[int32]context.CancelFunc
	spare   step
	driving bool // a goroutine is in drive, or about to be
	broken  bool // a write failed
	err     error
}

// call is a call of Execute, or of Checkpoint if check is set. It is passed by pointer,
// since a few copies would outgrow the stack that each goroutine starts with.
type call struct {
	ctx context.Context
	start
	check *check
}

func newRunner(ctx context.Context, cfg Config, s *scheduler, lease ledger.Lease) *runner {
	r := &runner{cfg: cfg, lease: lease, s: s, caller: ctx, durable: context.WithoutCancel(ctx),
		wake: make(chan struct{}, 1), cancels: map[int32]context.CancelFunc{}}
	r.spare.records = make([]record, 0, s.widestStep())
	r.ctx, r.abort = context.WithCancel(ctx)
	return r
}

// run feeds decisions and steering to the scheduler until the run is over.
func (r *runner) run(logs *reader) error {
	defer r.abort()
	defer r.calls.Wait()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var decisions []Decision
	var steering []tasklog.Steering
	var err error
	lastLook := false
	for first := true; ; first = false {
		r.mu.Lock()
		r.stopIfCancelled()
		if err != nil && r.caller.Err() == nil {
			r.halt(err)
		}
		r.s.decide(decisions)
		r.s.steer(steering)
		news := len(decisions)+len(steering) > 0
		if first || news {
			r.startDriver()
		}
		idle := !r.driving && r.s.idle()
		stopping := r.s.stopping
		finished := r.s.checked
		undecided := r.s.undecided > 0
		failure := r.err
		waits := r.cfg.Wait && undecided
		r.mu.Unlock()

		switch {
		case idle && failure != nil:
			return failure
		case idle && stopping && (!finished || waits):
			return r.caller.Err()
		case idle && (stopping || !waits && lastLook && !news):
			return nil
		case idle && !waits: // read the logs once more before ending
		case !stopping:
			select {
			case <-r.wake:
			case <-ticker.C:
			case <-r.ctx.Done():
			}
		default:
			<-r.wake
		}
		decisions = nil
		steering = nil
		err = nil
		lastLook = idle
		if !stopping {
			steering, err = logs.newSteering(r.ctx)
		}
		if !stopping && undecided && err == nil {
			decisions, err = logs.newDecisions(r.ctx)
		}
	}
}

// halt ends the run with err, unless it is ending with another. It needs mu.
func (r *runner) halt(err error) {
	if r.err == nil {
		r.err = err
	}
	r.s.stop()
	r.abort()
}

// stopIfCancelled stops the scheduler if the run is cancelled. It needs mu.
func (r *runner) stopIfCancelled() {
	if r.ctx.Err() != nil {
		r.s.stop()
	}
}

// startDriver has a new goroutine drive, since on a busy run that can last too long
// for the one that reads decisions. It needs mu.
func (r *runner) startDriver() {
	if r.driving {
		return
	}
	r.driving = true
	r.calls.Go(func() {
		r.mu.Lock()
		r.driving = false
		c := r.drive()
		r.mu.Unlock()
		r.work(c)
	})
}

// drive carries out steps until there are none, unless another goroutine is
// doing so, and may return one call for this goroutine to make. It needs mu,
// and gives it up while writing.
func (r *runner) drive() (own *call) {
	if r.driving {
		return nil
	}
	for {
		if r.unbegun.Load() > 0 {
			// Calls that end at once can share this write if they get to run first.
			r.unlocked(runtime.Gosched)
		}
		r.stopIfCancelled()
		step := r.s.next(r.spare)
		if step.empty() && r.s.idle() {
			select {
			case r.wake <- struct{}{}:
			default:
			}
		}
		r.spare = step
		if step.empty() {
			return own
		}
		r.spawn(own)
		own = nil
		r.record(step.records)
		for _, i := range step.cancel {
			if cancel := r.cancels[i]; cancel != nil {
				cancel()
			}
		}
		// If the write failed, the calls' context is done and they end unmade.
		for i := range step.start {
			r.spawn(own)
			own = &call{start: step.start[i]}
			own.ctx, r.cancels[own.task] = context.WithCancel(r.ctx)
		}
		if step.check != nil {
			r.spawn(own)
			own = &call{ctx: r.ctx, check: step.check}
		}
	}
}

func (r *runner) record(records []record) {
	if r.broken || len(records) == 0 {
		return
	}
	var err error
	r.unlocked(func() { err = write(r.durable, r.lease, records) })
	if err != nil {
		r.broken = true
		r.halt(err)
	}
}

// unlocked calls f without mu, while other goroutines leave the driving to this one.
func (r *runner) unlocked(f func()) {
	r.driving = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		r.driving = false
	}()
	f()
}

// spawn has a new goroutine make the call, if there is one.
func (r *runner) spawn(c *call) {
	if c == nil {
		return
	}
	r.unbegun.Add(1)
	r.calls.Go(func() {
		r.unbegun.Add(-1)
		r.work(c)
	})
}

// work makes calls for as long as each result leads to another.
func (r *runner) work(c *call) {
	defer func() {
		if c != nil {
			r.spawn(r.finish(c, result{err: errGoexit}))
		}
	}()
	for c != nil {
		var res result
		if c.check != nil {
			res = checkpoint(c.ctx, r.cfg.Checkpoint, c.check.tasks)
		} else {
			res = execute(c.ctx, r.cfg.Executor, &c.attempt)
		}
		ended := c
		c = nil // a panic of our own must not come back to finish
		c = r.finish(ended, res)
	}
}

func (r *runner) finish(c *call, res result) *call {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopIfCancelled()
	if c.check == nil {
		r.cancels[c.task]()
		delete(r.cancels, c.task)
		r.s.finish(c.task, res)
	} else if err := r.s.finishCheck(res); err != nil {
		r.halt(err)
	}
	return r.drive()
}
