package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/protect"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

// execution is the scheduler's executor for one mission.
type execution struct {
	engine  *Engine
	mission *spec.Mission
	rules   *protect.Rules
	patches *patchCache
	// skipped are the units whose proofs passed at the baseline.
	skipped map[ids.Unit]bool
	// hasPrompts says that an agent works in this mission.
	hasPrompts bool
	// briefing is what every agent is told first. It is the same for all, so
	// that a provider can cache it.
	briefing func() (string, error)
	// order makes units wait for the work that they once came after.
	order       *order
	invitations invitations
	// history is what the models had cost and delivered when the mission began.
	history tier.History

	background *background
	trials     *trials
	unstarted  *unstarted
}

// Run takes an added mission through the council, the baseline and its work,
// and delivers what passed. With keepFailed, a unit that has run out of attempts gets
// no more. The error is that of [swarm.Run], if it got so far.
func (e *Engine) Run(ctx context.Context, m *spec.Mission, keepFailed bool) error {
	if err := e.voteOnSpec(ctx, m); err != nil {
		return err
	}
	if kept := journal.View(e.cfg.Journal, func(s *journal.State) []event.Change { return s.Mission(m.ID).Kept }); len(kept) > 0 {
		if err := e.queue.Adopt(ctx, kept); err != nil {
			return err
		}
	}
	background := newBackground(ctx)
	defer background.close()
	skipped, err := e.baseline(ctx, m, background)
	if err != nil {
		return err
	}
	if err := e.adoptVersion1(ctx); err != nil {
		return err
	}
	start := e.Checked()
	x := &execution{
		engine: e, mission: m, skipped: skipped, hasPrompts: slices.ContainsFunc(m.Units, (*spec.Unit).IsPrompt),
		rules:       e.currentRules(),
		patches:     newPatchCache(e, m),
		order:       newOrder(e, m),
		invitations: invitations{turn: make(chan struct{}, 1)},
		briefing:    sync.OnceValues(func() (string, error) { return e.brief(ctx, start) }),
		background:  background,
		trials:      &trials{byUnit: map[ids.Unit]*trial{}},
		unstarted:   newUnstarted(e, m),
	}
	x.history, err = e.readHistory(ctx)
	if err != nil {
		return err
	}
	cfg := swarm.Config{
		Executor: x, Checkpoint: x.checkpoint, Ungated: x.ungated, Parallel: e.cfg.Parallel, Wait: e.cfg.Wait,
		Ledger: e.cfg.Ledger, Run: e.cfg.Run.Run, Lease: e.cfg.Journal,
		KeepFailed: keepFailed,
	}
	// A proof takes no worker's place. Yet workers do not run far ahead of the
	// proofs, or all would start from one old tip, and conflict again and again.
	if e.overlaps() {
		cfg.Workers = e.cfg.Parallel
		cfg.Parallel = 2 * e.cfg.Parallel
	}
	_, err = swarm.Run(ctx, m.Graph, cfg)
	return cmp.Or(e.addToHistory(ctx, m), err)
}

// ungated lets a unit that parks start unasked if it may only have earlier work to
// take over. Its worker parks it if there is more to do.
func (x *execution) ungated(task string) bool {
	u := x.mission.Unit(ids.Task(task).Unit())
	state := x.engine.stateOf(u)
	return state.HasPast() || u.IsPrompt() && state.Working.Task != ""
}

// adoptVersion1 gives a place on the line, and so obligations, to the units and
// milestones that a run of that version finished with no change.
func (e *Engine) adoptVersion1(ctx context.Context) error {
	if e.cfg.Run.Version > 1 {
		return nil
	}
	var changes []event.Change
	for _, m := range e.missions() {
		for _, u := range m.Units {
			if state := e.stateOf(u); state.OffLine && !u.IsEffect() {
				change := e.skippedChange(u, 0)
				change.Skipped = state.Status == event.StatusSkipped
				changes = append(changes, change)
			}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return e.queue.Adopt(ctx, changes)
}

// Execute implements [swarm.Executor]. Each of a unit's tasks hands on its change.
func (x *execution) Execute(ctx context.Context, a swarm.Attempt) (swarm.Outcome, error) {
	task := ids.Task(a.Task.ID)
	u := x.mission.Unit(task.Unit())
	// An approved start is spent, so it is never handed back. Its needs are
	// behind a full check, and safe from any rewind.
	if a.Approval == nil {
		if err := x.evictions(); err != nil {
			return swarm.Outcome{}, err
		}
	}
	if u.IsMilestone() {
		return swarm.Outcome{Output: spec.Marshal(event.Change{Unit: u.ID})}, x.landMilestone(ctx, u, a)
	}
	if task.Step() == ids.WorkStep {
		change, err := x.work(ctx, u, a)
		return swarm.Outcome{Output: spec.Marshal(change)}, err
	}
	change, err := decode[event.Change](a.Inputs[a.Task.Needs[0]].Output)
	if err != nil {
		return swarm.Outcome{}, err
	}
	change.Unit = u.ID
	x.unstarted.remove(u) // its work may be an earlier process's
	if task.Step() == ids.ProofStep {
		err = x.proveChange(ctx, u, a.Task.Command, change)
	} else {
		err = x.land(ctx, u, a, change)
	}
	return swarm.Outcome{Output: spec.Marshal(change)}, err
}

// decode reads what the scheduler has carried for the engine. Nothing gives the zero value.
func decode[T event.Change | event.Retry](data json.RawMessage) (value T, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}
