// Package tasklog names the logs and the records that the scheduler, package
// swarm, keeps in a ledger. The names are a stored format: docs/swarm.md lists them.
package tasklog

import (
	"encoding/json"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/ledger"
)

// The logs of a run.
const (
	// EventsLog holds an [Event] for each step.
	EventsLog ledger.Log = "events"
	// ParkedLog holds a swarm.Park for each time that a task parked.
	ParkedLog ledger.Log = "t4-parked"
	// ApprovalsLog holds each swarm.Decision that approves.
	ApprovalsLog ledger.Log = "approvals"
	// RejectionsLog holds each swarm.Decision that rejects. It is their only
	// source: in a copy of a run without it, rejected tasks are parked again.
	RejectionsLog ledger.Log = "rejections"
	// SteeringLog holds each [Steering].
	SteeringLog ledger.Log = "steering"
)

// The types of the records that swarm.Run appends to [EventsLog].
const (
	// Opened begins each Run. Failed tasks are pending again after it, but
	// see [Event.KeepFailed].
	Opened = "swarm.opened"
	// Started is durable before the task is executed.
	Started = "task.started"
	Done    = "task.done"
	Failed  = "task.failed"
	// Redo is one applied redo. The one that spends the last attempt is
	// a Failed instead.
	Redo = "task.redo"
	// Requeued makes pending a task whose own redos did not reset it.
	Requeued = "task.requeued"
	// Held is a task's swarm.Hold. A Parked follows.
	Held = "task.held"
	// Parked follows the task's record in [ParkedLog].
	Parked = "task.parked"
	// Rejected echoes a record in [RejectionsLog].
	Rejected = "task.rejected"
)

// Approved is the type of the records in [ApprovalsLog].
const Approved = "task.approved"

// Steered is the type of the records in [SteeringLog].
const Steered = "task.steered"

// Steering is a free redo that a person asks for, from any process. The scheduler
// applies it once, as a [Redo] that names it.
type Steering struct {
	Task  string          `json:"task_id"`
	State json.RawMessage `json:"state,omitempty"`
	// Fresh gives the task's group all of its attempts again.
	Fresh bool `json:"fresh,omitempty"`
	// Seq is that of its record.
	Seq uint64 `json:"-"`
}

// Event is the data of a record in [EventsLog].
type Event struct {
	Task string `json:"task,omitempty"`
	// Attempt is the swarm.Attempt.Number that started, ended or was sent back.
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
	// State and Free are those of the swarm.Redo. One that spent the last attempt
	// leaves its State on record, though no attempt gets it.
	State json.RawMessage `json:"state,omitempty"`
	Free  bool            `json:"free,omitempty"`
	// Exhausted marks the Failed of a redo that spent the last attempt.
	Exhausted bool `json:"exhausted,omitempty"`
	// Digest names the swarm.Park that a gated task parked on or started under.
	Digest string `json:"digest,omitempty"`
	// Uncertain is that of the swarm.Park, in Parked. It and Once are those of the
	// swarm.Hold, in Held.
	Uncertain bool `json:"uncertain,omitempty"`
	Once      bool `json:"once,omitempty"`
	// Steering and Fresh are the Seq and the Fresh of the [Steering] that a Redo applies.
	Steering uint64 `json:"steering,omitempty"`
	Fresh    bool   `json:"fresh,omitempty"`
	// Spec, Hash and Version, the format of the records, are set in Opened.
	Spec    string `json:"spec,omitempty"`
	Hash    string `json:"hash,omitempty"`
	Version int    `json:"version,omitempty"`
	// KeepFailed is swarm.Config.KeepFailed, in Opened.
	KeepFailed bool `json:"keep_failed,omitempty"`
}
