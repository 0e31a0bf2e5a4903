package engine

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// doPrompt gets a prompt unit's change: from the cache or an earlier attempt if
// that will do, and otherwise from the agent.
func (w *worker) doPrompt(ctx context.Context) (event.Change, error) {
	w.cacheMiss = w.plan.Kept.CacheMiss
	if w.plan.Action == attempt.TryCache {
		change, hit, err := w.fromCache(ctx)
		if hit || err != nil {
			return change, err
		}
	}
	kept, conflicts, err := w.rebaseKept(ctx)
	if err != nil {
		return kept, err
	}
	if w.plan.Action == attempt.ReuseOrAsk && len(conflicts) == 0 && !kept.Empty() {
		kept.Reused = true
		return w.accept(ctx, kept)
	}
	result, stopped := w.askAgent(ctx, kept, conflicts)
	if stopped != nil && !errors.Is(stopped, model.ErrBudget) {
		return event.Change{}, stopped
	}
	change, err := w.changeTo(ctx, ids.Tree(result.Tree))
	if err != nil {
		return change, err
	}
	o := attempt.Outcome{Change: change, Marked: spec.Union(w.plan.Kept.Marked, conflicts)}
	switch {
	case stopped != nil && (result.Tree == "" || change.Snapshot == kept.Snapshot):
		return event.Change{}, stopped
	case stopped != nil:
		// The next attempt fails at once, and a resume goes on from this change.
		o.Kind = attempt.OutOfBudget
		o.Feedback = "You were stopped before you had finished."
	case result.SetupFailed && kept.Empty():
		return event.Change{}, w.setupFailed(ctx)
	case result.SetupFailed:
		o.Kind = attempt.KeptBreaksSetup
		o.Feedback = "with its change, " + result.Failure + "\n" + result.Output
	case result.Failure != "" && result.Origin != fault.Model:
		o.Kind = attempt.NoSnapshot
		o.Feedback = result.Failure + "\n" + result.Output
		o.Origin = result.Origin
	case change.Empty():
		o.Kind = attempt.NothingChanged
		o.Feedback = "the agent changed nothing"
		if result.Failure != "" {
			o.Feedback += ": " + result.Failure + "\n" + result.Output
		}
	default:
		return w.acceptResolved(ctx, o)
	}
	return w.setback(ctx, o)
}

func (w *worker) askAgent(ctx context.Context, kept event.Change, conflicts []string) (job.Result, error) {
	e := w.x.engine
	if w.unit.Local && e.profile.Remote {
		return job.Result{}, fault.Errorf(fault.Policy, "the unit is local, and the agent %s may send it to a remote model", e.profile.Name)
	}
	r, err := routeUnit(e.cfg.Models, w.unit, w.task.Number)
	if err != nil {
		return job.Result{}, err
	}
	prompt, err := w.instructions(ctx, kept, conflicts)
	if err != nil {
		return job.Result{}, err
	}
	return e.outages.withFallback(ctx, r, func(m tier.Model) (job.Result, error) {
		if err := w.announce(ctx, m.ID); err != nil {
			return job.Result{}, err
		}
		c := w.call(kept.Snapshot)
		c.job.ID += "/" + m.ID
		c.job.Agent = &job.AgentCall{Name: e.profile.Name, Model: m, Prompt: prompt, Proofs: w.unit.Proofs}
		c.heading += " with " + m.ID
		c.agent = e.cfg.Agent
		return e.jobs.run(ctx, c)
	})
}

// acceptResolved accepts the outcome's change, unless a file that had conflict
// markers still has one.
func (w *worker) acceptResolved(ctx context.Context, o attempt.Outcome) (event.Change, error) {
	var left []string
	for _, path := range o.Marked {
		text, err := w.x.engine.cfg.Repo.ReadFile(ctx, o.Change.Snapshot, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return event.Change{}, err
		}
		if bytes.Contains(append([]byte("\n"), text...), []byte("\n<<<<<<< ")) {
			left = append(left, path)
		}
	}
	if len(left) == 0 {
		return w.accept(ctx, o.Change)
	}
	o.Kind = attempt.MarkersLeft
	o.Feedback = "conflict markers are left in " + strings.Join(left, ", ")
	return w.setback(ctx, o)
}
