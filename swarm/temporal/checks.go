package temporal

import (
	"context"
	"errors"
	"sync"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/swarm/job"
)

const maxVerdict = 64 << 10

// jobChecks is the coordinator's side of a job's checks. One is judged at a
// time, beside the reading of the history, which may withdraw it.
type jobChecks struct {
	// accept fetches a snapshot of a job, and returns what the store shows of it.
	accept func(ctx context.Context, j job.Job, snapshot job.Result) (job.Result, error)

	last    checkRequest
	waiting bool // last has no answer, and is not being judged
	cancel  context.CancelFunc
	judging sync.WaitGroup
	// err is the hook's own error, of which the wire keeps less. Read it after stop.
	err error
}

func (c *jobChecks) requested(request checkRequest) {
	if request.Round < c.last.Round || request.Round == c.last.Round && !request.Withdrawn {
		return
	}
	c.stop()
	c.last = request
	c.waiting = !request.Withdrawn
}

func (c *jobChecks) answered(answer checkAnswer) {
	c.waiting = c.waiting && (answer.Pending || answer.Round != c.last.Round)
}

// stop ends the check that is being judged, if any.
func (c *jobChecks) stop() {
	if c.cancel != nil {
		c.cancel()
	}
	c.judging.Wait()
}

// startCheck begins to judge the snapshot that the worker is waiting on, if there is one.
func (f *follower) startCheck(ctx context.Context) {
	c := &f.checks
	if !c.waiting {
		return
	}
	c.waiting = false
	request := c.last
	ctx, c.cancel = context.WithCancel(ctx)
	c.judging.Go(func() {
		stop := signalPending(ctx, f.execution, verdictSignal, checkAnswer{Round: request.Round, Pending: true})
		verdict, err := f.judge(ctx, request)
		stop()
		if ctx.Err() != nil {
			return
		}
		c.err = err
		verdict.Text = text.ClipMiddle(verdict.Text, maxVerdict)
		// If this fails, the job has ended or the server is away, as the reader of the history will find.
		_ = signal(ctx, f.execution, verdictSignal, checkAnswer{Round: request.Round, Verdict: verdict, Error: encodeError(err)})
	})
}

func (f *follower) judge(ctx context.Context, request checkRequest) (_ job.Verdict, err error) {
	defer fault.Recover(&err, "the check")
	if f.hooks.Check == nil {
		return notChecked(errors.New("the coordinator has no check for this job")), nil
	}
	snapshot, err := f.checks.accept(ctx, f.order.Job, job.Result{Commit: request.Commit, Objection: request.Objection, Ignored: request.Ignored})
	if err != nil {
		return job.Verdict{}, fault.Errorf(fault.Infra, "taking a snapshot of job %s to check: %w", f.id, err)
	}
	return f.hooks.Check(ctx, snapshot)
}
