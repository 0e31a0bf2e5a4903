package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
)

var (
	errCancelled = errors.New("it was cancelled")
	errCutOff    = errors.New("it was stopped, as its worker could not reach the server")
)

// pushGrace is how long a push may delay a job that was told to stop. With the
// time that the cancel takes to arrive, and the snapshot's, it is under [stopGrace].
const pushGrace = 8 * time.Second

// jobWorker is the worker's side of all its jobs.
type jobWorker struct {
	*Client
	repositories *repositories
	slots        *slots
	// working ends when the worker stops taking jobs.
	working context.Context
}

// activity runs one job. Its failures go in the report, beside what it spent.
func (w *jobWorker) activity(ctx context.Context, packedOrder converter.RawValue) (packedReport converter.RawValue, err error) {
	info := activity.GetInfo(ctx)
	x := execution{Client: w.Client, id: info.WorkflowExecution.ID, run: info.WorkflowExecution.RunID}
	send := func(ctx context.Context, c chunk) error { return signal(ctx, x, chunkSignal, c) }

	// A cancelled job is still alive until it has reported.
	alive, die := context.WithCancelCause(ctx)
	running, stop := context.WithCancelCause(alive)
	var beating, streaming sync.WaitGroup
	defer beating.Wait()
	defer die(nil)
	beating.Go(func() { die(w.heartbeat(alive, info.TaskToken, stop)) })

	o, err := unpack[order](packedOrder.Payload())
	if err != nil {
		return packedReport, err
	}
	if o.Version != wireVersion {
		return pack(report{Error: encodeError(fmt.Errorf("%w: it has format version %d, and this worker reads %d: run one version of Muster on all machines",
			errNotStarted, o.Version, wireVersion))})
	}
	began := time.Now()
	w.cfg.Log.Info("started", "job", x.id)

	var out output
	streaming.Go(func() { out.stream(running, send) })
	hooks := job.Hooks{Log: &out, Progress: out.progress}
	meter := newGrantMeter(x.requestGrant)
	if o.Metered {
		hooks.Meter = meter
	}
	if o.Job.Effect {
		hooks.BeforeWork = x.awaitGoAhead
	}
	result, err := w.run(running, alive, x, o, hooks)
	if err != nil && running.Err() != nil && !errors.Is(err, errNotStarted) {
		err = fault.Wrap(fault.Infra, context.Cause(running))
	}
	stop(nil)
	streaming.Wait()
	w.cfg.Log.Info("ended", "job", x.id, "took", time.Since(began).Round(time.Millisecond), "outcome", outcome(result, err))

	rep := report{Result: result, Error: encodeError(err), Spent: meter.total(), Rest: out.finish(alive, send)}
	packedReport, err = pack(rep)
	if errors.Is(err, errTooLarge) {
		rep.Result = job.Result{}
		rep.Error = encodeError(fault.Errorf(fault.Model, "the agent's answer cannot be sent: %w", err))
		return pack(rep)
	}
	return packedReport, err
}

func outcome(result job.Result, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case result.Failure != "":
		return result.Failure
	default:
		return "passed"
	}
}

// run fetches the job's commit, runs the job, and pushes its snapshot. What a cancelled
// job has done is paid for, so the push is under alive, which outlasts a cancel of ctx.
func (w *jobWorker) run(ctx, alive context.Context, x execution, o order, h job.Hooks) (_ job.Result, err error) {
	defer fault.Recover(&err, "the worker")
	j := o.Job
	s, err := w.repositories.acquire(ctx, j.Owner, j.Repo)
	if err != nil {
		return job.Result{}, fault.Errorf(fault.Infra, "opening the repository, which every worker must reach by the same path or URL: %w", err)
	}
	defer w.repositories.release(s)
	if err := s.obtain.do(ctx, j.Run, j.Commit); err != nil {
		return job.Result{}, fault.Errorf(fault.Infra, "fetching %.12s: %w", j.Commit, err)
	}
	share := func(ctx context.Context, commit string) error {
		if commit == "" || commit == j.Commit {
			return nil
		}
		return describe(s.share.do(ctx, j.Run, commit), "pushing the snapshot")
	}
	if o.Checked {
		relay := &checkRelay{execution: x, worker: w, share: share}
		h.Check = relay.check
	}
	result, err := s.local.Run(ctx, j, h)
	pushing, cancel := context.WithCancel(alive)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(pushGrace, cancel) })()
	if err := share(pushing, result.Commit); err != nil {
		return job.Result{}, fault.Errorf(fault.Infra, "%w", err)
	}
	return result, err
}

// heartbeat tells the server that a job is alive, and calls stop if it is cancelled.
// It returns when the server has given the job up, or must have by now.
//
// The SDK's own heartbeat would stop the job at the first call that fails.
func (w *jobWorker) heartbeat(ctx context.Context, token []byte, stop func(error)) error {
	for heard := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(beatEvery):
		}
		// A worker that was paused past the limit still gets one call.
		limited, cancel := context.WithTimeout(ctx, max(beatEvery, lostAfter-time.Since(heard)))
		err := w.sdk.RecordActivityHeartbeat(limited, token)
		cancel()
		switch {
		case err == nil:
			heard = time.Now()
		case temporal.IsCanceledError(err):
			heard = time.Now()
			stop(errCancelled)
		case is[*serviceerror.NotFound](err):
			return errCancelled
		case time.Since(heard) >= lostAfter:
			return errCutOff
		}
	}
}
