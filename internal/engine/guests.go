package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// A guest is a commit that a person added to the run's branch. Before the branch
// is replaced, each is given a place on the line, where the full check covers it.

// readBranch returns where the branch is, or "", and its guests, oldest first.
func (e *Engine) readBranch(ctx context.Context) (at ids.Commit, guests []event.Change, err error) {
	run := e.cfg.Run
	branch, err := e.cfg.Repo.Store.Fetch(ctx, "refs/heads/"+run.BranchName())
	if errors.Is(err, workspace.ErrNoBase) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	at = ids.Commit(branch.Commit)
	bases := append(slices.Clone(e.cfg.Earlier.Bases), run.Base)
	log, err := e.cfg.Repo.Log(ctx, at, bases...)
	if err != nil {
		return at, nil, err
	}
	for _, c := range log {
		owner := journal.View(e.cfg.Journal, func(s *journal.State) ids.Unit { return s.Commits[c.Commit] })
		owner = cmp.Or(owner, e.cfg.Earlier.Commits[c.Commit])
		if owner != "" && !owner.IsGuest() {
			continue
		}
		if len(c.Parents) != 1 {
			if err := e.dropMerge(ctx, c); err != nil {
				return at, nil, err
			}
			continue
		}
		if _, landed := e.queue.Entry(owner); !landed {
			owner = ids.NthMission(len(e.missions())).Guest(c.Commit)
		}
		guests = append(guests, event.Change{Unit: owner, From: c.Parents[0], Snapshot: c.Commit, Accepted: true})
	}
	return at, guests, nil
}

// dropMerge returns nil if a merge on the branch brought in nothing that the base lacks.
func (e *Engine) dropMerge(ctx context.Context, c objects.Logged) error {
	plain, err := e.cfg.Repo.IsPlainMerge(ctx, c)
	if err != nil {
		return err
	}
	if !plain {
		return e.cannotCarry(c.Commit, "it is a merge with changes of its own. Put those in a plain commit, or take it off the branch, and resume")
	}
	lacking, err := e.cfg.Repo.Log(ctx, c.Parents[1], e.cfg.Run.Base)
	if err == nil && len(lacking) > 0 {
		return e.cannotCarry(c.Commit, "it merges commits that the run's base lacks. Amend the run with a base that has them")
	}
	return err
}

func (e *Engine) cannotCarry(commit ids.Commit, why string) error {
	return fault.Because(fault.Conflict, fault.Errorf(fault.Code,
		"the branch %s stays as it is, since %s, which a person added, cannot be carried along: %s", e.cfg.Run.BranchName(), commit.Short(), why))
}

// landGuests puts on the line each guest that it lacks, and returns all that are there.
func (e *Engine) landGuests(ctx context.Context, guests []event.Change) (landed []event.Change, err error) {
	if err := e.withdrawLeavers(ctx, guests); err != nil {
		return nil, err
	}
	for _, g := range guests {
		if _, there := e.queue.Entry(g.Unit); !there {
			there, err = e.landGuest(ctx, g)
			if err != nil {
				return nil, err
			}
			if !there {
				continue
			}
		}
		landed = append(landed, g)
	}
	return landed, nil
}

// landGuest reports false if the tip has all of the guest's change already.
func (e *Engine) landGuest(ctx context.Context, g event.Change) (bool, error) {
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
func (e *Engine) withdrawLeavers(ctx context.Context, guests []event.Change) error {
	current := ids.NthMission(len(e.missions()))
	var gone []ids.Unit
	for _, entry := range e.queue.Line().Entries {
		stays := func(g event.Change) bool { return g.Unit == entry.Unit }
		if entry.Unit.IsGuest() && entry.Unit.Mission() == current && !slices.ContainsFunc(guests, stays) {
			gone = append(gone, entry.Unit)
		}
	}
	return e.queue.Withdraw(ctx, gone...)
}

// inviteGuests lands what guests it can before any agent starts, so that the agents
// see their changes. The delivery tries again, and says what stands in the way.
func (e *Engine) inviteGuests(ctx context.Context) {
	if e.awaitsMissions() {
		return
	}
	if at, guests, err := e.readBranch(ctx); err == nil && at != "" {
		_, _ = e.landGuests(ctx, guests)
	}
}
