package swarm

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/muster/muster/fault"
)

// Executor does the work of tasks. Execute is called from many goroutines, but
// never twice at once for one task, and must return soon after ctx is done.
//
// A [*Redo], or several joined by [errors.Join], sends work back, a [*Hold] parks
// the task, and [ErrLater] puts it aside. Any other error, or a panic, fails the task
// at once with the error's [fault.Origin]: the scheduler never retries by itself.
type Executor interface {
	Execute(ctx context.Context, a Attempt) (Outcome, error)
}

// ExecutorFunc is an [Executor] made of a function.
type ExecutorFunc func(context.Context, Attempt) (Outcome, error)

// Execute calls f.
func (f ExecutorFunc) Execute(ctx context.Context, a Attempt) (Outcome, error) { return f(ctx, a) }

// Outcome is the result of a task that succeeded.
type Outcome struct {
	// Output is any JSON. It is recorded in compact form and handed to the
	// tasks that need this one, which must not modify it.
	Output json.RawMessage `json:"output,omitempty"`
}

// Attempt is one start of a task.
type Attempt struct {
	Task Task `json:"task"`
	// Number is one more than the attempts that the task's group has spent.
	Number int `json:"number"`
	// Serial counts from 1, and grows whenever the task is reset by a redo,
	// returns redos, or fails. A resume that restarts what was in flight keeps
	// it, so the task's ID and Serial make an idempotency key.
	Serial int `json:"serial"`
	// Inputs holds the outcome of each of the task's needs.
	Inputs map[string]Outcome `json:"inputs,omitempty"`
	// Feedback and State come from the latest [Redo] that named this task.
	// They are cleared when it is reset merely as a descendant.
	Feedback string          `json:"feedback,omitempty"`
	State    json.RawMessage `json:"state,omitempty"`
	// Previous is the task's last successful outcome, if it was reset since.
	Previous Outcome `json:"previous,omitzero"`
	// Approval is set for a gated task, and for one that was held.
	Approval *Approval `json:"approval,omitempty"`
	// Waited says that its last start ended with [ErrLater], and that all else
	// that could run has run since.
	Waited bool `json:"waited,omitempty"`
}

// Approval is what a person agreed to.
type Approval struct {
	// Checkpoint is what [Config.Checkpoint] returned when the task parked.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Done says that an earlier start had its effect, which the executor must
	// not repeat.
	Done bool `json:"done,omitempty"`
}

// Redo is the error that sends work back. It resets Task and all its
// descendants: running ones are cancelled and their results dropped.
//
// It spends one of the attempts of Task's group. If that was the last, Task
// fails with Origin and with Feedback as its error, and its descendants, done
// or not, are blocked. A task that returned only redos, and was not reset by
// them, runs again at no cost.
type Redo struct {
	// Task is the ID of the task to reset. From an executor, "" is its own.
	// From [Config.Checkpoint], "" only asks to be called again.
	Task string
	// Feedback and State, which is any JSON, reach the task's next [Attempt].
	Feedback string
	State    json.RawMessage
	// Free spends no attempt, and revives a failed task for one more.
	Free bool
	// Final spends all the attempts that are left.
	Final bool
	// Serial, unless zero, drops the redo if Task has been reset since the
	// attempt with that serial, so that one fault found twice costs once.
	Serial int
	// Origin is that of the failure if no attempt is left. The default is code.
	Origin fault.Origin
	// Cause is recorded with the redo, and with the failure.
	Cause fault.Cause
}

func (r *Redo) Error() string { return "redo " + r.Task + ": " + r.Feedback }

// Hold is the error by which a task finds that it needs a person. It parks as a
// gated task does, at no cost in attempts, and starts again with an
// [Attempt.Approval]. That stands, across resumes, until a redo resets the task.
type Hold struct {
	// Reason tells the person why, in a few words. It must not be empty.
	Reason string
	// Once makes the approval good for one start only.
	Once bool
	// Uncertain sets [Park.Uncertain].
	Uncertain bool
}

func (h *Hold) Error() string { return "held: " + h.Reason }

// ErrLater is the error by which a task lets other work go first. It starts again,
// at no cost, once nothing else can run. If it then asks again, and no other task
// has moved on either, it stays pending.
var ErrLater = errors.New("the task waits for other work")
