package engine

import (
	"context"
	"errors"

	"github.com/muster/muster/internal/attempt"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
)

func (w *worker) runCommand(ctx context.Context) (event.Change, error) {
	e := w.x.engine
	if e.cfg.Attaches || w.unit.IsEffect() {
		if err := w.announce(ctx, ""); err != nil {
			return event.Change{}, err
		}
	}
	// Nothing of an earlier change carries over, but what was held against it.
	w.plan.Kept.Change = event.Change{Breach: w.plan.Kept.Breach}
	w.start.Early = w.early && !w.unit.IsEffect()
	c := w.call(w.start.From)
	c.job.Command = w.unit.Command
	if w.task.Approval != nil {
		// A job that an earlier approval started stands for this one only on the same commit.
		c.job.ID += "/" + w.start.From.Short()
	}
	result, err := e.jobs.run(ctx, c)
	if err != nil && (w.unit.Parks() || w.task.Approval != nil) && result.Tree != "" {
		err = errors.Join(err, w.recordStopped(context.WithoutCancel(ctx), ids.Tree(result.Tree)))
	}
	if err != nil {
		return event.Change{}, err
	}
	if result.SetupFailed {
		return event.Change{}, w.setupFailed(ctx)
	}
	if w.setupMayHaveDoneIt(result) {
		c.job.ID += "/undone"
		c.job.UndoRewrites = true
		c.heading += ", without what setup rewrote"
		again, err := e.jobs.run(ctx, c)
		if err != nil {
			return event.Change{}, err
		}
		if again.Failure == "" {
			result = again
		}
	}
	change, err := w.changeTo(ctx, ids.Tree(result.Tree), "")
	if err != nil {
		return change, err
	}
	if result.Failure != "" {
		feedback := "the command failed: " + result.Failure + "\n" + result.Output
		return w.setback(ctx, attempt.Outcome{Kind: attempt.CommandFailed, Change: change, Feedback: feedback, Origin: result.Origin})
	}
	return w.accept(ctx, change)
}

// recordStopped records what an approved command had changed when it was stopped,
// for a person who then says that it is done.
func (w *worker) recordStopped(ctx context.Context, tree ids.Tree) error {
	change, err := w.changeTo(ctx, tree, "")
	if err != nil || change.Empty() {
		return err
	}
	return w.recordWorked(ctx, event.Worked{Change: change, Unfinished: true})
}

// setupMayHaveDoneIt reports whether the command found nothing to do in a
// checkout in which setup had rewritten tracked files. It may be there to make
// just that change, as `cargo update` is for a stale lockfile.
func (w *worker) setupMayHaveDoneIt(result job.Result) bool {
	return result.Failure == "" && ids.Commit(result.Commit) == w.start.From && len(result.Rewritten) > 0 && !w.unit.IsEffect()
}
