package mission

import (
	"slices"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/tier"
)

// reportOf presents a run's state. The report shares nothing that later events change.
func reportOf(s *journal.State) Report {
	c := s.Created
	r := Report{
		Run: c.Run, Goal: c.Goal, Repo: c.Repo, Owner: c.Owner, Started: c.Created,
		Base: string(c.Base), BaseRef: c.BaseRef, SnapshotOf: string(c.SnapshotOf), DefaultBranch: c.DefaultBranch, Successor: s.Closed.Successor,
		Contract: c.Contract, Inherits: c.Branch, Parent: c.Parent(), ResumeAt: s.ResumeAt, Reserved: s.Spending.Reserved(), Effects: effectsOf(s.Effects),
		Status: s.Ended.Status, Origin: s.Ended.Origin, Cause: s.Ended.Cause, Error: s.Ended.Error, Ended: s.EndedAt,
		Budget: s.Opened.Budget, SharedBudget: c.SharedBudget, Agent: s.Opened.Agent, Sandbox: s.Opened.Sandbox,
		Branch: s.Delivered.Branch, Commit: string(s.Delivered.Commit), Passed: passedOf(s),
		Cost: s.Spending.Cost.Add(tier.Dollars(0)), Tokens: s.Spending.Tokens, Unmetered: s.Unmetered,
		Flaky: slices.Clone(s.Flaky), Warnings: slices.Clone(s.Warnings),
		Units: make([]UnitReport, 0, len(s.Units)),
	}
	for _, unit := range s.Uncarried() {
		r.Uncarried = append(r.Uncarried, unit.Name())
	}
	if len(s.Spending.ByModel) > 0 {
		r.CostByModel = map[string]tier.USD{}
		r.TokensByModel = map[string]tier.Usage{}
	}
	for model, bill := range s.Spending.ByModel {
		r.CostByModel[model] = bill.Cost
		r.TokensByModel[model] = bill.Tokens
	}
	for _, m := range s.Missions {
		view := MissionReport{ID: string(m.ID), Hash: m.Hash, Guards: m.Guards, Dropped: m.Dropped}
		if m.Finished != nil {
			view.Commit = string(m.Finished.Commit)
		}
		r.Missions = append(r.Missions, view)
	}
	for _, ruling := range s.Rulings {
		r.Rulings = append(r.Rulings, Ruling{string(ruling.Mission), ruling.Unit, ruling.Decision})
	}
	superseded := s.Superseded(s.Line.Entries)
	stuck := map[ids.Unit]bool{}
	for _, u := range s.Units {
		view := unitReportOf(u)
		if view.Question != "" { // it has not failed
			view.Error = ""
		}
		view.SupersededBy = superseded[u.ID].Name()
		if u.Status == Pending && isStuck(s, u, stuck) {
			view.Status = Blocked
		}
		if u.Outline.Milestone {
			r.Milestones = append(r.Milestones, view)
		} else {
			r.Units = append(r.Units, view)
		}
	}
	return r
}

func unitReportOf(u *journal.Unit) UnitReport {
	o := u.Outline
	return UnitReport{
		ID: o.Name, Mission: string(u.ID.Mission()), Digest: o.Digest, Tier: o.Tier, Needs: o.Needs, Proofs: o.Proofs, Item: o.Item,
		Status: u.Status, Step: Step(u.Step), Origin: u.Origin, Cause: u.Cause, Error: u.Error, Attempts: u.Attempts,
		Model: u.Model, Cached: u.Cached, CacheMiss: u.CacheMiss, Cost: u.Bill.Cost, Tokens: u.Bill.Tokens,
		Commit: string(u.Commit), Started: u.Started, Ended: u.Ended,
		OwnTests: u.Vetted.OwnTests, Evidence: u.Vetted.Evidence, Edits: u.Vetted.Edits, LostTests: u.Vetted.LostTests,
		Contested: u.Vetted.Contested, OldFailures: u.Vetted.Output, ReadByPerson: u.ReadByPerson,
		Summary: u.Summary, Question: u.Question(), Tries: triesOf(u), ByHand: u.Latest.ByHand, Fate: u.Fate, Unread: u.Unread && u.Commit != "",
	}
}

func triesOf(u *journal.Unit) []Try {
	if len(u.Tries) == 1 && u.Tries[0].Failure == "" {
		return nil
	}
	var tries []Try
	for _, t := range u.Tries {
		tries = append(tries, Try{Model: t.Model, Cost: t.Cost, Failure: text.FirstLine(t.Failure)})
	}
	return tries
}

func effectsOf(started []event.Effect) []Effect {
	var effects []Effect
	for _, e := range started {
		effects = append(effects, Effect{Run: e.Run, Mission: string(e.Unit.Mission()), Unit: e.Unit.Name(), Command: e.Command, RanOn: string(e.RanOn)})
	}
	return effects
}

func passedOf(s *journal.State) []PassedProof {
	var passed []PassedProof
	for _, o := range s.Passed {
		item := ""
		if u := s.Unit(o.Mission.Unit(o.Unit)); u != nil { // a guard has none, and a tracker may have missed it
			item = u.Outline.Item
		}
		for _, command := range o.Commands {
			passed = append(passed, PassedProof{
				Mission: string(o.Mission), Unit: o.Unit, Command: command, Item: item, RanOn: string(o.RanOn), Flaky: slices.Contains(s.Flaky, command),
			})
		}
	}
	return passed
}

// isStuck reports whether u, or something that it waits for, failed or was rejected.
func isStuck(s *journal.State, u *journal.Unit, known map[ids.Unit]bool) bool {
	if u.Status != Pending || u.Step != "" {
		return u.Status == Failed || u.Status == Rejected
	}
	if u.Waits && (s.Ended.Status == Failed || s.Ended.Status == Refused) {
		return true
	}
	stuck, ok := known[u.ID]
	if !ok {
		stuck = slices.ContainsFunc(u.Outline.Needs, func(need string) bool { return isStuck(s, s.Unit(u.ID.Mission().Unit(need)), known) })
		known[u.ID] = stuck
	}
	return stuck
}
