package engine

import (
	"cmp"
	"context"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/swarm"
)

// withdrawIfRetried takes a unit that a person has sent back off the line. The
// scheduler has reset it, and all that needs it.
func (x *execution) withdrawIfRetried(ctx context.Context, u *spec.Unit) error {
	e := x.engine
	latest := e.stateOf(u).Latest
	if latest.Steer == nil {
		return nil
	}
	epoch := e.queue.Line().Epoch()
	if err := e.queue.Withdraw(ctx, u.ID); err != nil || e.queue.Line().Epoch() == epoch {
		return err
	}
	if !latest.ByHand { // or those commits, if they are on the branch, would land as guests
		x.inviteGuests(ctx, anew)
	}
	return cmp.Or(ctx.Err(), x.evictions())
}

func holdForQuestion(c event.Change) error {
	return &swarm.Hold{Reason: "the agent asks: " + text.Clip(text.FirstLine(c.Objection), 300)}
}

// holdForApproval parks a unit that the scheduler let start without an approval.
func (w *worker) holdForApproval() error {
	reason := w.unit.Gate
	if reason == "" {
		reason = "it is new, edited or retried, and an effect has started before it"
	}
	return &swarm.Hold{Reason: reason, Once: w.unit.IsEffect(), Uncertain: w.state.HasStarted}
}

// approvalStands reports whether the unit has an unspent approval from before an
// amendment, whose commit is still on the line.
func (w *worker) approvalStands() bool {
	return w.state.ApprovedOn != "" && w.x.engine.queue.Line().Has(w.state.ApprovedOn)
}

func (e *Engine) anyEffectStarted() bool {
	// Version 1 did not record them.
	return e.cfg.Run.Version == 1 || journal.View(e.cfg.Journal, func(s *journal.State) bool { return len(s.Effects) > 0 })
}
