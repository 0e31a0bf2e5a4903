package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Steering is a person's answer or retry.
type Steering struct {
	Seq   uint64
	Unit  ids.Unit
	Retry event.Retry
}

// ReadSteering returns all the steering records of a run.
func ReadSteering(ctx context.Context, store ledger.Store, run string) ([]Steering, error) {
	var list []Steering
	for r, err := range store.Read(ctx, run, tasklog.SteeringLog, 0) {
		if err != nil {
			return nil, err
		}
		var record struct {
			Task  ids.Task    `json:"task_id"`
			Retry event.Retry `json:"state"`
		}
		if err := json.Unmarshal(r.Data, &record); err != nil || record.Retry.Steer == nil {
			return nil, fmt.Errorf("%w: record %d of the log %s is no answer or retry", ledger.ErrCorrupt, r.Seq, tasklog.SteeringLog)
		}
		list = append(list, Steering{r.Seq, record.Task.Unit(), record.Retry})
	}
	return list, nil
}

// Pending returns those of the records that the scheduler has yet to apply.
func (s *State) Pending(all []Steering) []Steering {
	return slices.DeleteFunc(slices.Clone(all), func(st Steering) bool {
		u := s.Unit(st.Unit)
		return s.steered[st.Seq] || u != nil && u.Status == event.StatusRejected
	})
}

// Anticipate applies the pending records, as the scheduler will. It is for a reader.
func (s *State) Anticipate(all []Steering) {
	for _, st := range s.Pending(all) {
		s.steer(st)
		if s.Ended.Status != event.StatusRunning {
			s.Ended = event.Ended{Status: event.StatusPending}
		}
	}
}

func (s *State) steer(st Steering) {
	put(&s.steered, st.Seq, true)
	u := s.Unit(st.Unit)
	if u == nil {
		return
	}
	s.Mission(u.ID.Mission()).Reopened = true
	s.Replaces = true
	u.reset()
	u.Error = ""
	u.Retried = true
	u.Advice = append(slices.Clip(u.Advice), *st.Retry.Steer)
	u.Newer = true
	if st.Retry.ByHand {
		u.Latest = st.Retry
		u.Feedback = ""
		u.Summary = ""
		return
	}
	change := u.Latest.Change
	if i := s.Line.Index(u.ID); i >= 0 {
		change = s.Line.ChangeAt(i)
	}
	change = event.Change{From: change.From, Snapshot: change.Snapshot, Message: change.Message, Joined: change.Joined, Generated: change.Generated, Hollow: change.Hollow}
	u.Latest = event.Retry{Change: change, Marked: u.Latest.Marked, Steer: st.Retry.Steer}
}

// amend takes over what the run as a whole has from the one that it amends.
func (s *State) amend(a *event.Amendment) {
	if a == nil {
		return
	}
	s.Replaces = true
	s.Unmetered = a.Unmetered
	s.Effects = slices.Clone(a.Effects)
	for model, bill := range a.Spent {
		s.Spending.add(model, bill)
	}
}

// carry takes over what a mission has from before an amendment.
func (s *State) carry(m *Mission, c event.Carried) {
	m.Kept = c.Kept
	m.Dropped = c.Dropped
	s.Order = c.Order
	for _, p := range c.Units {
		u := s.Unit(p.Unit)
		if u == nil {
			continue
		}
		u.Fate = p.Fate
		u.Latest = p.Work
		u.Newer = p.Work.Snapshot != "" || p.Work.Steer != nil
		u.Feedback = p.Feedback
		u.Advice = p.Advice
		u.Made = p.Made
		u.Summary = p.Summary
		u.Bill = p.Bill
		u.HasLanded = p.HasLanded
		u.OnBranch = p.OnBranch
		u.Vetted = p.Vetted
		u.ReadByPerson = p.ReadByPerson
		u.Unread = p.Unread
		u.MustPark = p.MustPark
		u.HasStarted = p.HasStarted
		u.ApprovedOn = p.ApprovedOn
		if p.Model != "" {
			u.Model = p.Model
		}
	}
}

// withdraw readies the units for a move that a person's retry has caused.
func (s *State) withdraw(m event.Moved) {
	s.Order = s.LandingOrder()
	s.settled = min(s.settled, m.Keep)
	s.undelivered = nil
	for _, e := range m.Landed {
		if u := s.Unit(e.Unit); u != nil && u.Status == event.StatusDelivered {
			u.setStatus(event.StatusPending)
			u.Step = Landed
		}
	}
	for _, r := range m.Evicted {
		if u := s.Unit(r.Unit); u != nil && u.Latest.Steer == nil {
			u.Latest = event.Retry{Change: r.Change, Intact: true}
			u.Newer = true
		}
	}
}

// LandingOrder lists the units on the line, and then those that are off it for a time.
func (s *State) LandingOrder() []ids.Unit {
	var order []ids.Unit
	listed := map[ids.Unit]bool{}
	for _, e := range s.Line.Entries {
		order = append(order, e.Unit)
		listed[e.Unit] = true
	}
	for _, unit := range s.Order {
		if !listed[unit] {
			order = append(order, unit)
		}
	}
	return order
}

// Uncarried lists the units that are on the branch, and not on the checked line.
// While there are any, the branch stays as it is.
func (s *State) Uncarried() []ids.Unit {
	if !s.Replaces {
		return nil
	}
	checked := map[ids.Unit]bool{}
	for _, e := range s.Line.Entries[:s.Line.Floor] {
		checked[e.Unit] = true
	}
	var units []ids.Unit
	for _, u := range s.Units {
		if u.OnBranch != "" && !checked[u.ID] {
			units = append(units, u.ID)
		}
	}
	return units
}
