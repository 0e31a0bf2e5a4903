package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Before the branch is replaced, each guest is given a place on the line, where the
// full check covers it. That is done as early as it can be, so that kept changes and
// agents which build on a guest have it.

// invitations are the guests that have yet to be put on the line.
type invitations struct {
	// turn guards the rest.
	turn    chan struct{}
	read    bool
	waiting []guest
}

// invite says how far to go with the guests.
type invite int

const (
	// inOrder lands those that have all the units back which were under them.
	inOrder invite = iota
	// early also lands those that share no file with the units that are missing.
	early
	// anew is early, after reading the branch again.
	anew
)

// inviteGuests lands what guests it can. The delivery tries again, and says what stands in the way.
func (x *execution) inviteGuests(ctx context.Context, how invite) {
	e := x.engine
	if e.awaitsMissions() || !journal.View(e.cfg.Journal, func(s *journal.State) bool { return s.Replaces }) {
		return
	}
	inv := &x.invitations
	select {
	case inv.turn <- struct{}{}:
		defer func() { <-inv.turn }()
	case <-ctx.Done():
		return
	}
	if !inv.read || how == anew {
		inv.waiting = nil
		if b, err := e.readBranch(ctx); err == nil && b.at != "" && e.withdrawLeavers(ctx, b.guests) == nil {
			inv.waiting = b.guests
		}
		inv.read = ctx.Err() == nil
	}
	for ; len(inv.waiting) > 0; inv.waiting = inv.waiting[1:] {
		g := inv.waiting[0]
		if e.mustWait(ctx, g, how) {
			return
		}
		if _, err := e.landGuest(ctx, g.Change); err != nil {
			return
		}
	}
}

// mustWait reports whether the guest is to come after a unit that is not back on the line.
func (e *Engine) mustWait(ctx context.Context, g guest, how invite) bool {
	for _, unit := range g.after {
		if _, landed := e.queue.Entry(unit.Unit); landed || e.missions().Unit(unit.Unit) == nil {
			continue
		}
		if how == inOrder {
			return true
		}
		own, ownErr := e.cfg.Repo.Changes(ctx, g.From, g.Snapshot)
		theirs, err := e.cfg.Repo.Changes(ctx, unit.From, unit.Snapshot)
		shared := func(a objects.Change) bool {
			return slices.ContainsFunc(theirs, func(b objects.Change) bool { return a.Path == b.Path })
		}
		if ownErr != nil || err != nil || slices.ContainsFunc(own, shared) {
			return true
		}
	}
	return false
}

// landGuests puts on the line each guest that it lacks, and returns all that are there.
func (e *Engine) landGuests(ctx context.Context, guests []guest) (landed []guest, err error) {
	if err := e.withdrawLeavers(ctx, guests); err != nil {
		return nil, err
	}
	for _, g := range guests {
		there, err := e.landGuest(ctx, g.Change)
		if err != nil {
			return nil, err
		}
		if there {
			landed = append(landed, g)
		}
	}
	return landed, nil
}

// landGuest reports false if the tip has all of the guest's change without it.
func (e *Engine) landGuest(ctx context.Context, g event.Change) (bool, error) {
	if _, there := e.queue.Entry(g.Unit); there {
		return true, nil
	}
	if len(e.missions()) == 0 {
		return false, e.cannotCarry(g.Snapshot, "the plan has no mission to prove it in")
	}
	line := e.queue.Line()
	tree, conflicts, err := e.cfg.Repo.Merge(ctx, line.Tip(), g.From, g.Snapshot)
	if err != nil {
		return false, err
	}
	if before, err := e.cfg.Repo.Tree(ctx, line.Tip()); err != nil || tree == before && len(conflicts) == 0 {
		return false, err
	}
	if err := e.keep(ctx, g.Snapshot); err != nil {
		return false, err
	}
	g.Epoch = line.Epoch()
	rejection, err := e.queue.Land(ctx, g)
	if rejection != nil {
		return false, e.cannotCarry(g.Snapshot, "it conflicts in "+strings.Join(rejection.Conflicts, ", ")+". Keep it on another branch, take it off this one, and resume")
	}
	return err == nil, err
}

// withdrawLeavers takes off the line the guests that are no longer on the branch.
func (e *Engine) withdrawLeavers(ctx context.Context, guests []guest) error {
	current := ids.NthMission(len(e.missions()))
	var gone []ids.Unit
	for _, entry := range e.queue.Line().Entries {
		stays := func(g guest) bool { return g.Unit == entry.Unit }
		if entry.Unit.IsGuest() && entry.Unit.Mission() == current && !slices.ContainsFunc(guests, stays) {
			gone = append(gone, entry.Unit)
		}
	}
	return e.queue.Withdraw(ctx, gone...)
}
