package swarm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
)

// The reasons why [Decide] refuses.
var (
	ErrNotParked = errors.New("not parked")
	// ErrDecided comes with who decided, and how.
	ErrDecided = errors.New("already decided")
	// ErrStale means that the task has parked again since the given digest.
	ErrStale = errors.New("stale park record")
)

// Park is a gated task's request for approval.
type Park struct {
	Task   string `json:"task_id"`
	Reason string `json:"reason"`
	// Spec is the hash of the spec.
	Spec string `json:"spec"`
	// Checkpoint is what [Config.Checkpoint] returned for the task's wave.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Digest identifies this record. It covers the spec, the task, the
	// checkpoint and how often the task has parked, but not the run's name.
	Digest string `json:"digest"`
	// Uncertain means that the task has started before, and may have had its effect.
	Uncertain bool   `json:"uncertain,omitempty"`
	Command   string `json:"command,omitempty"`
	Prompt    string `json:"prompt,omitempty"`

	// The rest is filled by [Parks].

	// Withdrawn means that a redo reset the task before anyone decided. It
	// parks again when its needs are done.
	Withdrawn bool      `json:"withdrawn,omitempty"`
	Time      time.Time `json:"time,omitzero"`
	Decision  *Decision `json:"decision,omitempty"`
}

// Decision approves or rejects one [Park].
type Decision struct {
	Task     string `json:"task_id"`
	Digest   string `json:"digest"`
	By       string `json:"by"`
	Reason   string `json:"reason,omitempty"`
	Approved bool   `json:"approved"`
	// Done approves an uncertain task, and says that its effect has happened.
	Done bool      `json:"done,omitempty"`
	Time time.Time `json:"time,omitzero"`
}

func (d *Decision) String() string {
	text := "rejected"
	if d.Approved {
		text = "approved"
	}
	if d.By != "" {
		text += " by " + d.By
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return text
}

// Parks returns the latest park record of each task of a run, with its
// decision, in the order in which the tasks first parked.
func Parks(ctx context.Context, store ledger.Store, run string) ([]Park, error) {
	d := newParkIndex(store, run)
	if err := d.refresh(ctx); err != nil {
		return nil, err
	}
	return d.parks, nil
}

// Decide appends a decision on the task's current park record, and returns it
// with its digest and time. An empty Digest stands for the current record. It
// needs no lease: a live [Run] picks the decision up. Of two calls that race,
// from any processes, one appends a line and the other gets [ErrDecided].
func Decide(ctx context.Context, store ledger.Store, run string, d Decision) (Decision, error) {
	if d.Done && !d.Approved {
		return Decision{}, fmt.Errorf("task %q cannot be both rejected and marked as done", d.Task)
	}
	log := tasklog.RejectionsLog
	kind := tasklog.Rejected
	if d.Approved {
		log = tasklog.ApprovalsLog
		kind = tasklog.Approved
	}
	if d.Time.IsZero() {
		d.Time = time.Now().UTC()
	}
	parks := newParkIndex(store, run)
	for {
		if err := parks.refresh(ctx); err != nil {
			return Decision{}, err
		}
		digest, err := parks.undecided(d)
		if err != nil {
			return Decision{}, err
		}
		// From here on, a retry may not slip to a later record.
		d.Digest = digest
		data, err := json.Marshal(d)
		if err != nil {
			return Decision{}, err
		}
		_, err = store.Append(ctx, run, ledger.Batch{Log: log, Entries: []ledger.Entry{{Type: kind, Data: data}}, If: parks.lengths()})
		if err == nil {
			return d, nil
		}
		if !errors.Is(err, ledger.ErrConflict) {
			return Decision{}, fmt.Errorf("recording the decision on task %q: %w", d.Task, err)
		}
	}
}
