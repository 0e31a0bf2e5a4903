package temporal

import (
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	workflowName = "muster.job"
	activityName = "muster.run"
)

const (
	// beatEvery also bounds how long a cancel takes to reach the worker.
	beatEvery = 2 * time.Second
	// lostAfter is the silence after which the server gives a job up.
	lostAfter = 12 * time.Second
	// unlimited stands in where Temporal wants a time-out. The job enforces its own.
	unlimited = 365 * 24 * time.Hour
)

// jobWorkflow starts the activity once. The coordinator reads the report from
// the history, and so need not wait for the workflow to end.
func jobWorkflow(ctx workflow.Context, packedOrder converter.RawValue) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: unlimited,
		HeartbeatTimeout:    lostAfter,
		WaitForCancellation: true, // the report says what a cancelled job spent
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	return workflow.ExecuteActivity(ctx, activityName, packedOrder).Get(ctx, nil)
}
