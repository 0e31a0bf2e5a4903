package mission

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// task folds in an event of the scheduler.
func (t *Tracker) task(rec ledger.Record, e swarm.Event) (line string) {
	u := t.unit(e.Task)
	if u == nil {
		return ""
	}
	for _, task := range e.Reset {
		if other := t.unit(task); other != nil {
			other.reset()
		}
	}
	step := Proving
	if t.byTask[e.Task] == u {
		step = Working
	} else if strings.HasSuffix(e.Task, "/land") {
		step = Landing
	}
	switch rec.Type {
	case swarm.EventStarted:
		u.start(step, e.Attempt, rec.Time)
	case swarm.EventDone:
		line = u.done(step, e.Output, rec.Time)
	case swarm.EventRedo:
		u.reset()
		if u.Error = e.Error; e.Error != "" && u.gated && u.Model == "" {
			line = fmt.Sprintf("%s: %s", u.ID, firstLine(e.Error)) // its command does not start again unasked
		} else if e.Error != "" {
			line = fmt.Sprintf("%s: again, as %s", u.ID, firstLine(e.Error))
		}
	case swarm.EventFailed:
		u.Status, u.Origin, u.Error, u.Step, u.Ended = Failed, e.Origin, e.Error, "", rec.Time
		return fmt.Sprintf("%s: failed (%s): %s", u.ID, e.Origin, firstLine(e.Error))
	case swarm.EventParked:
		u.Status, u.Origin, u.Step, u.gated = Parked, "", "", true
		if e.Uncertain {
			return u.ID + ": parked again, as it may have had its effect"
		}
		return fmt.Sprintf("%s: parked: %s", u.ID, e.Error)
	case swarm.EventRejected:
		u.Status, u.Origin, u.Error = Rejected, fault.Policy, e.Error
		return fmt.Sprintf("%s: %s", u.ID, e.Error)
	}
	if u.Tier == tier.T0 {
		return ""
	}
	return line
}

func (u *tracked) reset() {
	u.Status, u.Origin, u.Step, u.Cached, u.OwnTests, u.Ended = Pending, "", "", false, nil, time.Time{}
}

func (u *tracked) start(step Step, attempt int, at time.Time) {
	if u.Started.IsZero() {
		u.Started = at
	}
	if u.Status == Failed || u.Status == Delivered || u.Status == Skipped {
		return // another of its tasks has settled that
	}
	u.Status, u.Origin, u.Step = Pending, "", step
	if step == Working {
		u.Attempts = attempt
	}
}

func (u *tracked) done(step Step, output json.RawMessage, at time.Time) (line string) {
	if step == Proving {
		return ""
	}
	var work journal.Work
	if !u.milestone && json.Unmarshal(output, &work) != nil {
		return ""
	}
	if step == Working && !u.milestone {
		u.Cached = work.Cached
		return ""
	}
	u.Error, u.Step, u.Ended = "", "", at
	switch {
	case u.milestone:
		u.Status, line = Delivered, "milestone passed"
	case work.Skipped:
		u.Status, u.Attempts, line = Skipped, 0, "skipped, as its proofs pass already"
	case !work.Changed():
		u.Status, line = Delivered, "proven, with no change to land"
	case work.Cached:
		line = "landed, from the cache"
	case u.Model != "":
		line = "landed, by " + u.Model
	default:
		line = "landed"
	}
	if u.Status == Pending {
		u.Step = Landed
	}
	return u.ID + ": " + line
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
