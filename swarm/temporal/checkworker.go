package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/swarm/job"
)

// maxChecks keeps an agent that checks in a loop from filling its job's history.
const maxChecks = 500

var errDraining = errors.New("this worker is stopping, and takes no more jobs")

// checkRelay is a job's [job.Hooks.Check] on its worker. It is called by one caller at a time.
type checkRelay struct {
	execution
	worker *jobWorker
	// share pushes a snapshot for the coordinator to fetch.
	share func(ctx context.Context, commit string) error
	round int
}

// check returns an error only if the coordinator's hook did. With no answer the
// agent goes on, so that its work is not lost.
func (c *checkRelay) check(ctx context.Context, snapshot job.Result) (job.Verdict, error) {
	answer, err := c.ask(ctx, snapshot)
	if err != nil {
		return notChecked(err), nil
	}
	return answer.Verdict, answer.Error.decode()
}

func notChecked(why error) job.Verdict {
	return job.Verdict{Text: fmt.Sprintf("Not checked, through no fault of your work: %v. Run the proofs yourself; the work is still judged when you stop.", why)}
}

func (c *checkRelay) ask(ctx context.Context, snapshot job.Result) (checkAnswer, error) {
	if c.round == maxChecks {
		return checkAnswer{}, fmt.Errorf("a job on a worker has at most %d checks", maxChecks)
	}
	if c.worker.working.Err() != nil {
		return checkAnswer{}, errDraining
	}
	if err := c.share(ctx, snapshot.Commit); err != nil {
		return checkAnswer{}, err
	}
	c.round++
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// No other worker may be there to run the proofs, and this one waits for the job.
	defer context.AfterFunc(c.worker.working, func() { cancel(errDraining) })()
	defer c.worker.slots.lend()()
	err := signal(ctx, c.execution, checkSignal, checkRequest{Round: c.round, Commit: snapshot.Commit, Objection: snapshot.Objection, Ignored: snapshot.Ignored})
	var answer checkAnswer
	if err == nil {
		answer, err = c.await(ctx, cancel)
	}
	if err != nil {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), beatEvery)
		defer cancel()
		_ = signal(brief, c.execution, checkSignal, checkRequest{Round: c.round, Withdrawn: true}) // the next request, or the report, says it too
	}
	return answer, err
}

// await reads the answer from the history. It gives a coordinator that died time to be resumed.
func (c *checkRelay) await(ctx context.Context, giveUp context.CancelCauseFunc) (checkAnswer, error) {
	limit := paidPatience * c.cfg.Patience
	silence := time.AfterFunc(limit, func() { giveUp(fmt.Errorf("no coordinator answered in %s", limit)) })
	defer silence.Stop()
	for event, err := range c.events(ctx) {
		if err != nil {
			return checkAnswer{}, err
		}
		sig := event.GetWorkflowExecutionSignaledEventAttributes()
		if sig.GetSignalName() != verdictSignal {
			continue
		}
		answer, err := unpack[checkAnswer](sig.GetInput().GetPayloads()...)
		if err != nil || answer.Round == c.round && !answer.Pending {
			return answer, err
		}
		silence.Reset(limit)
	}
	return checkAnswer{}, errors.New("the job's workflow has ended")
}
