// Package swarm runs a graph of tasks durably. [Run] starts each task when its
// needs are done, longest remaining path first, and records every step in a
// ledger before acting on it, so that a second Run after a crash repeats only
// what was in flight. A task can send earlier work back with a [Redo], and a
// gated task parks until a person approves it with [Decide].
//
// The package knows nothing of git or models: all work goes through an
// [Executor].
package swarm
