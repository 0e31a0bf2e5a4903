package journal

import (
	"cmp"
	"slices"

	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

func (s *State) move(m event.Moved) {
	if m.Withdrawal {
		s.withdraw(m)
	}
	if n := len(s.Missions); n > 0 {
		s.Missions[n-1].Kept = nil
	}
	keep := min(m.Keep, len(s.Line.Entries))
	for _, e := range s.Line.Entries[keep:] {
		if u := s.Unit(e.Unit); u != nil {
			u.Commit = ""
		}
	}
	for _, e := range m.Landed {
		if !e.Empty() {
			put(&s.Commits, e.Commit, e.Unit)
		}
		u := s.Unit(e.Unit)
		if u == nil {
			continue
		}
		u.OffLine = false
		u.HasLanded = true
		if !e.Empty() {
			u.Commit = e.Commit
		}
	}
	for _, r := range m.Evicted {
		// The scheduler has no need to hear of one that it has reset already.
		if u := s.Unit(r.Unit); u != nil && !u.undone {
			u.Step = ""
			s.Evicted = append(s.Evicted, r)
		}
	}
	s.Line.Move(m)
}

func (s *State) check(c event.Checked) {
	s.Line.Check(c)
	c.Floor = s.Line.Floor
	if c.Obligations == nil {
		c.Obligations = s.passedInVersion1()
	}
	s.undelivered = append(s.undelivered, c)
	s.settleChecks()
}

func (s *State) deliver(d event.Delivered) {
	s.Delivered = d
	s.DeliveredChecked = d.Units <= s.Line.Floor && s.Line.At(d.Units) == d.Commit
	s.DeliveredCommits = 0
	for _, e := range s.Line.Entries[:min(d.Units, len(s.Line.Entries))] {
		if !e.Empty() {
			s.DeliveredCommits++
		}
	}
	if s.Passed == nil && s.Line.Floor == 0 {
		// Version 1 delivered the base with no check, as the baseline had run the guards.
		s.Passed = s.passedInVersion1()
	}
	s.settleChecks()
}

// settleChecks marks as delivered what the checks of the branch's commit covered.
// With no branch, that can only be what changed nothing.
func (s *State) settleChecks() {
	onBranch := cmp.Or(s.Delivered.Commit, s.Line.Base)
	for i, c := range slices.Backward(s.undelivered) {
		if c.Commit != onBranch {
			continue
		}
		for ; s.settled < c.Floor; s.settled++ {
			e := s.Line.Entries[s.settled]
			u := s.Unit(e.Unit)
			if u == nil {
				continue
			}
			if !e.Skipped && !u.undone {
				u.setStatus(event.StatusDelivered)
			}
			u.OnBranch = u.Commit
		}
		if s.Delivered.Commit != "" {
			s.Passed = c.Obligations
		}
		s.undelivered = s.undelivered[i:]
		return
	}
}

// passedInVersion1 returns what the checked commit of a run of that version is
// known to pass: the guards of the missions that had begun, and the proofs of the
// units with a commit, unless superseded. Its checks recorded no more than the floor.
func (s *State) passedInVersion1() []event.Obligation {
	list := []event.Obligation{}
	for _, m := range s.Missions {
		if m.Baseline != nil && len(m.Guards) > 0 {
			list = append(list, event.Obligation{Mission: m.ID, Commands: m.Guards})
		}
	}
	entries := s.Line.Entries[:s.Line.Floor]
	superseded := s.Superseded(entries)
	for _, e := range entries {
		if u := s.Unit(e.Unit); u != nil && superseded[u.ID] == "" {
			list = append(list, event.Obligation{Mission: u.ID.Mission(), Unit: u.ID.Name(), Commands: u.Outline.Proofs})
		}
	}
	return list
}

// Superseded maps each unit whose proofs one of the entries ends to that entry's unit.
func (s *State) Superseded(entries []event.Entry) map[ids.Unit]ids.Unit {
	by := map[ids.Unit]ids.Unit{}
	for _, e := range entries {
		if u := s.Unit(e.Unit); u != nil {
			for _, id := range u.Outline.Supersedes {
				by[id] = u.ID
			}
		}
	}
	return by
}
