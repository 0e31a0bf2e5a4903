package mission

import (
	"cmp"
	"fmt"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// Event is a committed record of a run.
type Event struct {
	Run string `json:"run"`
	ledger.Record
	// Replayed marks the earlier events that a resume hands to [Config.Observe].
	Replayed bool `json:"replayed,omitempty"`
}

// Payload returns the event's data, as one of the types of package event.
func (e Event) Payload() (event.Payload, error) { return event.Decode(e.Record) }

// Tracker folds the events of one run, in order, into a [Report]. Its zero
// value is ready. It is not safe for concurrent use.
type Tracker struct{ state journal.State }

// Apply folds an event in, and returns a line that tells a person of it. Most
// events have none, nor has the progress of a T0 unit. The line may hold any
// text that a worker printed.
func (t *Tracker) Apply(e Event) (line string) {
	flaky := len(t.state.Flaky)
	payload, err := t.state.Apply(e.Record)
	if err != nil {
		t.state.Warnings = append(t.state.Warnings, err.Error())
		return ""
	}
	switch p := payload.(type) {
	case event.Warning:
		return "warning: " + p.Message
	case event.Ruling:
		return rulingLine(p)
	case event.Moved:
		if p.Withdrawal {
			return fmt.Sprintf("took %s off the line", p.Evicted[0].Unit.Name())
		}
		if len(p.Evicted) > 0 && p.Evicted[0].Broke != nil {
			return rewindLine(p.Evicted[0])
		}
	case event.Waiting:
		return waitingLine(p)
	case event.Flaky:
		if len(t.state.Flaky) > flaky {
			return fmt.Sprintf("flaky: `%s` both failed and passed on %s", p.Command, p.Commit.Short())
		}
	case event.TaskDone:
		return t.unitLine(p.Task, func(u *journal.Unit) string { return doneText(u, p) })
	case event.TaskRedo:
		return t.unitLine(p.Task, func(u *journal.Unit) string { return redoText(u, p) })
	case event.TaskFailed:
		return fmt.Sprintf("%s: failed (%s): %s", p.Task.Unit().Name(), p.Origin, text.FirstLine(p.Error))
	case event.TaskParked:
		if p.Uncertain {
			return p.Task.Unit().Name() + ": parked again, as it may have had its effect"
		}
		return p.Task.Unit().Name() + ": parked: " + p.Reason
	case event.TaskRejected:
		return p.Task.Unit().Name() + ": " + p.Reason
	}
	return ""
}

// Report returns how the run stands after the events so far. It shares
// nothing that a later Apply changes.
func (t *Tracker) Report() Report { return reportOf(&t.state) }

// unitLine tells of a unit's progress, unless its tier is silent.
func (t *Tracker) unitLine(task ids.Task, describe func(*journal.Unit) string) string {
	u := t.state.Unit(task.Unit())
	if u == nil || u.Outline.Tier == tier.T0 {
		return ""
	}
	if what := describe(u); what != "" {
		return u.ID.Name() + ": " + what
	}
	return ""
}

func doneText(u *journal.Unit, e event.TaskDone) string {
	switch {
	case !u.IsLastTask(e.Task):
		return ""
	case u.Outline.Milestone:
		return "milestone passed"
	case e.Change.Skipped:
		return "skipped, as its proofs pass already"
	case e.Change.Empty():
		return "proven, with no change to land"
	case u.Fate == Kept && e.Change.Reused:
		return "kept"
	case e.Change.ByHand:
		return "landed, by hand"
	case e.Change.Reused && u.Fate == ProvedAgain:
		return "landed, proved again"
	case e.Change.Cached:
		return "landed, from the cache"
	case u.Model != "":
		return "landed, by " + u.Model
	}
	return "landed"
}

func redoText(u *journal.Unit, e event.TaskRedo) string {
	switch {
	case e.Retry.Steer != nil && e.Retry.Steer.Question != "":
		return "goes on, with its answer"
	case e.Retry.Steer != nil:
		return "again, as a person asked"
	case e.Error == "" || e.Cause == fault.Question:
		return ""
	case u.HasParked && u.Model == "":
		return text.FirstLine(e.Error) // its command does not start again unasked
	}
	return "again, as " + text.FirstLine(e.Error)
}

func waitingLine(w event.Waiting) string {
	until := w.Until.Local().Format(time.DateTime)
	if w.Stops {
		return fmt.Sprintf("%s can be used again at %s: %s", w.Model, until, w.Reason)
	}
	return fmt.Sprintf("waiting for %s, until %s at most: %s", w.Model, until, w.Reason)
}

func rewindLine(r event.Rejection) string {
	if r.Broke.Proof.Command == "" {
		return fmt.Sprintf("rewound past %s, after which %s", r.Unit.Name(), r.Broke.Reason)
	}
	return fmt.Sprintf("rewound past %s, which broke `%s`", r.Unit.Name(), r.Broke.Proof.Command)
}

func rulingLine(r event.Ruling) string {
	subject := cmp.Or(r.Unit, string(r.Mission))
	line := fmt.Sprintf("council: %s on %s", r.Decision.Verdict, subject)
	if r.Decision.Unreached {
		line = "council: too few votes on " + subject
	}
	for _, vote := range r.Decision.Votes {
		line += fmt.Sprintf("\n  %s: %s: %s", vote.Member, cmp.Or(string(vote.Verdict), "no vote"), cmp.Or(vote.Reason, vote.Error))
	}
	return line
}
