package mission

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

// Decision is a person's word on a parked unit.
type Decision struct {
	// Task is the task's id, or the unit's.
	Task string
	// Digest is the [ParkedUnit.Digest] that the person was shown. If the unit
	// has parked again since, the decision is refused. Empty means the current one.
	Digest string
	By     string
	Reason string
	// Done approves a unit that is parked as uncertain, and says that its
	// command has had its effect, so that only its proofs run.
	Done bool
}

// Approve lets a parked unit start, once: at once if the run is live, or else
// on its next resume. The error matches [ErrInvalid], and [swarm.ErrNotParked],
// [swarm.ErrDecided] or [swarm.ErrStale], if there is no such decision to make.
func (r *Runs) Approve(ctx context.Context, run string, d Decision) error {
	return r.decide(ctx, run, d, true)
}

// Reject stops a parked unit, and what needs it, for the rest of this run. In
// a run that is proposed from it, the unit is parked again. The errors are
// those of [Runs.Approve].
func (r *Runs) Reject(ctx context.Context, run string, d Decision) error {
	return r.decide(ctx, run, d, false)
}

func (r *Runs) decide(ctx context.Context, run string, d Decision, approved bool) error {
	s, err := r.fold(ctx, run, only(event.MissionStored{}, event.Closed{}))
	if err != nil {
		return err
	}
	if s.Closed.Successor != "" {
		return closedError(run, s.Closed.Successor)
	}
	task, err := r.parkedTask(ctx, run, s, d.Task)
	if err != nil {
		return err
	}
	_, err = swarm.Decide(ctx, r.cfg.Ledger, run, swarm.Decision{Task: task, Digest: d.Digest, By: d.By, Reason: d.Reason, Approved: approved, Done: d.Done})
	if d.Done && errors.Is(err, swarm.ErrDecided) {
		return invalid("%w; if it has run and failed since, resume the run, which parks it again", err)
	}
	if err != nil && fault.OriginOf(err) != fault.Infra || errors.Is(err, swarm.ErrNotParked) || errors.Is(err, swarm.ErrDecided) || errors.Is(err, swarm.ErrStale) {
		return invalid("%w", err)
	}
	return err
}

// parkedTask turns a unit's name or id into the task of it that parked last. Of
// several missions that have the name, only the last can wait.
func (r *Runs) parkedTask(ctx context.Context, run string, s *journal.State, name string) (string, error) {
	parks, err := swarm.Parks(ctx, r.cfg.Ledger, run)
	if err != nil {
		return "", err
	}
	for _, p := range slices.Backward(byTime(parks)) {
		if unit := ids.Task(p.Task).Unit(); name == p.Task || name == string(unit) || name == unit.Name() {
			return p.Task, nil
		}
	}
	if s.Unit(ids.Task(name).Unit()) != nil {
		return name, nil
	}
	u, err := findUnit(s, name)
	if err != nil {
		return "", invalid("%w: %w", swarm.ErrNotParked, err)
	}
	return string(u.ID), nil
}

func byTime(parks []swarm.Park) []swarm.Park {
	return slices.SortedStableFunc(slices.Values(parks), func(a, b swarm.Park) int { return a.Time.Compare(b.Time) })
}

// addParked adds to a report what waits for a person, and the decisions that no
// runner has seen yet.
func addParked(ctx context.Context, store ledger.Store, r *Report) error {
	waiting := map[ids.Unit]*UnitReport{}
	for i, u := range r.Units {
		if u.Status == Parked {
			waiting[u.UnitID()] = &r.Units[i]
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	parks, err := swarm.Parks(ctx, store, r.Run)
	if err != nil {
		return err
	}
	missions, err := readMissions(ctx, store, r.Run)
	if err != nil {
		return err
	}
	// A unit that was approved to start may park again to land.
	latest := map[ids.Unit]string{}
	for _, p := range byTime(parks) {
		latest[ids.Task(p.Task).Unit()] = p.Digest
	}
	for _, p := range parks {
		task := ids.Task(p.Task)
		u := waiting[task.Unit()]
		if u == nil || latest[task.Unit()] != p.Digest {
			continue
		}
		if d := p.Decision; d != nil && !d.Approved {
			u.Status = Rejected
			u.Origin = fault.Policy
			u.Error = d.String()
			continue
		}
		unit := missions.Unit(task.Unit())
		parked := ParkedUnit{
			Task: p.Task, Mission: u.Mission, Unit: u.ID, Reason: p.Reason, Digest: p.Digest, Landing: task.Step() == ids.LandStep,
			Command: unit.Command, Prompt: unit.Prompt, Proofs: unit.Proofs, Access: Access(unit.Access), Item: string(unit.Item),
			Commit: p.Checkpoint, Uncertain: p.Uncertain, Failure: u.Error, Approved: p.Decision != nil, Question: u.Question,
		}
		if unit.IsEffect() {
			parked.Earlier = r.Effects
		}
		if parked.Approved {
			parked.ApprovedBy = p.Decision.By
		}
		r.Parked = append(r.Parked, parked)
	}
	return nil
}

// readMissions returns the stored missions of a run, in order.
func readMissions(ctx context.Context, store ledger.Store, run string) (spec.Missions, error) {
	specs, err := journal.ReadAll[journal.Spec](ctx, store, run, journal.SpecsLog)
	if err != nil {
		return nil, err
	}
	missions := make(spec.Missions, len(specs))
	for i, stored := range specs {
		missions[i], err = readSpec(stored)
		if err != nil {
			return nil, err
		}
	}
	return missions, nil
}
