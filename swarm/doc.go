// Package swarm runs a graph of tasks durably. [Run] starts each task when its
// needs are done, longest remaining path first, and records every step in a
// ledger before acting on it, so that a second Run after a crash repeats only
// what was in flight. The package knows nothing of git or models: all work goes
// through an [Executor].
//
// # Sending work back
//
// The scheduler never retries by itself. A task that finds a fault in earlier
// work returns a [Redo] that names the task to do again. That task and all that
// descend from it become pending, and its group spends one attempt.
//
// Two counts follow a task. [Attempt.Number] is about cost: it is one more than
// the attempts that the group has spent. [Attempt.Serial] is about identity: it
// grows whenever the task is to do something new, free or not, and stays the
// same when a resume restarts what was in flight. So a serial makes an
// idempotency key, and tells a redo that is out of date from one that is not.
//
// # Waiting for a person
//
// A task parks if it has a [Task.Gate], or when it returns a [Hold]. The tasks
// that are waiting to park form a wave, for which [Config.Checkpoint] is called
// once. Each then gets a [Park] record, whose digest covers the task and that
// checkpoint. [Decide] appends a decision on one digest, from any process. So
// an approval is of exact work: if a redo resets the task, it parks on a new
// digest, and the old approval does not count. [Task.Repeatable] is the exception.
//
// # How it is built
//
// There are three layers, and only the last does IO.
//
// The state (state.go) is a fold over the run's events. A live run and a
// resume both change it by applying events, so they cannot disagree.
//
// The scheduler (scheduler.go, setback.go, gate.go, queue.go) takes results and
// decisions, and returns a step: records to write, then calls to cancel and to start. It has
// no clock and no goroutine. The transcripts in testdata show its answers.
//
// The runner (runner.go) makes a step's records durable, and only then makes its
// calls. Results that arrive during a write share the next one, so a wide graph
// needs few syncs.
//
// A spec may have hundreds of thousands of tasks. That is why a task is known
// by its index, why a task that waits for a lock is not looked at again until it
// may start, and why specs and events are encoded without reflection.
package swarm
