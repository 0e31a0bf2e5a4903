package agent

import (
	"context"
	"time"
)

// Checker judges a task's work so far, as it will be judged at the end. A
// process reaches the same one by running the program named by MUSTER_CHECK.
type Checker interface {
	// Check judges the checkout as it is now. Calls take turns. An error is ctx's,
	// or one that ends the task.
	Check(ctx context.Context) (Verdict, error)
	// Waited returns how long all checks have taken so far, the current one
	// included. A time limit on a command should leave that out.
	Waited() time.Duration
}

// Verdict is the answer to a check.
type Verdict struct {
	Passed bool
	// Text is redacted, and is for the model to read.
	Text string
}
