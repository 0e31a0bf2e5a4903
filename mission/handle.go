package mission

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/fault"
)

// Plan says what a run does. A resume calls it again from the top, so it must
// make the same calls with the same arguments: whatever varies must come from
// the Handle, whose answers are stored. An error of its own making has the
// origin code, unless it is given another.
type Plan func(ctx context.Context, h *Handle) error

// Handle is a plan's access to its run. Its methods may be called at once,
// until the plan returns.
type Handle struct {
	host host
	// planCtx ends when the plan returns.
	planCtx context.Context
	calls   sync.WaitGroup

	mu       sync.Mutex
	returned bool
}

// host is what answers a plan's calls: a run, or a dry run.
type host interface {
	runID() string
	// parallel is how many questions are worth asking at once.
	parallel() int
	mission(ctx context.Context, opts Options) (MissionReport, error)
	ask(ctx context.Context, q question) (string, error)
}

// callPlan runs a plan against a host, and waits for the calls that it left running.
func callPlan(ctx context.Context, plan Plan, to host) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	h := &Handle{host: to, planCtx: ctx}
	defer h.close()
	defer cancel()
	defer fault.Recover(&err, "the plan")
	err = plan(ctx, h)
	if _, hasOrigin := errors.AsType[*fault.Error](err); !hasOrigin {
		err = fault.Wrap(fault.Code, err)
	}
	return err
}

// RunID returns the id of the run.
func (h *Handle) RunID() string { return h.host.runID() }

// Mission runs one mission on the result of those before it, and delivers what
// passes. The n-th is named mission-<n>; they run one at a time.
//
// The error is nil if every unit was delivered or skipped. If units failed by
// their own work or were rejected, the plan may go on, though the run will not
// count as delivered; a resume then retries them only if no later mission has
// been stored. A [Mistakes] stores nothing, and the plan may try other options.
// After any other error, [ErrParked] among them, every call returns that error.
func (h *Handle) Mission(ctx context.Context, opts Options) (MissionReport, error) {
	return callHost(ctx, h, func(ctx context.Context) (MissionReport, error) { return h.host.mission(ctx, opts) })
}

// callHost makes a call that ends when the plan does. Its error always has an
// origin, which tells it from the plan's own.
func callHost[T MissionReport | string](ctx context.Context, h *Handle, call func(context.Context) (T, error)) (result T, err error) {
	h.mu.Lock()
	if h.returned {
		h.mu.Unlock()
		return result, invalid("the plan has returned, and its handle is of no more use")
	}
	h.calls.Add(1)
	h.mu.Unlock()
	defer h.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.planCtx, cancel)()
	result, err = call(ctx)
	if _, hasOrigin := errors.AsType[*fault.Error](err); !hasOrigin {
		err = fault.Wrap(fault.Infra, err)
	}
	return result, err
}

func (h *Handle) close() {
	h.mu.Lock()
	h.returned = true
	h.mu.Unlock()
	h.calls.Wait()
}
