package temporal

import (
	"context"
	"errors"
	"strings"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/muster/muster/swarm/job"
)

func (c *Client) SDK() client.Client { return c.sdk }

// Abandon starts a metered job, as a coordinator does that dies at once.
func (c *Client) Abandon(ctx context.Context, j job.Job) error {
	return c.AbandonAs(ctx, wireVersion, j)
}

// AbandonAs is Abandon by a coordinator of some version.
func (c *Client) AbandonAs(ctx context.Context, version int, j job.Job) error {
	f := &follower{execution: execution{Client: c, id: j.ID}}
	o, err := pack(order{Version: version, Job: j, Metered: true, Checked: version > 1})
	if err != nil {
		return err
	}
	return f.start(ctx, o)
}

// FaultyWorker returns a worker that reports whatever result it is told to.
func (c *Client) FaultyWorker(result func(job.Job) job.Result) worker.Worker {
	w := worker.New(c.sdk, c.cfg.TaskQueue, worker.Options{})
	w.RegisterWorkflowWithOptions(jobWorkflow, workflow.RegisterOptions{Name: workflowName})
	w.RegisterActivityWithOptions(func(_ context.Context, packed converter.RawValue) (converter.RawValue, error) {
		o, err := unpack[order](packed.Payload())
		if err != nil {
			return packed, err
		}
		return pack(report{Result: result(o.Job)})
	}, activity.RegisterOptions{Name: activityName})
	return w
}

// AwaitReady returns once a job's worker has asked for the go-ahead.
func (c *Client) AwaitReady(ctx context.Context, id string) error {
	return c.awaitSignal(ctx, id, readySignal)
}

// AwaitCheck returns once a job's worker has submitted a snapshot.
func (c *Client) AwaitCheck(ctx context.Context, id string) error {
	return c.awaitSignal(ctx, id, checkSignal)
}

func (c *Client) awaitSignal(ctx context.Context, id, name string) error {
	for event, err := range (execution{Client: c, id: id}).events(ctx) {
		if err != nil || event.GetWorkflowExecutionSignaledEventAttributes().GetSignalName() == name {
			return err
		}
	}
	return errors.New("the workflow ended first")
}

// Queued returns the id of a job of the unit that has not ended, or "".
func (c *Client) Queued(ctx context.Context, unit string) string {
	open, _ := c.sdk.ListOpenWorkflow(ctx, &workflowservice.ListOpenWorkflowExecutionsRequest{})
	for _, info := range open.GetExecutions() {
		if id := info.GetExecution().GetWorkflowId(); strings.Contains(id, "/"+unit+"/") {
			return id
		}
	}
	return ""
}
