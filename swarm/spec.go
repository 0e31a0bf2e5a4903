package swarm

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/tier"
)

// SpecVersion is the newest format of a [Spec] that this package reads.
const SpecVersion = 1

// Kind tells an executor what sort of task it has. The scheduler ignores it.
type Kind string

// The kinds of task in a mission. An executor sees an empty kind as KindWorker.
const (
	KindWorker    Kind = "worker"
	KindProof     Kind = "proof"
	KindLand      Kind = "land"
	KindMilestone Kind = "milestone"
)

// Task is one node of the graph. Only ID is required.
type Task struct {
	ID   string `json:"id,omitempty"`
	Kind Kind   `json:"kind,omitempty"`
	// Needs names the tasks that must be done first.
	Needs []string `json:"needs,omitempty"`
	// Tier T4 parks the task, as a Gate does. Other tiers are the executor's.
	Tier    tier.Tier `json:"tier,omitempty"`
	Model   string    `json:"model,omitempty"`
	Prompt  string    `json:"prompt,omitempty"`
	Command string    `json:"command,omitempty"`
	// Group names the tasks that share attempts and locks. The default is ID.
	Group string `json:"group,omitempty"`
	// Attempts bounds the redos of the group, whose limit is the largest of
	// its tasks'. The default is 1: the first [Redo] is a failure.
	Attempts int `json:"attempts,omitempty"`
	// Timeout, unless zero, cancels the task's context. An error other than a
	// [Redo] then fails the task with origin code. It is stored in nanoseconds.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Locks are slash-separated paths: "a" excludes "a" and "a/b", and "."
	// excludes all. A group takes the locks of all its tasks at once, when the
	// first starts, and holds them while any of its tasks is running or ready.
	Locks []string `json:"locks,omitempty"`
	// Gate, unless empty, is the reason why the task waits for approval.
	Gate string `json:"gate,omitempty"`
	// Repeatable lets one approval cover the redos and restarts of a gated
	// task. Without it, one approval allows one start.
	Repeatable bool `json:"repeatable,omitempty"`
	// NoSlot exempts the task from [Config.Parallel], and from path lengths.
	NoSlot bool `json:"no_slot,omitempty"`
	// Args is any JSON, for the executor.
	Args json.RawMessage `json:"args,omitempty"`
}

// gate returns the reason why the task parks, or "" if it does not.
func (t *Task) gate() string {
	if t.Gate == "" && t.Tier == tier.T4 {
		return "tier T4"
	}
	return t.Gate
}

// Spec is an immutable graph of tasks.
type Spec struct {
	// Version is [SpecVersion], or zero in a hand-written spec.
	Version int    `json:"version,omitempty"`
	ID      string `json:"id,omitempty"`
	// Hash is the spec's [Spec.Digest]. [Run] computes it if it is empty, and
	// otherwise trusts it: clear it after changing a spec.
	Hash string `json:"hash,omitempty"`
	// Args is any JSON, for the spec's author.
	Args  json.RawMessage `json:"args,omitempty"`
	Tasks []Task          `json:"tasks,omitempty"`
}
