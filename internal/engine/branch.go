package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// branch is the run's branch as the repository has it, with whatever people have done to it.
type branch struct {
	// at is empty if there is none.
	at     ids.Commit
	guests []guest
	// units has the commit of each unit that it has.
	units map[ids.Unit]ids.Commit
}

// guest is a commit that a person added to the branch.
type guest struct {
	event.Change
	// after are the units' commits under it.
	after []event.Change
}

// readBranch fetches the branch, and sorts its commits, oldest first.
func (e *Engine) readBranch(ctx context.Context) (b branch, err error) {
	run := e.cfg.Run
	fetched, err := e.cfg.Repo.Store.Fetch(ctx, "refs/heads/"+run.BranchName())
	if errors.Is(err, workspace.ErrNoBase) {
		return b, nil
	}
	if err != nil {
		return b, err
	}
	b = branch{at: ids.Commit(fetched.Commit), units: map[ids.Unit]ids.Commit{}}
	log, err := e.cfg.Repo.Log(ctx, b.at, append(slices.Clone(e.cfg.Earlier.Bases), run.Base)...)
	if err != nil {
		return b, err
	}
	if e.nameMayBeTaken() && !slices.ContainsFunc(log, func(c objects.Logged) bool { return e.unitOf(c.Commit) != "" }) {
		return b, e.branchStays("somebody made it, at %s, after the run began. %s", b.at.Short(), "Rename or delete it and resume, or amend the run with another branch")
	}
	var under []event.Change
	for _, c := range log {
		if len(c.Parents) != 1 {
			if err := e.dropMerge(ctx, c); err != nil {
				return b, err
			}
			continue
		}
		change := event.Change{Unit: e.unitOf(c.Commit), From: c.Parents[0], Snapshot: c.Commit}
		if change.Unit != "" && !change.Unit.IsGuest() {
			b.units[change.Unit] = c.Commit
			under = append(under, change)
			continue
		}
		if _, landed := e.queue.Entry(change.Unit); !landed {
			change.Unit = ids.NthMission(len(e.missions())).Guest(c.Commit)
		}
		change.Accepted = true
		b.guests = append(b.guests, guest{change, under})
	}
	return b, e.findRewritten(ctx, &b)
}

// unitOf returns whose a commit is, if it has been on the line of this run or of one that it amends.
func (e *Engine) unitOf(commit ids.Commit) ids.Unit {
	own := journal.View(e.cfg.Journal, func(s *journal.State) ids.Unit { return s.Commits[commit] })
	return cmp.Or(own, e.cfg.Earlier.Commits[commit])
}

// noteUnrecorded records the units that the branch has, and the journal does not know it to.
func (e *Engine) noteUnrecorded(ctx context.Context, b branch) error {
	found := journal.View(e.cfg.Journal, func(s *journal.State) map[ids.Unit]ids.Commit {
		found := maps.Clone(b.units)
		maps.DeleteFunc(found, func(id ids.Unit, _ ids.Commit) bool { return s.Unit(id) == nil || s.Unit(id).OnBranch != "" })
		return found
	})
	if len(found) == 0 {
		return nil
	}
	return e.record(ctx, event.Found{Commits: found})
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

// findRewritten looks for each delivered commit that the branch has lost. One that was
// only moved is no guest. To deliver any other again would undo what a person has done.
func (e *Engine) findRewritten(ctx context.Context, b *branch) error {
	lost := journal.View(e.cfg.Journal, func(s *journal.State) (units []journal.Unit) {
		for _, u := range s.Units {
			if u.OnBranch != "" && b.units[u.ID] == "" && !u.Latest.ByHand {
				units = append(units, *u)
			}
		}
		return units
	})
	for _, u := range lost {
		lacking, err := e.cfg.Repo.Log(ctx, u.OnBranch, b.at)
		if err != nil {
			return err
		}
		if len(lacking) == 0 { // the base has it
			continue
		}
		moved, err := e.findSamePatch(ctx, b.guests, lacking[len(lacking)-1])
		if err != nil {
			return err
		}
		if moved < 0 {
			return e.branchStays("a person has changed or removed %s, the commit of %s. Retry that unit from their commit, drop it from the plan, or put the branch back, and resume",
				u.OnBranch.Short(), u.ID.Name())
		}
		own := event.Change{Unit: u.ID, From: b.guests[moved].From, Snapshot: b.guests[moved].Snapshot}
		b.guests = slices.Delete(b.guests, moved, moved+1)
		for i := moved; i < len(b.guests); i++ {
			b.guests[i].after = append(slices.Clip(b.guests[i].after), own)
		}
	}
	return nil
}

// findSamePatch returns the index of the guest that makes the same change as a commit, or -1.
func (e *Engine) findSamePatch(ctx context.Context, guests []guest, c objects.Logged) (int, error) {
	wanted, err := e.cfg.Repo.PatchID(ctx, c.Parents[0], c.Commit)
	for i := 0; i < len(guests) && err == nil; i++ {
		var patch string
		patch, err = e.cfg.Repo.PatchID(ctx, guests[i].From, guests[i].Snapshot)
		if patch == wanted {
			return i, err
		}
	}
	return -1, err
}

func (e *Engine) cannotCarry(commit ids.Commit, why string) error {
	return e.branchStays("%s, which a person added, cannot be carried along: %s", commit.Short(), why)
}

func (e *Engine) branchStays(format, first, second string) error {
	return fault.Because(fault.Conflict, fault.Errorf(fault.Code, "the branch %s stays as it is, since "+format, e.cfg.Run.BranchName(), first, second))
}
