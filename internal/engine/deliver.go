package engine

import (
	"context"
	"errors"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
)

// Branch returns the name of a run's branch.
func Branch(run string) string { return "muster/" + run }

// fullCheck runs every obligation on the tip, and returns the commit on which all hold.
func (x *execution) fullCheck(ctx context.Context) (ids.Commit, error) {
	commit, err := x.engine.queue.Check(ctx)
	if errors.Is(err, land.ErrRed) {
		err = fault.Wrap(fault.Code, err)
	}
	return commit, err
}

// checkpoint checks the whole tip and delivers it. The scheduler calls it
// before a wave of parking, and whenever nothing else is left to do.
func (x *execution) checkpoint(ctx context.Context, wave []swarm.Task) (string, error) {
	commit, err := x.fullCheck(ctx)
	if errors.Is(err, land.ErrRed) {
		// What passed the last full check is still good.
		return "", errors.Join(err, x.engine.Deliver(ctx, false))
	}
	if err != nil {
		return "", err
	}
	if err := x.evictions(); err != nil {
		return "", err
	}
	if len(wave) == 0 { // nothing is running, so each failure has been recorded
		if err := x.pardons(); err != nil {
			return "", err
		}
	}
	if err := x.engine.Deliver(ctx, len(wave) > 0); err != nil {
		return "", err
	}
	return string(commit), x.patches.storeChecked(ctx)
}

// Deliver moves the run's branch to the last full check. A run that has
// changed nothing gets a branch only if always is set.
func (e *Engine) Deliver(ctx context.Context, always bool) error {
	line := e.queue.Line()
	next := event.Delivered{Branch: Branch(e.cfg.Run.Run), Commit: line.Checked(), Units: line.Floor}
	last := journal.View(e.cfg.Journal, func(s *journal.State) event.Delivered { return s.Delivered })
	if next == last || next.Commit == line.Base && !always && last.Branch == "" {
		return nil
	}
	if err := e.cfg.Repo.Deliver(ctx, next.Branch, next.Commit); err != nil {
		return err
	}
	return e.record(ctx, next)
}
