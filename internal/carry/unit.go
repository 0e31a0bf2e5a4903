package carry

import (
	"cmp"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
)

const changedTask = "The task has been changed since that change was made. Make it do what the task says now."

// past returns what one unit takes over.
func (c *carrier) past(u *spec.Unit) event.Past {
	was := cmp.Or(c.from.Mission.Unit(u.ID), c.renamed[u.ID])
	if was == nil || was.IsMilestone() != u.IsMilestone() {
		return newUnit(u, c.to)
	}
	old := c.from.State.Unit(was.ID)
	p := event.Past{
		Unit: u.ID, Work: c.work(old), Feedback: old.Feedback, Made: old.Made, Advice: old.Advice, Summary: old.Summary, Bill: old.Bill,
		HasLanded: old.HasLanded, OnBranch: old.OnBranch, Unread: old.Unread,
	}
	if was.IsPrompt() && u.IsPrompt() {
		p.Model = old.Model
	}
	place, landed := c.place[u.ID]
	switch {
	case landed && place < c.kept:
		p.Fate = event.Kept
		p.Vetted = old.Vetted
		p.ReadByPerson = old.ReadByPerson
		p.HasStarted = old.HasStarted
		p.MustPark = u.IsEffect() || old.MustPark
		return p
	case u.IsMilestone():
		return event.Past{Unit: u.ID, Fate: event.ProvedAgain}
	case u.IsPrompt():
		c.prompt(&p, u, was, old)
	case u.IsEffect() || u.SameCommand(was) && c.hasStarted(was):
		c.effect(&p, u, was, old)
	default:
		c.command(&p, u, was, old)
	}
	p.Unread = (p.Unread || c.newContract()) && p.Work.Intact && !p.Work.Empty()
	if commit, approved := c.from.Approved[u.ID]; approved && u.Digest() == was.Digest() {
		if after, onLine := c.after[commit]; onLine && after <= c.kept && c.needsKept(u) {
			p.ApprovedOn = commit
			p.Why = "it is approved, and will start"
		}
	}
	if p.Fate == event.New {
		p.Why = cmp.Or(p.Why, "not done yet")
	}
	return p
}

// work returns the unit's latest change, as it stands on the line if it is there.
func (c *carrier) work(old *journal.Unit) event.Retry {
	work := old.Latest
	if place, landed := c.place[old.ID]; landed && work.Steer == nil {
		work = event.Retry{Change: c.from.State.Line.ChangeAt(place), Intact: true}
	}
	if work.Snapshot != "" && !work.Empty() && (!c.from.Has(work.From) || !c.from.Has(work.Snapshot)) {
		return event.Retry{}
	}
	work.Cached = false
	work.Early = false
	work.Failed = false
	work.SameTree = false
	work.CacheMiss = ""
	return work
}

func (c *carrier) needsKept(u *spec.Unit) bool {
	return !slices.ContainsFunc(u.Needs, func(need *spec.Unit) bool {
		place, landed := c.place[need.ID]
		return !landed || place >= c.kept
	})
}

func (c *carrier) prompt(p *event.Past, u, was *spec.Unit, old *journal.Unit) {
	work := &p.Work
	// It had no more to add to a base that had its change. This base may not.
	if n := len(old.Made); n > 0 && work.Empty() && !work.Asks && old.HasLanded && len(old.Advice) == 0 && !work.ByHand {
		if made := old.Made[n-1]; c.from.Has(made.From) && c.from.Has(made.Snapshot) {
			*work = event.Retry{Change: made, Intact: true}
		}
	}
	// An edited proof, or a new base, may be all that a failed change needs.
	mayPassNow := old.Exhausted && !work.Empty() && len(work.Marked) == 0 && !work.Unfinished && !work.OnTrial &&
		slices.Contains([]fault.Cause{fault.Proof, fault.Broke, fault.Council}, old.Cause)
	p.Fate = event.Redone
	switch {
	case work.Empty() && !work.Intact && !work.Asks && work.Steer == nil:
		p.Fate = event.New
		p.Work = event.Retry{}
		p.Feedback = ""
	case u.Prompt != was.Prompt:
		p.Why = "its prompt changed"
		p.Work = event.Retry{Change: event.Change{From: work.From, Snapshot: work.Snapshot, Joined: work.Joined, Generated: work.Generated}, Marked: work.Marked}
		p.Feedback = ""
		if !work.Empty() {
			p.Feedback = changedTask
		}
	case work.Intact:
		p.Fate = event.ProvedAgain
	case mayPassNow && !work.Asks:
		p.Fate = event.ProvedAgain
		p.Why = "it had failed, and its agent is paid if it still does"
		work.Intact = true
	case work.Asks:
		p.Why = "its question is open"
	case work.Steer != nil:
		p.Why = "it was answered or retried"
	default:
		p.Why = "it had no change that passed"
	}
	if u.Prompt != was.Prompt {
		p.Advice = nil
	}
}

func (c *carrier) command(p *event.Past, u, was *spec.Unit, old *journal.Unit) {
	after, onLine := c.after[old.Latest.From]
	p.Fate = event.Redone
	switch {
	case old.Latest.Snapshot == "":
		p.Fate = event.New
	case !u.SameCommand(was):
		p.Why = "its command changed"
	case !p.Work.Intact:
		p.Why = "it had no change that passed"
	case !p.Work.ByHand && (!onLine || after > c.unchanged || !slices.Equal(u.NeedNames(), was.NeedNames())):
		p.Why = "the files that it ran on may have changed"
	default:
		p.Fate = event.ProvedAgain
		p.Work.SameTree = true
		return
	}
	p.Work = event.Retry{}
}

func (c *carrier) effect(p *event.Past, u, was *spec.Unit, old *journal.Unit) {
	sameWork := u.SameCommand(was) && (!u.IsEffect() || was.IsEffect() && same(u.Access, was.Access))
	p.HasStarted = sameWork && c.hasStarted(was)
	// If only its proof or its landing failed, it has happened.
	succeeded := p.Work.Intact || old.Spent != nil && old.Spent.Cause != fault.Command && p.Work.Snapshot != ""
	if sameWork && succeeded {
		p.Fate = event.ProvedAgain
		p.Why = "its effect is not repeated"
		p.Work.Intact = true
		if !slices.Equal(u.Proofs, was.Proofs) {
			p.Work.RanOn = ""
		}
		p.MustPark = true
		return
	}
	p.Fate = event.Redone
	p.MustPark = c.to.AfterEffect && (!sameWork || p.HasStarted || old.MustPark || old.Retried)
	switch {
	case p.HasStarted:
		p.Why = "it has started before, and may have had its effect"
		return
	case sameWork:
		p.Fate = event.New
	default:
		p.Why = "its command or its access changed"
	}
	p.Work = event.Retry{}
}

func (c *carrier) hasStarted(was *spec.Unit) bool { return HasStarted(c.from.State, was) }

// HasStarted reports whether a unit's effect may have happened.
func HasStarted(s *journal.State, u *spec.Unit) bool {
	state := s.Unit(u.ID)
	// Version 1 recorded only that its task did.
	return state.HasStarted || s.Created.Version == 1 && u.IsEffect() && !state.Started.IsZero()
}
