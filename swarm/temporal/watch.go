package temporal

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"
)

const (
	lookEvery   = 2 * time.Second
	lookTimeout = 5 * time.Second
	// pollerAge is a little over the minute after which a worker polls again.
	pollerAge = 80 * time.Second
)

// watch is what a coordinator last saw of the server. All its jobs share one,
// so that the server is asked no more often for a thousand than for one.
type watch struct {
	mu        sync.Mutex
	looked    time.Time
	awaySince time.Time
	err       error // set once the server has been away too long
	noWorkers bool
}

// watched returns a context that ends when the server has been away for longer
// than the client's patience. The caller must call stop.
func (c *Client) watched(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		// The first look comes at once, so that jobs queued behind an outage fail fast.
		for due := time.After(0); ; due = time.After(lookEvery) {
			select {
			case <-ctx.Done():
				return
			case <-due:
				if err := c.look(ctx); err != nil {
					cancel(err)
				}
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		wg.Wait()
	}
}

func (c *Client) look(ctx context.Context) error {
	w := &c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.looked) < lookEvery {
		return w.err
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	// A worker polls for workflow tasks even when all its slots are taken.
	queue, err := c.sdk.WorkflowService().DescribeTaskQueue(limited, &workflowservice.DescribeTaskQueueRequest{
		Namespace: c.cfg.Namespace, TaskQueue: &taskqueue.TaskQueue{Name: c.cfg.TaskQueue}, TaskQueueType: enums.TASK_QUEUE_TYPE_WORKFLOW,
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the job has ended, and the look proves nothing
	}
	w.looked = time.Now()
	if away(err) {
		if w.awaySince.IsZero() {
			w.awaySince = began
		}
		if gone := time.Since(w.awaySince); gone >= c.cfg.Patience {
			w.err = fmt.Errorf("the Temporal server at %s has not answered for %s; resume the run when it is back: %w", c.cfg.Address, gone.Round(time.Second), err)
		}
		return w.err
	}
	returned := !w.awaySince.IsZero() // and its workers have yet to find it
	w.awaySince = time.Time{}
	w.err = nil
	if err == nil && !returned {
		c.notePollers(queue.GetPollers())
	}
	return nil
}

func (c *Client) notePollers(pollers []*taskqueue.PollerInfo) {
	noWorkers := !slices.ContainsFunc(pollers, func(p *taskqueue.PollerInfo) bool {
		return time.Since(p.GetLastAccessTime().AsTime()) < pollerAge
	})
	if noWorkers && !c.watch.noWorkers && c.cfg.Waiting != nil {
		c.cfg.Waiting(fmt.Sprintf("No worker is listening on task queue %q of namespace %q at %s. Waiting for one.", c.cfg.TaskQueue, c.cfg.Namespace, c.cfg.Address))
	}
	c.watch.noWorkers = noWorkers
}
