package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/workspace"
)

// replaceTries is how often a branch that moves while it is being replaced is read again.
const replaceTries = 3

// fullCheck runs every obligation on the tip, and returns the commit on which all hold.
func (e *Engine) fullCheck(ctx context.Context) (ids.Commit, error) {
	commit, err := e.queue.Check(ctx)
	if errors.Is(err, land.ErrRed) {
		err = fault.Wrap(fault.Code, err)
	}
	return commit, err
}

// checkpoint checks the whole tip and delivers it. The scheduler calls it
// before a wave of parking, and whenever nothing else is left to do.
func (x *execution) checkpoint(ctx context.Context, wave []swarm.Task) (string, error) {
	e := x.engine
	commit, err := e.fullCheck(ctx)
	if errors.Is(err, land.ErrRed) {
		// What passed the last full check is still good.
		return "", errors.Join(err, e.deliverUnlessEarly(ctx, false))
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
	// After a kill, a named branch with no commit of the run could not be told from a person's.
	err = e.deliverUnlessEarly(ctx, len(wave) > 0 && !e.cfg.Run.Named)
	// A guest that cannot be carried yet is no reason to stop the work.
	if err != nil && (len(wave) == 0 || fault.CauseOf(err) != fault.Conflict) {
		return "", err
	}
	return string(commit), x.evictions()
}

// awaitsMissions reports whether the branch has work of missions that the amended plan has not got to.
func (e *Engine) awaitsMissions() bool {
	amends := e.cfg.Run.Amends
	return amends != nil && len(e.missions()) < amends.Missions
}

func (e *Engine) deliverUnlessEarly(ctx context.Context, always bool) error {
	if e.awaitsMissions() {
		return nil
	}
	return e.Deliver(ctx, always)
}

// Deliver moves the run's branch to the last full check, unless that lacks a unit
// which the branch has. A run that has changed nothing gets a branch only if always is set.
func (e *Engine) Deliver(ctx context.Context, always bool) error {
	next, due := e.nextDelivery(always)
	if !due {
		return nil
	}
	err := e.push(ctx, next)
	if err == nil {
		return e.record(ctx, next)
	}
	replaces := journal.View(e.cfg.Journal, func(s *journal.State) bool { return s.Replaces })
	if !replaces && errors.Is(err, workspace.ErrMoved) {
		return fmt.Errorf("%w. To carry those commits along, amend the run", err)
	}
	for try := 0; try < replaceTries && errors.Is(err, workspace.ErrMoved); try++ {
		err = e.replaceBranch(ctx)
	}
	return err
}

// push moves the branch forward. One whose name may have been taken is only created.
func (e *Engine) push(ctx context.Context, next event.Delivered) error {
	if e.nameMayBeTaken() {
		err := e.cfg.Repo.Store.Replace(ctx, next.Branch, "", string(next.Commit))
		if !errors.Is(err, workspace.ErrMoved) {
			return err
		}
		// It is the run's own if a kill came between a push and its record.
		if _, err := e.readBranch(ctx); err != nil {
			return err
		}
	}
	return e.cfg.Repo.Deliver(ctx, next.Branch, next.Commit)
}

// nameMayBeTaken reports whether a person named the branch, and no delivery to it is on record.
func (e *Engine) nameMayBeTaken() bool {
	return e.cfg.Run.Named && !e.cfg.Earlier.Delivered && journal.View(e.cfg.Journal, func(s *journal.State) bool { return s.Delivered.Branch == "" })
}

func (e *Engine) nextDelivery(always bool) (next event.Delivered, due bool) {
	due = journal.View(e.cfg.Journal, func(s *journal.State) bool {
		next = event.Delivered{Branch: e.cfg.Run.BranchName(), Commit: s.Line.Checked(), Units: s.Line.Floor}
		needless := next.Commit == s.Line.Base && !always && s.Delivered.Branch == ""
		return next != s.Delivered && !needless && len(s.Uncarried()) == 0
	})
	return next, due
}

// replaceBranch carries the branch's guests along, and swaps it for the checked line.
func (e *Engine) replaceBranch(ctx context.Context) error {
	b, err := e.readBranch(ctx)
	if err != nil {
		return err
	}
	if b.at == "" {
		return e.Deliver(ctx, true)
	}
	if err := e.noteUnrecorded(ctx, b); err != nil {
		return err
	}
	if _, due := e.nextDelivery(true); !due {
		return nil
	}
	guests, err := e.landGuests(ctx, b.guests)
	if err != nil {
		return err
	}
	if len(e.missions()) > 0 {
		if _, err := e.fullCheck(ctx); err != nil {
			return err
		}
	}
	for _, g := range guests {
		if _, stays := e.queue.Entry(g.Unit); !stays {
			return e.cannotCarry(g.Snapshot, "with it a guard or a proof fails, as the logs show. Mend it, or take it off the branch, and resume")
		}
	}
	next, due := e.nextDelivery(true)
	if !due {
		return nil
	}
	if err := e.cfg.Repo.Store.Replace(ctx, next.Branch, string(b.at), string(next.Commit)); err != nil {
		return err
	}
	return e.record(ctx, next)
}
