package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/land"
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
	w.marked = spec.Union(w.plan.Kept.Marked, conflicts)
	result, stopped := w.askAgent(ctx, kept, conflicts, "")
	if stopped == nil && result.SetupFailed && !kept.Empty() {
		sound, err := w.x.isSound(ctx, kept.From)
		if err != nil {
			return kept, err
		}
		if !sound {
			return event.Change{}, w.notStarted()
		}
		// Only the agent can mend its change, so it starts without the setup.
		result, stopped = w.askAgent(ctx, kept, conflicts, result.Failure+"\n"+result.Output)
	}
	if stopped != nil && !errors.Is(stopped, model.ErrBudget) {
		return event.Change{}, stopped
	}
	change, err := w.changeOf(ctx, result)
	if err != nil {
		return change, err
	}
	o := attempt.Outcome{Change: change, Marked: w.marked}
	switch {
	case stopped != nil && (result.Tree == "" || change.Snapshot == kept.Snapshot):
		return event.Change{}, stopped
	case stopped != nil:
		// The next attempt fails at once, and a resume goes on from this change.
		o.Kind = attempt.OutOfBudget
		o.Feedback = "You were stopped before you had finished."
	case result.SetupFailed:
		return event.Change{}, w.setupFailed(ctx)
	case result.Failure != "" && result.Origin != fault.Model:
		o.Kind = attempt.NoSnapshot
		if result.Tree == "" {
			o.Change = kept
		}
		o.Feedback = result.Failure + "\n" + result.Output
		o.Origin = result.Origin
	case change.Empty():
		return w.nothingChanged(ctx, change, result)
	default:
		return w.accept(ctx, change)
	}
	return w.setback(ctx, o)
}

// nothingChanged answers an agent that left the tree as it was. If the proofs
// pass there, it may be right, and the empty change goes on to a person with its reason.
func (w *worker) nothingChanged(ctx context.Context, change event.Change, result job.Result) (event.Change, error) {
	feedback := "the agent changed nothing"
	if change.Objection != "" {
		feedback += ", and says: " + change.Objection
	}
	if result.Failure != "" {
		feedback += ": " + result.Failure + "\n" + result.Output
	}
	passes := result.Failure == ""
	for _, command := range w.unit.Proofs {
		if passes {
			run, err := w.x.engine.prover.observe(ctx, land.Run{Proof: w.unit.Proof(command), Owner: w.unit.ID, Commit: change.From})
			if err != nil {
				return change, err
			}
			passes = run.Passed()
		}
	}
	if !passes {
		return w.setback(ctx, attempt.Outcome{Kind: attempt.NothingChanged, Change: change, Feedback: feedback + ignoredText(change)})
	}
	change.Objection = cmp.Or(change.Objection, strings.TrimSpace(result.Answer))
	return change, nil
}

// askAgent runs the agent on the kept change. If setupFailure is set, it is told of
// that, and setup does not run.
func (w *worker) askAgent(ctx context.Context, kept event.Change, conflicts []string, setupFailure string) (job.Result, error) {
	e := w.x.engine
	if w.unit.Local && e.profile.Remote {
		return job.Result{}, fault.Errorf(fault.Policy, "the unit is local, and the agent %s may send it to a remote model", e.profile.Name)
	}
	r, err := routeUnit(e.cfg.Models, w.unit, w.task.Number)
	if err != nil {
		return job.Result{}, err
	}
	prompt, err := w.instructions(ctx, kept, conflicts, setupFailure)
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
		if setupFailure != "" {
			c.job.ID += "/no-setup"
			c.job.Setup = job.Setup{}
		}
		c.agent = e.cfg.Agent
		c.check = w.answerCheck
		return e.jobs.run(ctx, c)
	})
}

// markersLeft returns an outcome if a file that had conflict markers still has one.
func (w *worker) markersLeft(ctx context.Context, change event.Change) (*attempt.Outcome, error) {
	var left []string
	for _, path := range w.marked {
		text, err := w.x.engine.cfg.Repo.ReadFile(ctx, change.Snapshot, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if bytes.Contains(append([]byte("\n"), text...), []byte("\n<<<<<<< ")) {
			left = append(left, path)
		}
	}
	if len(left) == 0 {
		return nil, nil
	}
	return &attempt.Outcome{Kind: attempt.MarkersLeft, Change: change, Marked: w.marked, Feedback: "conflict markers are left in " + strings.Join(left, ", ")}, nil
}

// changeOf returns the change in an agent's snapshot.
func (w *worker) changeOf(ctx context.Context, result job.Result) (event.Change, error) {
	change, err := w.changeTo(ctx, ids.Tree(result.Tree))
	change.Objection = strings.TrimSpace(result.Objection)
	change.Ignored = result.Ignored
	change.Breach = nil // it was of other work
	return change, err
}

// ignoredText tells an agent whose proof failed of the files that never reached it.
func ignoredText(change event.Change) string {
	if len(change.Ignored) == 0 {
		return ""
	}
	return "\nThese new files are ignored by git, so they are no part of the change; if one is needed, change the rule or `git add -f` it: " +
		strings.Join(change.Ignored, ", ")
}
