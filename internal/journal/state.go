package journal

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// State is a run, as its events leave it. The zero value is a run with none.
// Events that refer to what it has not seen, as when a reader joins in the
// middle, change as much as they can.
type State struct {
	Created event.Created
	// Opened is of the latest start or resume. Ended is how that ended, or else
	// has only the status running.
	Opened  event.Opened
	Ended   event.Ended
	EndedAt time.Time
	// FreshAttempts says that the run has ended by itself since the scheduler
	// last ran. Its failed units then get fresh attempts; after a kill they do not.
	FreshAttempts bool
	// Openings counts its starts and resumes.
	Openings int
	// ResumeAt is when the usage limit that stopped it ends.
	ResumeAt  time.Time
	Closed    event.Closed
	Inherited bool

	Missions []*Mission
	// Units are those of all missions, milestones too, in order.
	Units   []*Unit
	Rulings []event.Ruling

	Line land.Line
	// Evicted are the units that were taken off the line, until the scheduler
	// has reset them.
	Evicted []event.Rejection
	// Order is that in which units had landed before an amendment or a withdrawal.
	Order []ids.Unit
	// Replaces says that a person has steered the run, so that its branch may hold
	// commits that the line lacks.
	Replaces bool
	// Commits has the unit of each commit that was ever on the line.
	Commits   map[ids.Commit]ids.Unit
	Delivered event.Delivered
	// DeliveredChecked says that a full check had covered that commit, and
	// DeliveredCommits how many it has on the base.
	DeliveredChecked bool
	DeliveredCommits int
	// Effects are those that have started, in the runs that this one amends too.
	Effects []event.Effect
	// Parks counts the times that a task has parked.
	Parks int
	// Passed is what the full check of the delivered commit found to hold.
	Passed []event.Obligation
	// Flaky are the commands that both failed and passed on one commit.
	Flaky []string

	Spending Spending
	// Unmetered is set if an agent ran whose cost is not known.
	Unmetered bool
	Warnings  []string

	units     map[ids.Unit]*Unit
	decisions map[string]council.Decision
	// steered has the number of each steering record that has been applied.
	steered map[uint64]bool
	// undelivered are the full checks from that of the branch's commit on. Each
	// has obligations, whatever the version of its record.
	undelivered []event.Checked
	// settled is how many entries of the line count as delivered.
	settled int
}

// Mission is one mission of a run.
type Mission struct {
	ID     ids.Mission
	Hash   string
	Guards []string
	// Baseline and Finished are nil until they are recorded.
	Baseline *event.Baseline
	Finished *event.Finished
	// Reopened says that a person has sent one of its units back since it finished.
	Reopened bool
	// Kept are the changes that it takes over as they are, until they are on the line.
	Kept []event.Change
	// Dropped names the units that it had before an amendment, and has no more.
	Dropped []string
}

// Mission returns the stored mission with this id, or nil.
func (s *State) Mission(id ids.Mission) *Mission {
	for _, m := range slices.Backward(s.Missions) {
		if m.ID == id {
			return m
		}
	}
	return nil
}

// Unit returns the unit or milestone with this id, or nil.
func (s *State) Unit(id ids.Unit) *Unit { return s.units[id] }

// Decision returns the council's latest decision on a subject, or the zero value.
func (s *State) Decision(subject string) council.Decision { return s.decisions[subject] }

// Apply folds one record in, and returns its data.
func (s *State) Apply(r ledger.Record) (event.Payload, error) {
	payload, err := event.Decode(r)
	if err != nil {
		return nil, err
	}
	switch e := payload.(type) {
	case event.Created:
		s.Created = e
		s.Line.Base = e.Base
		s.amend(e.Amends)
		err = CheckVersion(e)
	case event.Opened:
		s.Opened = e
		s.Ended = event.Ended{Status: event.StatusRunning}
		s.EndedAt = time.Time{}
		s.ResumeAt = time.Time{}
		s.Openings++
		s.Spending.abandoned = s.Spending.Requests
	case event.Ended:
		s.Ended = e
		s.EndedAt = r.Time
		s.FreshAttempts = s.FreshAttempts || e.Status != event.StatusInterrupted
		s.stop()
	case event.Closed:
		s.Closed = e
	case event.Waiting:
		if e.Stops && e.Until.After(s.ResumeAt) {
			s.ResumeAt = e.Until
		}
	case event.Inherited:
		s.Inherited = true
		s.FreshAttempts = true
		s.Ended.Status = event.StatusInterrupted
	case event.Warning:
		s.Warnings = append(s.Warnings, e.Message)
	case event.MissionStored:
		s.store(e)
	case event.Baseline:
		if m := s.Mission(e.Mission); m != nil {
			m.Baseline = &e
		}
	case event.MissionOpened:
		s.FreshAttempts = false
		s.reopen(e)
	case event.Finished:
		if m := s.Mission(e.Mission); m != nil {
			m.Finished = &e
			m.Reopened = false
		}
	case event.Ruling:
		put(&s.decisions, e.Subject, e.Decision)
		s.Rulings = append(s.Rulings, e)
		if u := s.Unit(e.Mission.Unit(e.Unit)); u != nil {
			u.ReadByPerson = e.ByPerson
			u.Unread = u.Unread && (e.Unread || e.Decision.Unreached)
		}
	case event.Moved:
		s.move(e)
	case event.Checked:
		s.check(e)
	case event.Delivered:
		s.deliver(e)
	case event.Found:
		for id, commit := range e.Commits {
			if u := s.Unit(id); u != nil {
				u.OnBranch = commit
			}
		}
	case event.Flaky:
		if !slices.Contains(s.Flaky, e.Command) {
			s.Flaky = append(s.Flaky, e.Command)
		}
	case event.Reserved:
		s.reserve(e)
	case event.Settled:
		s.settle(e)
	default:
		s.applyToUnit(payload, r.Time)
	}
	return payload, err
}

// Interrupt notes that no process has the run any more, though it has not ended.
func (s *State) Interrupt() {
	if s.Ended.Status == event.StatusRunning || s.Ended.Status == "" {
		s.Ended.Status = event.StatusInterrupted
		s.stop()
	}
}

func (s *State) stop() {
	s.stopUnits()
	s.Spending.abandoned = s.Spending.Requests
}

func (s *State) store(e event.MissionStored) {
	s.Missions = append(s.Missions, &Mission{ID: e.Mission, Hash: e.Hash, Guards: e.Guards})
	for _, outline := range e.Units {
		u := &Unit{ID: e.Mission.Unit(outline.Name), Outline: outline, Status: event.StatusPending, Model: outline.Model}
		s.Units = append(s.Units, u)
		put(&s.units, u.ID, u)
	}
	if e.Carried != nil {
		s.carry(s.Mission(e.Mission), *e.Carried)
	}
}

// Load reads the state of a run. It hands each event to seen, if that is set.
func Load(ctx context.Context, store ledger.Store, run string, seen func(ledger.Record)) (*State, error) {
	s := new(State)
	for r, err := range store.Read(ctx, run, tasklog.EventsLog, 0) {
		if err != nil {
			return nil, err
		}
		if _, err := s.Apply(r); err != nil {
			return nil, err
		}
		if seen != nil {
			seen(r)
		}
	}
	return s, nil
}
