package mission

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tasklog"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Answer is a person's answer to the question of a unit's agent.
type Answer struct {
	// Unit is the unit's name, or its whole id.
	Unit string
	Text string
	By   string
}

// Retry sends a unit back to its worker, with fresh attempts.
type Retry struct {
	// Unit is the unit's name, or its whole id.
	Unit string
	// Hint is told to its agent, in this attempt and all later ones.
	Hint string
	// Model is pinned from now on.
	Model string
	// From names a branch, tag or commit of the repository. The commits that it adds
	// are the unit's change: they must pass its proofs and the guards, and no agent is paid.
	From string
	By   string
}

// Answer lets a unit that has asked a question go on from its change, at no cost in
// attempts: at once if the run is live, or else on its next resume. The error
// matches [ErrInvalid] if it has no open question, and nothing is then recorded.
func (r *Runs) Answer(ctx context.Context, run string, a Answer) error {
	if blank(a.Text) {
		return invalid("the answer is empty")
	}
	if problem := textProblem(a.Text); problem != "" {
		return invalid("the answer %s", problem)
	}
	return r.steer(ctx, run, a.Unit, false, func(s *journal.State, u *journal.Unit) (event.Retry, error) {
		report, err := r.reportWithParks(ctx, s)
		if err != nil {
			return event.Retry{}, err
		}
		open := slices.ContainsFunc(report.Parked, func(p ParkedUnit) bool {
			return ids.Task(p.Task).Unit() == u.ID && p.Question != "" && !p.Approved
		})
		if !open {
			return event.Retry{}, invalid("%s has no open question, and is %s: to tell its agent something, retry it with a hint", u.ID.Name(), u.Status)
		}
		return event.Retry{Steer: &event.Steer{By: a.By, Question: u.Question(), Text: a.Text}}, nil
	})
}

// Retry gives a unit fresh attempts from its kept change: at once if the run is live,
// or else on its next resume. A unit that has landed is taken off the line, and with
// no hint its agent starts afresh. The later units are proved again on top, and the
// branch is replaced once all that it had is back.
//
// A unit of a mission that the plan has gone on from is retried by the run's next
// amendment, as the later missions must then be carried along.
//
// The error matches [ErrInvalid] if the unit cannot be retried so, and nothing is then recorded.
func (r *Runs) Retry(ctx context.Context, run string, t Retry) error {
	if problem := textProblem(t.Hint); problem != "" {
		return invalid("the hint %s", problem)
	}
	if t.From != "" && t.Hint+t.Model != "" {
		return invalid("with your own commits no agent runs, so there is no use for a hint or a model")
	}
	return r.steer(ctx, run, t.Unit, true, func(s *journal.State, state *journal.Unit) (event.Retry, error) {
		missions, err := readMissions(ctx, r.cfg.Ledger, run)
		if err != nil {
			return event.Retry{}, err
		}
		if err := r.checkRetry(ctx, s, missions.Unit(state.ID), t); err != nil {
			return event.Retry{}, err
		}
		if t.From != "" {
			return r.byHand(ctx, s, state, t)
		}
		done := state.Commit != "" || state.Latest.Cached
		return event.Retry{Steer: &event.Steer{By: t.By, Text: t.Hint, Model: t.Model, Afresh: done && blank(t.Hint)}}, nil
	})
}

func (r *Runs) checkRetry(ctx context.Context, s *journal.State, u *spec.Unit, t Retry) error {
	name := u.ID.Name()
	state := s.Unit(u.ID)
	report, err := r.reportWithParks(ctx, s)
	if err != nil {
		return err
	}
	rejected := slices.ContainsFunc(report.Units, func(view UnitReport) bool { return view.UnitID() == u.ID && view.Status == Rejected })
	_, configured := r.cfg.Models.Find(t.Model)
	effect := effectInFlight(s)
	switch {
	case u.IsMilestone():
		return invalid("%s is a milestone, and has no work of its own: retry one of its units", name)
	case state.Step != "" && state.Step != journal.Landed:
		return invalid("%s is %s now: retry it once it has ended or parked", name, state.Step)
	case rejected:
		return invalid("%s was rejected, which is final in this run: amend or propose the run to have it asked for again", name)
	case effect != nil && s.Line.Index(u.ID) >= 0:
		return invalid("the effect of %s is under way, perhaps on top of %s: retry once that has ended", effect.ID.Name(), name)
	case !u.IsPrompt() && t.Hint+t.Model != "":
		return invalid("%s is a command, and has no agent to take a hint or a model: to change the command, amend the run", name)
	case u.IsEffect() && t.From != "":
		return invalid("%s is an effect, and commits cannot stand for that: retry it as it is, or amend the run", name)
	case t.Model != "" && !configured && s.Opened.Models != nil && !slices.Contains(s.Opened.Models, t.Model):
		return invalid("unknown model %q; the run's models are %q", t.Model, s.Opened.Models)
	}
	return nil
}

// steer appends what decide makes of a unit, unless another record gets in between.
func (r *Runs) steer(ctx context.Context, run, name string, fresh bool, decide func(*journal.State, *journal.Unit) (event.Retry, error)) error {
	if _, err := r.meta(ctx, run); err != nil {
		return err
	}
	for {
		lengths, err := r.lengths(ctx, run, tasklog.EventsLog, tasklog.SteeringLog, tasklog.ApprovalsLog, tasklog.RejectionsLog)
		if err != nil {
			return err
		}
		s, err := r.fold(ctx, run, nil)
		if err != nil {
			return err
		}
		if s.Closed.Successor != "" {
			return closedError(run, s.Closed.Successor)
		}
		if s.Ended.Status == Running { // its events never hold still
			delete(lengths, tasklog.EventsLog)
		}
		u, err := findUnit(s, name)
		if err != nil {
			return err
		}
		retry, err := decide(s, u)
		if err != nil {
			return err
		}
		record := tasklog.Steering{Task: string(u.ID.Work()), State: spec.Marshal(retry), Fresh: fresh}
		entry := ledger.Entry{Type: tasklog.Steered, Data: spec.Marshal(record)}
		_, err = r.cfg.Ledger.Append(ctx, run, ledger.Batch{Log: tasklog.SteeringLog, Entries: []ledger.Entry{entry}, If: lengths})
		if !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

// lengths counts the records in each of the logs.
func (r *Runs) lengths(ctx context.Context, run string, logs ...ledger.Log) (map[ledger.Log]uint64, error) {
	lengths := map[ledger.Log]uint64{}
	for _, log := range logs {
		lengths[log] = 0
		for record, err := range r.cfg.Ledger.Read(ctx, run, log, 0) {
			if err != nil {
				return nil, err
			}
			lengths[log] = record.Seq
		}
	}
	return lengths, nil
}
