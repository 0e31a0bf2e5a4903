package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// land is a unit's last task. It takes a proven change through the last gates
// and onto the line.
func (x *execution) land(ctx context.Context, u *spec.Unit, a swarm.Attempt, change event.Change) error {
	queue := x.engine.queue
	if err := x.trials.finish(ctx, u.ID); err != nil {
		return err
	}
	if change.Skipped {
		change = x.engine.skippedChange(u, change.Serial) // it has no commit of its own to go by
	}
	if _, landed := queue.Entry(u.ID); !landed {
		var err error
		change, err = x.clear(ctx, u, change, a.Approval != nil)
		if err != nil {
			return err
		}
	}
	put := queue.Land
	// An agent is not paid to start on a broken tip. A command that fails there is pardoned.
	if _, prompts := x.unstarted.count(); prompts == 0 && !change.Empty() {
		put = queue.Stack
	}
	rejection, err := put(ctx, change)
	switch {
	case errors.Is(err, land.ErrRed):
		return fault.Wrap(fault.Code, err)
	case err != nil:
		return err
	case rejection != nil:
		return errors.Join(x.evictions(), x.redoRejected(u, *rejection))
	}
	if err := x.patches.storeLanded(context.WithoutCancel(ctx), u); err != nil {
		return err
	}
	return x.notify(ctx, u, change)
}

// clear has a change judged, and read if it must be. It returns the change as it
// may land, or a redo, or a hold for a person.
func (x *execution) clear(ctx context.Context, u *spec.Unit, change event.Change, approved bool) (event.Change, error) {
	switch {
	case change.Empty() && u.IsPrompt() && !change.Skipped && u.AlreadyPassing != spec.Skip && !approved:
		reason := "the agent changed nothing, and its proofs pass as they are"
		if change.Objection != "" {
			reason += fmt.Sprintf("; it says: %.2000s", change.Objection)
		}
		return change, &swarm.Hold{Reason: reason}
	case change.Empty():
		change.Asks = false
		return change, nil
	}
	// An approval is for the judgement that the person was shown.
	vetted := x.engine.stateOf(u).Vetted
	if vetted.Snapshot != change.Snapshot && (isAgents(u, change) || change.Breach != nil) {
		var back *attempt.Outcome
		var err error
		vetted, back, err = x.vet(ctx, u, change)
		if err != nil {
			return change, err
		}
		if back != nil {
			return change, x.redo(u, *back)
		}
	}
	if change.Asks && !vetted.Disputed && !approved {
		return change, holdForQuestion(change)
	}
	change.Asks = false
	change.Accepted = change.Accepted || len(vetted.Contested) > 0
	return change, x.reviewDiff(ctx, u, change, vetted, approved)
}

// isAgents reports whether a change answers to the old judges.
func isAgents(u *spec.Unit, c event.Change) bool { return u.IsPrompt() && (!c.ByHand || !c.Accepted) }

// vet judges a change and records that, unless it must go back.
func (x *execution) vet(ctx context.Context, u *spec.Unit, change event.Change) (v event.Vetted, back *attempt.Outcome, err error) {
	v = event.Vetted{Unit: u.ID, Snapshot: change.Snapshot}
	if isAgents(u, change) {
		j := x.newJudging(u, change)
		if err := j.prepare(ctx); err != nil {
			return v, nil, err
		}
		v, back, err = j.judge(ctx)
		if back != nil || err != nil {
			return v, back, err
		}
	}
	if b := change.Breach; b != nil {
		reason := "`" + b.Proof.Command + "`: " + b.Reason
		if change.Objection != "" {
			reason += "; the agent says: " + change.Objection
			v.Disputed = true
		}
		v.Contested = append(v.Contested, reason)
		v.Output = cmp.Or(v.Output, b.Output)
	}
	return v, nil, x.engine.record(ctx, v)
}

// landMilestone is a milestone's one task.
func (x *execution) landMilestone(ctx context.Context, u *spec.Unit, a swarm.Attempt) error {
	rewound, err := x.engine.queue.LandMilestone(ctx, u, a.Serial)
	if failure, ok := errors.AsType[*event.Failure](err); ok {
		return fault.Because(fault.Proof, fault.Errorf(fault.Code, "the milestone's check failed: %w", failure))
	}
	if !rewound || err != nil {
		return err
	}
	return errors.Join(x.evictions(), x.redo(u, attempt.Outcome{Kind: attempt.NotStarted, Change: event.Change{Serial: a.Serial}}))
}

// notify tells a T2 unit's reviewer, once for each change.
func (x *execution) notify(ctx context.Context, u *spec.Unit, change event.Change) error {
	e := x.engine
	if u.Tier != tier.T2 || e.cfg.Notify == nil || change.Skipped {
		return nil
	}
	state := e.stateOf(u)
	told := event.Notified{Unit: u.ID, Snapshot: change.Snapshot}
	if slices.Contains(state.Notified, told) || state.Fate == event.Kept && change.Reused {
		return nil
	}
	diff, err := e.cfg.Repo.Diff(ctx, change.From, change.Snapshot)
	if err != nil {
		return err
	}
	err = e.cfg.Notify(ctx, u, state.Commit, diff)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return e.record(ctx, event.Warning{Message: fmt.Sprintf("the reviewer of %s was not notified: %v", u.ID.Name(), err)})
	}
	return e.record(ctx, told)
}
