package mission

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/ledger"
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
	t, err := r.fold(ctx, run, func(typ string) bool { return typ == journal.TypeStored || typ == journal.TypeClosed })
	if err != nil {
		return err
	}
	if next := t.report.Successor; next != "" {
		return closedError(run, next)
	}
	task, err := r.parkedTask(ctx, run, t, d.Task)
	if err != nil {
		return err
	}
	_, err = swarm.Decide(ctx, r.cfg.Ledger, run, swarm.Decision{Task: task, Digest: d.Digest, By: d.By, Reason: d.Reason, Approved: approved, Done: d.Done})
	if err != nil && fault.OriginOf(err) != fault.Infra || errors.Is(err, swarm.ErrNotParked) || errors.Is(err, swarm.ErrDecided) || errors.Is(err, swarm.ErrStale) {
		return invalid("%w", err)
	}
	return err
}

// parkedTask turns a unit's name into a task id. If several missions have the
// name, the one that parked last is meant, since only the last mission can wait.
func (r *Runs) parkedTask(ctx context.Context, run string, t *Tracker, name string) (string, error) {
	if t.unit(name) != nil {
		return name, nil
	}
	parks, err := swarm.Parks(ctx, r.cfg.Ledger, run)
	if err != nil {
		return "", err
	}
	for _, p := range slices.Backward(parks) {
		if _, unit, _ := strings.Cut(p.Task, "/"); unit == name {
			return p.Task, nil
		}
	}
	u, err := t.find(name)
	if err != nil {
		return "", invalid("%w: %w", swarm.ErrNotParked, err)
	}
	return u.Mission + "/" + u.ID, nil
}

// addParked adds to a report what waits for a person, and the decisions that no
// runner has seen yet.
func addParked(ctx context.Context, store ledger.Store, r *Report) error {
	waiting := map[string]*UnitReport{}
	for i, u := range r.Units {
		if u.Status == Parked {
			waiting[u.Mission+"/"+u.ID] = &r.Units[i]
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
	for _, p := range parks {
		u := waiting[p.Task]
		if u == nil {
			continue
		}
		if d := p.Decision; d != nil && !d.Approved {
			u.Status, u.Origin, u.Error = Rejected, fault.Policy, d.String()
			continue
		}
		parked := ParkedUnit{
			Task: p.Task, Mission: u.Mission, Unit: u.ID, Reason: p.Reason, Digest: p.Digest,
			Command: p.Command, Prompt: p.Prompt, Proofs: u.Proofs, Commit: p.Checkpoint, Uncertain: p.Uncertain, Failure: u.Error,
		}
		for _, m := range missions {
			if unit := m.Unit(p.Task); unit != nil {
				parked.Access = Access(unit.Args.Access)
			}
		}
		if p.Decision != nil {
			parked.Approved, parked.ApprovedBy = true, p.Decision.By
		}
		r.Parked = append(r.Parked, parked)
	}
	return nil
}

// readMissions returns the stored missions of a run, in order.
func readMissions(ctx context.Context, store ledger.Store, run string) ([]*engine.Mission, error) {
	specs, err := journal.ReadAll[journal.Spec](ctx, store, run, journal.SpecsLog)
	if err != nil {
		return nil, err
	}
	missions := make([]*engine.Mission, len(specs))
	for i, stored := range specs {
		if missions[i], err = readSpec(stored); err != nil {
			return nil, err
		}
	}
	return missions, nil
}
