package swarm

import (
	"encoding/json"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/ledger"
)

// The logs of a run.
const (
	// EventsLog holds an [Event] for each step.
	EventsLog ledger.Log = "events"
	// ParkedLog holds a [Park] for each time that a task parked.
	ParkedLog ledger.Log = "t4-parked"
	// ApprovalsLog holds each [Decision] that approves.
	ApprovalsLog ledger.Log = "approvals"
	// RejectionsLog holds each [Decision] that rejects. It is their only
	// source: in a copy of a run without it, rejected tasks are parked again.
	RejectionsLog ledger.Log = "rejections"
)

// The types of the records that [Run] appends to [EventsLog].
const (
	// EventOpened begins each Run. Failed tasks are pending again after it, but
	// see [Event.KeepFailed].
	EventOpened = "swarm.opened"
	// EventStarted is durable before the task is executed.
	EventStarted = "task.started"
	EventDone    = "task.done"
	EventFailed  = "task.failed"
	// EventRedo is one applied redo. The one that spends the last attempt is
	// an EventFailed instead.
	EventRedo = "task.redo"
	// EventRequeued makes pending a task whose own redos did not reset it.
	EventRequeued = "task.requeued"
	// EventHeld is a task's [Hold]. An EventParked follows.
	EventHeld = "task.held"
	// EventParked follows the task's record in [ParkedLog].
	EventParked = "task.parked"
	// EventRejected echoes a record in [RejectionsLog].
	EventRejected = "task.rejected"
)

// Event is the data of a record in [EventsLog].
type Event struct {
	Task string `json:"task,omitempty"`
	// Attempt is the [Attempt.Number] that started, ended or was sent back.
	Attempt int             `json:"attempt,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	Origin  fault.Origin    `json:"origin,omitempty"`
	Cause   fault.Cause     `json:"cause,omitempty"`
	// Error is the failure, the feedback of a redo, the reason why the task
	// parked, or who rejected it and why.
	Error string `json:"error,omitempty"`
	// Reset lists the started, done, failed or parked descendants that a redo
	// made pending, so that a reader needs no graph.
	Reset []string `json:"reset,omitempty"`
	// State and Free are those of the [Redo]. One that spent the last attempt
	// leaves its State on record, though no attempt gets it.
	State json.RawMessage `json:"state,omitempty"`
	Free  bool            `json:"free,omitempty"`
	// Exhausted marks the EventFailed of a redo that spent the last attempt.
	Exhausted bool `json:"exhausted,omitempty"`
	// Digest names the [Park] that a gated task parked on or started under.
	Digest string `json:"digest,omitempty"`
	// Uncertain is that of the [Park], in EventParked.
	Uncertain bool `json:"uncertain,omitempty"`
	// Spec, Hash and Version, the format of the records, are set in EventOpened.
	Spec    string `json:"spec,omitempty"`
	Hash    string `json:"hash,omitempty"`
	Version int    `json:"version,omitempty"`
	// KeepFailed is [Config.KeepFailed], in EventOpened.
	KeepFailed bool `json:"keep_failed,omitempty"`
}
