package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

// reuse hands on the kept change as it is, on the attempt's starting commit. It
// reports false if that leaves work for the agent or the command.
func (w *worker) reuse(ctx context.Context) (change event.Change, reused bool, err error) {
	kept := w.plan.Kept
	if kept.OnTrial {
		kept.Accepted, err = w.acceptByHand(ctx)
		if err != nil {
			return change, false, err
		}
		w.plan.Kept = kept
	}
	if err := w.findStart(ctx); err != nil {
		return change, false, err
	}
	change, conflicts, err := w.rebaseKept(ctx)
	if err != nil {
		return change, false, err
	}
	change.Reused = true
	change.Early = w.early
	w.marked = kept.Marked
	switch {
	case len(conflicts) > 0 && w.early:
		return change, false, swarm.ErrLater
	case len(conflicts) > 0 && (w.unit.IsEffect() || kept.OnTrial):
		kept.Serial = w.start.Serial
		_, err = w.setback(ctx, attempt.Outcome{Kind: attempt.Conflict, Change: kept.Change, Feedback: conflictText(conflicts)})
		return change, false, err
	case len(conflicts) > 0:
		return change, false, nil
	case !change.Empty() || !w.unit.IsPrompt():
	case kept.Empty() && kept.Objection != "": // the agent has said why it changed nothing
	case !kept.Empty() && (w.state.HasPast() || kept.ByHand): // the tip has all of it already
		change = w.x.engine.skippedChange(w.unit, w.task.Serial)
		change.ByHand = kept.ByHand
		return change, true, nil
	default:
		return change, false, nil
	}
	change, err = w.accept(ctx, change)
	return change, true, err
}

// rebaseKept puts the kept change on the attempt's starting commit.
func (w *worker) rebaseKept(ctx context.Context) (change event.Change, conflicts []string, err error) {
	kept := w.plan.Kept
	if kept.Empty() {
		return w.start.Carrying(kept.Change), nil, nil
	}
	e := w.x.engine
	tree, conflicts, err := e.cfg.Repo.Merge(ctx, w.start.From, kept.From, kept.Snapshot)
	// A conflict in what setup wrote, such as a lockfile, is for setup to resolve.
	if err == nil && len(without(conflicts, kept.Generated)) < len(conflicts) {
		w.plan.Kept.RunSetup = true
		kept.Snapshot, err = e.withoutGenerated(ctx, kept.Change)
		if err == nil {
			tree, conflicts, err = e.cfg.Repo.Merge(ctx, w.start.From, kept.From, kept.Snapshot)
		}
	}
	if err != nil {
		return change, nil, err
	}
	change, err = w.changeTo(ctx, tree, "")
	return change, conflicts, err
}

// withoutGenerated returns a change's snapshot with only the worker's own part of it.
func (e *Engine) withoutGenerated(ctx context.Context, c event.Change) (ids.Commit, error) {
	if len(c.Generated) == 0 {
		return c.Snapshot, nil
	}
	tree, err := e.cfg.Repo.Pick(ctx, c.Snapshot, c.From, c.Generated)
	if err != nil {
		return "", err
	}
	return e.commits.scratch(ctx, tree, c.From)
}

// acceptByHand gets hold of a person's commits, and reports whether their edits of
// judges need no reader. They do if an agent has edited the same file for this unit, as
// that edit may be in them, however the person has rewritten its commit.
func (w *worker) acceptByHand(ctx context.Context) (bool, error) {
	e := w.x.engine
	kept := w.plan.Kept
	if !e.cfg.Repo.Has(ctx, kept.Snapshot) { // they were handed in on another machine
		if err := e.cfg.Repo.Store.Obtain(ctx, e.cfg.Run.Run); err != nil {
			return false, fmt.Errorf("fetching the commits that were given for %s: %w", w.unit.ID.Name(), err)
		}
	}
	if kept.Steer == nil {
		return kept.Accepted, nil
	}
	found, _, err := w.x.inspect(ctx, w.unit, kept.Change)
	if err != nil || len(found.Judges)+len(found.Sensing) == 0 {
		return err == nil, err
	}
	sensitive := map[string]bool{}
	for _, edit := range found.Judges {
		sensitive[edit.Path] = true
	}
	for _, sensing := range found.Sensing {
		sensitive[sensing.Path] = true
	}
	for _, made := range w.state.Made {
		files, err := e.cfg.Repo.Changes(ctx, made.From, made.Snapshot)
		// One that is no longer to be had may have edited anything.
		if err != nil || slices.ContainsFunc(files, func(f objects.Change) bool { return sensitive[f.Path] }) {
			return false, ctx.Err()
		}
	}
	return true, nil
}

// needsRedone reports whether a unit that u needs, at any depth, has made a new change.
func (e *Engine) needsRedone(u *spec.Unit, seen map[*spec.Unit]bool) bool {
	for _, need := range u.Needs {
		entry, _ := e.queue.Entry(need.ID)
		switch {
		case seen[need]:
		case !entry.Empty() && (!entry.Reused || entry.OnTrial):
			return true
		case need.Command != "" && !need.IsEffect() && entry.Reused: // it has looked at its own needs
		default:
			seen[need] = true
			if e.needsRedone(need, seen) {
				return true
			}
		}
	}
	return false
}
