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
	// HandedOn is the change that its worker last handed on, if it was reset since.
	HandedOn event.Change
	// Latest is the last change on record from any of its attempts, failed ones too.
	Latest event.Change
	// Interrupted says that its worker had finished Latest when a kill or an
	// outage ended the attempt.
	Interrupted bool
	// Approved is set if a person let it start, and Done if they also said that
	// its command has had its effect.
	Approved, Done bool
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
	// TryCache uses the unit's cached patch, and asks the agent if there is none.
	TryCache
	// AskAgent has the agent go on from the kept change.
	AskAgent
	// ReuseOrAsk uses the kept change as it is. If it no longer applies, or no
	// longer changes anything, the agent is asked.
	ReuseOrAsk
	// RunCommand runs the unit's command.
	RunCommand
	// ReuseEffect uses the kept change of an effect that has happened.
	ReuseEffect
)

// Plan is how an attempt begins.
type Plan struct {
	Base   Base
	Action Action
	// Kept is what the attempt has to go on from.
	Kept event.Retry
}

// Begin says how the unit's next attempt begins.
func Begin(u *spec.Unit, h History) Plan {
	if h.Retry == nil && h.Spent != nil {
		h.Retry = new(h.Spent.Retry)
		// If only its proof or its landing failed, the effect has happened.
		h.Retry.Intact = u.IsEffect() && h.Spent.Cause != fault.Command
	}
	var kept event.Retry
	switch {
	case h.Interrupted:
		kept = event.Retry{Change: h.Latest, Intact: true}
	case h.Retry != nil:
		kept = *h.Retry
	case !h.HandedOn.Empty():
		kept = event.Retry{Change: h.HandedOn, Intact: true}
	}
	if u.IsPrompt() {
		return beginPrompt(h, kept)
	}
	switch {
	case h.Done:
		return Plan{Base: ApprovedCommit, Action: ReuseEffect, Kept: event.Retry{Change: h.Latest}}
	case h.Approved:
		return Plan{Base: ApprovedCommit, Action: RunCommand}
	case u.IsEffect() && kept.Intact:
		return Plan{Base: Tip, Action: ReuseEffect, Kept: kept}
	case u.IsEffect():
		return Plan{Base: CheckedTip, Action: RunCommand}
	}
	// A plain command is cheap and exact, so it runs again rather than have its
	// old change merged.
	return Plan{Base: Tip, Action: RunCommand, Kept: event.Retry{Change: event.Change{Breach: kept.Breach}, RunSetup: kept.RunSetup}}
}

func beginPrompt(h History, kept event.Retry) Plan {
	p := Plan{Base: Tip, Action: AskAgent, Kept: kept}
	if h.Approved && h.Retry == nil {
		p.Base = ApprovedCommit
	}
	nothingAgainst := h.Retry == nil || kept.Intact
	switch {
	case h.Skipped && kept.Empty() && nothingAgainst:
		p.Action = Skip
	case kept.Intact:
		p.Action = ReuseOrAsk
	case h.Retry == nil:
		p.Action = TryCache
	}
	return p
}
