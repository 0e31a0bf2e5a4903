package attempt

import (
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

// History is what has happened to a unit before its worker starts.
type History struct {
	// Skipped says that its proofs passed at the baseline, and the plan skips it.
	Skipped bool
	// Retry is what its last setback left. It is nil on a first attempt, and
	// when the unit was only reset along with one that it needs.
	Retry *event.Retry
	// Spent is the setback that cost its last attempt, if a resume has since given
	// it fresh ones and it has not used any.
	Spent *event.Setback
	// Latest is the last change on record from any of its attempts, failed ones too.
	// Newer says that it outdates Retry and Spent: its worker was stopped, a person
	// sent it back, or it is from another line.
	Latest event.Retry
	Newer  bool
	// OnLine says that it has its place on the line already, and HasLanded that it once had.
	OnLine, HasLanded bool
	// NeedsRedone says that a unit which it needs has made a new change since Latest.
	NeedsRedone bool
	// Approved is set if a person let it start, and Done if they also said that
	// its command has had its effect. Held says that its own worker asked for that.
	Approved, Done, Held bool
	// WasApproved says that its agent has worked in this run, under an approval if it needs one.
	WasApproved bool
	// MustPark says that its effect needs an approval, whatever the plan says.
	MustPark bool
}

// Base is the commit that an attempt starts from.
type Base int

// The bases.
const (
	// Tip is the newest commit of the line, checked or not.
	Tip Base = iota
	// CheckedTip is the tip after a full check, which no rewind can take away.
	CheckedTip
	// ApprovedCommit is the checked commit that the approver was shown.
	ApprovedCommit
)

// Action is what a worker does.
type Action int

// The actions.
const (
	// Skip does nothing.
	Skip Action = iota
	// Keep hands on the entry that the unit has on the line.
	Keep
	// AskPerson parks the unit with its agent's question.
	AskPerson
	// TryCache uses the unit's cached patch, and asks the agent if there is none.
	TryCache
	// AskAgent has the agent go on from the kept change.
	AskAgent
	// ReuseOrAsk uses the kept change as it is. If it no longer applies, or no
	// longer changes anything, the agent is asked.
	ReuseOrAsk
	// RunCommand runs the unit's command.
	RunCommand
	// ReuseOrRun uses the kept change as it is, or runs the command if that no longer applies.
	ReuseOrRun
	// ReuseEffect uses the kept change of an effect that has happened.
	ReuseEffect
)

// Reuses reports whether the action begins with the kept change as it is.
func (a Action) Reuses() bool { return a == ReuseOrAsk || a == ReuseOrRun || a == ReuseEffect }

// Plan is how an attempt begins.
type Plan struct {
	Base   Base
	Action Action
	// Kept is what the attempt has to go on from.
	Kept event.Retry
	// Parks says that no agent and no command may start until a person approves.
	Parks bool
}

// Begin says how the unit's next attempt begins.
func Begin(u *spec.Unit, h History) Plan {
	if h.Retry == nil && h.Spent != nil {
		h.Retry = new(h.Spent.Retry)
		// If only its proof or its landing failed, the effect has happened.
		h.Retry.Intact = u.IsEffect() && h.Spent.Cause != fault.Command
	}
	kept := h.Latest
	if h.Retry != nil && !h.Newer {
		kept = *h.Retry
	}
	switch {
	case h.OnLine && kept.Intact:
		return Plan{Action: Keep}
	case u.IsPrompt():
		return beginPrompt(u, h, kept)
	case h.Done:
		return Plan{Base: ApprovedCommit, Action: ReuseEffect, Kept: event.Retry{Change: h.Latest.Change}}
	case h.Approved:
		return Plan{Base: ApprovedCommit, Action: RunCommand}
	case u.IsEffect() && kept.Intact:
		return Plan{Base: Tip, Action: ReuseEffect, Kept: kept}
	case h.MustPark && kept.Intact: // it was an effect when it ran
		return Plan{Base: Tip, Action: ReuseOrRun, Kept: kept, Parks: true}
	case u.IsEffect() || h.MustPark:
		return Plan{Base: CheckedTip, Action: RunCommand, Parks: u.Parks() || h.MustPark}
	case kept.Intact && (kept.ByHand || kept.SameTree && !h.NeedsRedone):
		return Plan{Base: Tip, Action: ReuseOrRun, Kept: kept}
	}
	// A plain command is cheap and exact, so it runs again rather than have its
	// old change merged.
	return Plan{Base: Tip, Action: RunCommand, Kept: event.Retry{Change: event.Change{Breach: kept.Breach, Early: kept.Early}, RunSetup: kept.RunSetup}}
}

func beginPrompt(u *spec.Unit, h History, kept event.Retry) Plan {
	p := Plan{Base: Tip, Action: AskAgent, Kept: kept, Parks: u.Parks() && !h.Approved && !h.WasApproved}
	if h.Approved && h.Retry == nil && !h.Newer {
		p.Base = ApprovedCommit
	}
	nothingAgainst := h.Retry == nil && kept.Steer == nil || kept.Intact
	switch {
	case kept.Asks && !kept.Intact && (!h.Held || !h.Approved):
		p.Action = AskPerson
	case kept.Steer != nil && kept.Steer.Afresh:
		p.Kept = event.Retry{}
	case kept.Empty() && (h.Skipped && nothingAgainst || h.HasLanded && kept.Intact):
		p.Action = Skip
	case kept.Intact:
		p.Action = ReuseOrAsk
	case nothingAgainst && kept.Empty() && !kept.Asks:
		p.Action = TryCache
	}
	return p
}

// StartsAfresh reports whether an agent is given nothing of the kept change but a
// note of what failed. The first repair goes on with what was learned. Another model
// is better off without the mistakes of the last.
func (p Plan) StartsAfresh(anotherModel bool) bool { return anotherModel && p.Kept.Failed }
