package engine

import (
	"context"
	"fmt"

	"github.com/muster/muster/internal/history"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/tier"
)

// route is the model that work starts with, and those that may stand in for it.
type route struct {
	model  tier.Model
	models tier.Registry // none if it is pinned
}

func routeOf(ladder tier.Ladder, m tier.Model) route {
	switch {
	case ladder.Pinned:
		return route{model: m}
	case ladder.Local:
		return route{m, ladder.Models.LocalOnly()}
	}
	return route{m, ladder.Models}
}

// ladder returns what says which model each of the unit's attempts gets.
func (w *worker) ladder(ctx context.Context) (l tier.Ladder, err error) {
	e := w.x.engine
	u := w.unit
	l = tier.Ladder{Models: e.cfg.Models, Tier: u.Tier, Pinned: u.Pinned, Local: u.Local, Learned: e.cfg.Learned, Attempts: u.Attempts, History: w.x.history}
	models := e.cfg.Models
	if u.Local {
		models = models.LocalOnly()
	}
	l.First, err = firstModel(models, u)
	if pin := pinnedBy(w.state.Advice); pin != "" {
		l.Pinned = true
		l.First, err = pinnedModel(models, pin)
	}
	if err != nil {
		return l, err
	}
	for _, try := range w.state.Tries {
		if try.Attempt <= w.task.Number {
			l.Tried = append(l.Tried[:min(len(l.Tried), try.Attempt-1)], try.Model)
		}
	}
	if u.Candidates > 1 || e.cfg.Learned && e.keepsHistory() || !e.overlaps() || e.prover.mayCollide(w.runsBefore()...) {
		l.StrongProof, err = w.hasStrongProof(ctx)
	}
	return l, err
}

// firstModel returns the model that the unit was compiled with. A run that was
// resumed with other models takes the cheapest of the tier among them, unless the
// unit is pinned or they have none.
func firstModel(models tier.Registry, u *spec.Unit) (tier.Model, error) {
	if m, ok := models.Find(u.Model); ok {
		return m, nil
	}
	if m, err := models.Route(u.Tier); err == nil && !u.Pinned {
		return m, nil
	}
	return pinnedModel(u.Mission.Models, u.Model)
}

func pinnedModel(models tier.Registry, id string) (tier.Model, error) {
	m, ok := models.Find(id)
	if !ok {
		return m, fmt.Errorf("the model %s is not among those that the unit may use", id)
	}
	return m, nil
}

// pinnedBy returns the model that a person last asked for, or "".
func pinnedBy(advice []event.Steer) (model string) {
	for _, steer := range advice {
		if steer.Model != "" {
			model = steer.Model
		}
	}
	return model
}

// runsBefore returns the unit's proofs on the attempt's starting commit.
func (w *worker) runsBefore() (runs []land.Run) {
	for _, command := range w.unit.Proofs {
		runs = append(runs, land.Run{Proof: w.unit.Proof(command), Owner: w.unit.ID}.Before(w.start.From))
	}
	return runs
}

// hasStrongProof reports whether a proof that is there already fails on the attempt's
// starting commit. It runs them all there, as grading the change would in any case.
func (w *worker) hasStrongProof(ctx context.Context) (bool, error) {
	prover := w.x.engine.prover
	runs := w.runsBefore()
	if err := prover.observeAll(ctx, runs); err != nil {
		return false, err
	}
	for _, r := range runs {
		run, err := prover.observe(ctx, r)
		if err != nil {
			return false, err
		}
		_, lacksScript, err := w.x.rules.Executes(ctx, w.unit.Item.Reading(r.Proof.Command), w.start.From)
		if err != nil || run.Red() && !lacksScript {
			return err == nil, err
		}
	}
	return false, nil
}

// keepsHistory reports whether there is a choice of models, and a cost to choose by.
func (e *Engine) keepsHistory() bool {
	return e.cfg.History != nil && !e.profile.Unmetered && len(e.cfg.Models) > 1
}

// readHistory returns none, with a warning, if it cannot be read.
func (e *Engine) readHistory(ctx context.Context) (tier.History, error) {
	if !e.cfg.Learned || !e.keepsHistory() {
		return nil, nil
	}
	h, err := e.cfg.History.Read()
	if err != nil {
		return nil, e.record(ctx, event.Warning{Message: err.Error()})
	}
	return h, nil
}

// addToHistory stores how each try at the mission's units has ended. A resume does
// so again, under the same keys.
func (e *Engine) addToHistory(ctx context.Context, m *spec.Mission) error {
	if !e.keepsHistory() {
		return nil
	}
	run := e.cfg.Run.Run
	if e.cfg.Run.IsProposal() { // it has its parent's tries too
		run = e.cfg.Run.Parent()
	}
	outcomes := journal.View(e.cfg.Journal, func(s *journal.State) (list []history.Entry) {
		for _, u := range m.Units {
			state := s.Unit(u.ID)
			for i, try := range state.Tries {
				delivered := try.Failure == "" && i == len(state.Tries)-1 && state.Commit != "" && !state.Latest.ByHand
				if delivered || try.Failure != "" {
					list = append(list, history.Entry{
						Key:     history.Key{Run: run, Unit: string(u.ID), Attempt: i + 1},
						Outcome: tier.Outcome{Model: try.Model, Cost: try.Cost, Delivered: delivered, StrongProof: try.StrongProof},
					})
				}
			}
		}
		return list
	})
	if len(outcomes) == 0 {
		return nil
	}
	if err := e.cfg.History.Record(context.WithoutCancel(ctx), outcomes...); err != nil {
		return e.record(ctx, event.Warning{Message: err.Error()})
	}
	return nil
}
