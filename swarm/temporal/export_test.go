package temporal

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/swarm/job"
)

func (c *Client) SDK() client.Client { return c.sdk }

// Abandon starts a metered job, as a coordinator does that dies at once.
func (c *Client) Abandon(ctx context.Context, j job.Job) error {
	f := &follower{execution: execution{Client: c, id: j.ID}}
	return f.start(ctx, order{Version: wireVersion, Job: j, Metered: true})
}

// FaultyWorker returns a worker that reports whatever result it is told to.
func (c *Client) FaultyWorker(result func(job.Job) job.Result) worker.Worker {
	w := worker.New(c.sdk, c.cfg.TaskQueue, worker.Options{})
	w.RegisterWorkflowWithOptions(jobWorkflow, workflow.RegisterOptions{Name: workflowName})
	w.RegisterActivityWithOptions(func(_ context.Context, o order) (report, error) {
		return report{Result: result(o.Job)}, nil
	}, activity.RegisterOptions{Name: activityName})
	return w
}
