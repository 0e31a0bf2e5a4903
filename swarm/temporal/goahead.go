package temporal

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
)

// errNotStarted is in the chain of a report that says the job's work never began.
var errNotStarted = errors.New("it was not started")

// awaitGoAhead returns nil once a coordinator says that it still wants the job.
//
// A job outlives its coordinator, and may wait in the queue for long. By then a
// person may have been asked again, and said no. A coordinator answers only
// while a caller is waiting for that very job.
func (x execution) awaitGoAhead(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, x.cfg.Patience, fmt.Errorf("no coordinator gave the go-ahead in %s", x.cfg.Patience))
	defer cancel()
	err := signal(ctx, x, readySignal, ready{})
	if err == nil {
		err = x.readGoAhead(ctx)
	}
	if err == nil { // an answer that was read too late is out of date
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNotStarted, err)
	}
	return nil
}

func (x execution) readGoAhead(ctx context.Context) error {
	for event, err := range x.events(ctx) {
		if err != nil {
			return err
		}
		if sig := event.GetWorkflowExecutionSignaledEventAttributes(); sig.GetSignalName() == goAheadSignal {
			answer, err := unpack[goAhead](sig.GetInput().GetPayloads()...)
			return errors.Join(err, answer.Refusal.decode())
		}
	}
	return errors.New("its workflow has ended")
}

// giveGoAhead answers a worker that is ready to start the job, if one is waiting.
func (f *follower) giveGoAhead(ctx context.Context) error {
	if !f.workerReady {
		return nil
	}
	f.workerReady = false
	var answer goAhead
	if was := f.order.Job.Commit; was != f.asked.Commit {
		answer.Refusal = encodeError(fmt.Errorf("it is for the commit %.12s, and is now wanted on %.12s", was, f.asked.Commit))
	}
	err := signal(ctx, f.execution, goAheadSignal, answer)
	if is[*serviceerror.NotFound](err) {
		return nil // it has ended, as the history will show
	}
	return err
}
