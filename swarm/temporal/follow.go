package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"

	"github.com/muster/muster/swarm/job"
)

// stopGrace is how long a coordinator waits for a job that it has cancelled.
const stopGrace = lostAfter + 3*time.Second

// follower is the coordinator's side of one job. It learns all that it knows
// from the history, so a job that it attaches to is like one that it started.
type follower struct {
	execution
	asked job.Job
	hooks job.Hooks
	// backlog is the number of events that there were when it attached.
	backlog int64
	// past is set if the job had ended by then.
	past bool

	order  order
	worker string
	logged int
	logErr error
	budget jobBudget
	checks jobChecks
	// workerReady is set while the worker waits for a go-ahead.
	workerReady bool
}

// follow returns the worker's report, or why there is none. It reads under held,
// which outlasts ctx by the time that a cancelled job needs to stop.
func (f *follower) follow(ctx, held context.Context) (report, error) {
	defer f.checks.stop()
	for event, err := range f.events(held) {
		if err != nil {
			// The job may be alive. Its grant stays open, for a resume to adopt.
			return report{}, err
		}
		if done := event.GetActivityTaskCompletedEventAttributes(); done != nil {
			rep, err := unpack[report](done.GetResult().GetPayloads()...)
			if err != nil {
				return rep, errors.Join(err, f.budget.settleInFull())
			}
			f.show(rep.Rest)
			f.past = event.GetEventId() <= f.backlog
			return rep, errors.Join(f.budget.close(rep.Spent), describe(f.logErr, "writing its log"))
		}
		if why := f.ending(event); why != nil {
			f.past = event.GetEventId() <= f.backlog
			return report{}, errors.Join(why, f.budget.settleInFull())
		}
		if err := f.read(held, event); err != nil {
			return report{}, err
		}
		// A request in the backlog may have its answer there too.
		if event.GetEventId() >= f.backlog && ctx.Err() == nil {
			f.startCheck(ctx)
			if err := errors.Join(f.giveGoAhead(held), f.answer(ctx, held)); err != nil {
				return report{}, err
			}
		}
	}
	return report{}, errors.Join(errors.New("its workflow ended with no report"), f.budget.settleInFull())
}

// ending says why an event ends the job with no report, if it does.
func (f *follower) ending(event *history.HistoryEvent) error {
	switch event.GetEventType() {
	case enums.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		return fmt.Errorf("worker %s was lost: the server heard nothing from it for %s", f.worker, lostAfter)
	case enums.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		return fmt.Errorf("worker %s could not run it: %s", f.worker, event.GetActivityTaskFailedEventAttributes().GetFailure().GetMessage())
	case enums.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		return fmt.Errorf("its workflow failed: %s", event.GetWorkflowExecutionFailedEventAttributes().GetFailure().GetMessage())
	case enums.EVENT_TYPE_ACTIVITY_TASK_CANCELED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		return errCancelled
	default:
		return nil
	}
}

func (f *follower) read(ctx context.Context, event *history.HistoryEvent) (err error) {
	if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
		f.order, err = unpack[order](started.GetInput().GetPayloads()...)
		if err != nil {
			return err
		}
		return f.checkOrder()
	}
	if started := event.GetActivityTaskStartedEventAttributes(); started != nil {
		f.worker = started.GetIdentity()
	}
	switch sig := event.GetWorkflowExecutionSignaledEventAttributes(); sig.GetSignalName() {
	case chunkSignal:
		c, err := unpack[chunk](sig.GetInput().GetPayloads()...)
		f.show(c)
		return err
	case requestSignal:
		a, err := unpack[grantRequest](sig.GetInput().GetPayloads()...)
		if err != nil {
			return err
		}
		return f.budget.requested(ctx, a)
	case grantSignal:
		g, err := unpack[grant](sig.GetInput().GetPayloads()...)
		f.budget.granted(g)
		return err
	case checkSignal:
		request, err := unpack[checkRequest](sig.GetInput().GetPayloads()...)
		f.checks.requested(request)
		return err
	case verdictSignal:
		answer, err := unpack[checkAnswer](sig.GetInput().GetPayloads()...)
		f.checks.answered(answer)
		return err
	case readySignal:
		f.workerReady = true
	case goAheadSignal:
		f.workerReady = false
	}
	return nil
}

// errOutdated is a job from an earlier version, whose verdict cannot be clean.
var errOutdated = errors.New("it was started by an earlier version of Muster")

// checkOrder returns nil if the job in the history can stand for the one that was asked for.
func (f *follower) checkOrder() error {
	was := f.order.Job
	now := f.asked
	switch {
	case f.order.Version > wireVersion:
		return errors.New("it was started by a later version of Muster: resume with that one")
	case f.order.Version < wireVersion && (now.Kind == job.KindProof || now.Kind == job.KindSetup):
		return errOutdated
	case was.Run != now.Run || was.Repo != now.Repo || was.Owner != now.Owner || was.Kind != now.Kind || was.Command != now.Command:
		return errors.New("its id belongs to another job")
	}
	return nil
}

func (f *follower) show(c chunk) {
	if c.Action != "" && f.hooks.Progress != nil {
		f.hooks.Progress(c.Action)
	}
	fresh := c.Data[min(max(f.logged-c.Offset, 0), len(c.Data)):]
	f.logged = max(f.logged, c.Offset+len(c.Data))
	if len(fresh) > 0 && f.hooks.Log != nil && f.logErr == nil {
		_, f.logErr = f.hooks.Log.Write(fresh)
	}
}

// answer grants or refuses what the worker is waiting for, if anything.
func (f *follower) answer(ctx, held context.Context) error {
	if !f.budget.waiting {
		return nil
	}
	stop := signalPending(held, f.execution, grantSignal, grant{Round: f.budget.last.Round, Pending: true})
	g := f.budget.next(ctx)
	stop()
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the job is being cancelled, and its report follows
	}
	if err := signal(held, f.execution, grantSignal, g); !is[*serviceerror.NotFound](err) {
		return err
	}
	return nil // it has ended, as the history will show
}

// signalPending tells the worker, until stop, that an answer to its request will come.
func signalPending[T message](ctx context.Context, x execution, name string, pending T) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(x.cfg.Patience / 4):
				_ = signal(ctx, x, name, pending) // the answer will meet the same error
			}
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// cancelWith cancels the job when ctx ends, and calls giveUp if it does not stop
// in time. The caller closes started once the job's run id is set, and must call stop.
func (f *follower) cancelWith(ctx, held context.Context, started <-chan struct{}, giveUp func(error)) (stop func()) {
	over, end := context.WithCancel(held)
	finished := make(chan struct{})
	unhook := context.AfterFunc(ctx, func() {
		defer close(finished)
		defer giveUp(errCancelled)
		grace, cancel := context.WithTimeout(over, stopGrace)
		defer cancel()
		select {
		case <-started:
			if f.cancel(grace) == nil {
				<-grace.Done()
			}
		case <-grace.Done():
		}
	})
	return func() {
		end()
		if !unhook() {
			<-finished
		}
	}
}

// cancel asks a running job to stop. One that has not started is terminated,
// since there may be no worker to act on the request.
func (f *follower) cancel(ctx context.Context) error {
	err := retryWhileAway(ctx, func() error {
		found, err := f.sdk.DescribeWorkflow(ctx, f.id, f.run)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(found.RawResponse.GetPendingActivities(), func(a *workflow.PendingActivityInfo) bool { return a.GetLastStartedTime() != nil }):
			return f.sdk.CancelWorkflow(ctx, f.id, f.run)
		default:
			// If it has started since, its next heartbeat stops it.
			return f.sdk.TerminateWorkflow(ctx, f.id, f.run, errCancelled.Error())
		}
	})
	if is[*serviceerror.NotFound](err) {
		return nil // it has ended
	}
	return err
}
