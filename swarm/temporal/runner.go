package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// Runner returns a runner that hands the jobs of ws to the fleet. It fits
// mission.Config.Runner. Jobs that are [job.Job.Local] go to local, as does one
// that is still over Temporal's limit of 2 MiB when compressed.
//
// A job's ID starts it at most once. If it has been started, by any process, Run
// attaches to it and returns how it ended: with an infra error if it was lost or
// cancelled, which wraps [job.ErrEarlier] if that was before this call.
// Cancelling ctx cancels the job; if the caller dies, the job goes on. But a
// [job.Job.Effect] starts only while a call of Run is waiting for it. A job that
// a worker turned away unstarted is started afresh by the next such call.
//
// A worker finds its agent by name, so [job.Hooks.Agent] is not used.
// [job.Hooks.Check] is called here, and may run other jobs on the fleet.
func (c *Client) Runner(ws *workspace.Workspace, local job.Runner) (job.Runner, error) {
	if ws == nil || local == nil {
		return nil, fmt.Errorf("%w: a runner needs a workspace and a local runner", ErrConfig)
	}
	return &runner{Client: c, ws: ws, local: local, share: newBatcher(ws.Share), obtain: newBatcher(ws.Obtain)}, nil
}

type runner struct {
	*Client
	ws            *workspace.Workspace
	local         job.Runner
	share, obtain *batcher
}

func (r *runner) Run(ctx context.Context, j job.Job, h job.Hooks) (job.Result, error) {
	if j.Local {
		return r.local.Run(ctx, j, h)
	}
	j.Repo = cmp.Or(j.Repo, r.ws.URL())
	o, err := pack(order{Version: wireVersion, Job: j, Metered: h.Meter != nil, Checked: h.Check != nil})
	switch {
	case errors.Is(err, errTooLarge):
		return r.local.Run(ctx, j, h)
	case err != nil:
		return job.Result{}, describe(err, "encoding job "+j.ID)
	case j.ID == "" || j.Run == "":
		return job.Result{}, fault.Errorf(fault.Infra, "a job for the fleet needs an ID and a Run")
	}
	if err := r.share.do(ctx, j.Run, j.Commit); err != nil {
		return job.Result{}, fmt.Errorf("pushing %.12s for the workers: %w", j.Commit, err)
	}
	// What a cancelled job has done and spent is still worth fetching.
	held, release := r.watched(context.WithoutCancel(ctx))
	defer release()
	held, giveUp := context.WithCancelCause(held)
	defer giveUp(nil)
	f := &follower{execution: execution{Client: r.Client, id: j.ID}, asked: j, hooks: h, budget: jobBudget{job: j, meter: h.Meter}}
	f.checks.accept = func(ctx context.Context, j job.Job, snapshot job.Result) (job.Result, error) {
		return r.accept(ctx, j, snapshot, true)
	}
	if err := context.Cause(ctx); err != nil {
		return job.Result{}, err
	}
	started := make(chan struct{})
	defer f.cancelWith(ctx, held, started, giveUp)()
	err = f.start(held, o)
	close(started)
	var result job.Result
	if err == nil {
		result, err = r.finish(ctx, held, f)
	}
	if err != nil && ctx.Err() != nil {
		return result, ctx.Err()
	}
	// The id is derived, so that a later coordinator finds the new start too.
	if f.backlog > 0 && (errors.Is(err, errNotStarted) || errors.Is(err, errOutdated)) {
		j.ID += "/afresh"
		return r.Run(ctx, j, h)
	}
	// An old outage of a model still sends the caller on to the next one.
	if f.past && fault.OriginOf(err) == fault.Infra && !errors.Is(err, model.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", job.ErrEarlier, err)
	}
	return result, err
}

// priorityOf puts proofs ahead of new work in the queue, since an agent may be waiting for one.
func priorityOf(j job.Job) temporal.Priority {
	if j.Kind == job.KindProof || j.Kind == job.KindSetup {
		return temporal.Priority{PriorityKey: 1}
	}
	return temporal.Priority{}
}

// start starts the job's workflow, or finds the one that has its id.
func (f *follower) start(ctx context.Context, packedOrder converter.RawValue) error {
	err := retryWhileAway(ctx, func() error {
		run, err := f.sdk.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: f.id, TaskQueue: f.cfg.TaskQueue, Priority: priorityOf(f.asked),
			WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
			WorkflowExecutionErrorWhenAlreadyStarted: true,
		}, workflowName, packedOrder)
		if err == nil {
			f.run = run.GetRunID()
		}
		if !is[*serviceerror.WorkflowExecutionAlreadyStarted](err) {
			return err
		}
		found, err := f.sdk.DescribeWorkflow(ctx, f.id, "")
		if err == nil {
			info := found.RawResponse.GetWorkflowExecutionInfo()
			f.run = info.GetExecution().GetRunId()
			f.backlog = info.GetHistoryLength()
		}
		return err
	})
	return fault.Wrap(fault.Infra, describe(err, "starting job "+f.id))
}

func (r *runner) finish(ctx, held context.Context, f *follower) (job.Result, error) {
	rep, err := f.follow(ctx, held)
	if err != nil {
		return job.Result{}, fault.Errorf(fault.Infra, "job %s: %w", f.id, err)
	}
	failure := rep.Error.decode()
	switch {
	case failure != nil && f.checks.err != nil:
		failure = f.checks.err
	case fault.OriginOf(failure) == fault.Infra:
		failure = fmt.Errorf("on worker %s: %w", f.worker, failure)
	}
	result, err := r.accept(held, f.order.Job, rep.Result, failure == nil)
	if err != nil {
		return job.Result{}, fault.Errorf(fault.Infra, "taking job %s from worker %s: %w", f.id, f.worker, err)
	}
	return result, failure
}

// accept fetches a worker's snapshot, and believes of it only what the store shows.
func (r *runner) accept(ctx context.Context, j job.Job, result job.Result, judged bool) (job.Result, error) {
	result.From = j.Commit
	result.Tree = ""
	if result.Failure != "" {
		result.Origin = knownOrigin(result.Origin)
	}
	switch {
	case j.Kind != job.KindWork && j.Kind != job.KindSetup:
		result.Commit = ""
		return result, nil
	case result.Commit == "" && judged && (result.Failure == "" || result.Origin == fault.Model):
		return result, errors.New("it has no snapshot")
	case result.Commit == "":
		return result, nil
	}
	if err := r.obtain.do(ctx, j.Run, result.Commit); err != nil {
		return result, err
	}
	if result.Commit != j.Commit {
		ahead, err := r.ws.Count(ctx, j.Commit, result.Commit)
		behind, also := r.ws.Count(ctx, result.Commit, j.Commit)
		if err := cmp.Or(err, also); err != nil {
			return result, err
		}
		if ahead != 1 || behind != 0 {
			return result, fmt.Errorf("its snapshot %.12s is not a child of %.12s", result.Commit, j.Commit)
		}
		r.share.note(j.Run, result.Commit)
	}
	var err error
	result.Tree, err = r.ws.Tree(ctx, result.Commit)
	return result, err
}

// describe says what was being done when err happened. It returns nil for nil.
func describe(err error, doing string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
