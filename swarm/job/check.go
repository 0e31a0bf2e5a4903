package job

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace"
)

// snapshotTries allows for a file that goes while it is being read.
const snapshotTries = 3

// checkError is an error of [Hooks.Check]. It ends the job, whatever its origin.
type checkError struct{ error }

func (e checkError) Unwrap() error { return e.error }

func isCheckError(err error) bool { return errors.As(err, new(checkError)) }

// checker hands an agent's work so far to [Hooks.Check], one snapshot at a time.
type checker struct {
	run    *run
	access accessValues
	// open ends with the agent's Run, and end ends both.
	open context.Context
	end  context.CancelCauseFunc
	turn chan struct{}

	mu     sync.Mutex
	waited time.Duration // for the checks that have ended
	since  time.Time     // when the one in progress began, or zero
}

// Check implements [agent.Checker].
func (c *checker) Check(ctx context.Context) (agent.Verdict, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return agent.Verdict{}, ctx.Err()
	}
	if err := c.open.Err(); err != nil {
		return agent.Verdict{}, err
	}
	defer c.startClock()()
	c.run.progress("checking the work so far")
	verdict, err := c.judge(ctx)
	if ctx.Err() != nil {
		return agent.Verdict{}, ctx.Err()
	}
	if err != nil {
		c.end(checkError{err})
		return agent.Verdict{}, err
	}
	return agent.Verdict{Passed: verdict.Passed, Text: c.run.redact(verdict.Text)}, nil
}

func (c *checker) judge(ctx context.Context) (_ Verdict, err error) {
	r := c.run
	defer fault.Recover(&err, "the check")
	interim, refusal := c.snapshot(ctx)
	if refusal != nil {
		return Verdict{Text: fmt.Sprintf("Failed: the work cannot be taken as it is: %v", refusal)}, nil
	}
	return r.hooks.Check(ctx, Result{
		From: r.job.Commit, Commit: interim.Commit, Tree: interim.Tree,
		Ignored: r.redactLines(interim.Ignored), Objection: r.objection(), Sandbox: r.Level(),
	})
}

func (c *checker) snapshot(ctx context.Context) (interim workspace.Interim, err error) {
	r := c.run
	for range snapshotTries {
		interim, err = r.checkout.SnapshotInUse(ctx, r.temp.path, r.snapshotOptions(ctx, c.access))
		if fault.OriginOf(err) != fault.Infra {
			break
		}
	}
	return interim, err
}

func (c *checker) startClock() (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.since = time.Now()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waited += time.Since(c.since)
		c.since = time.Time{}
	}
}

// Waited implements [agent.Checker].
func (c *checker) Waited() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since.IsZero() {
		return c.waited
	}
	return c.waited + time.Since(c.since)
}

// close ends a check in progress, and refuses new ones.
func (c *checker) close() {
	c.end(nil)
	c.turn <- struct{}{}
}
