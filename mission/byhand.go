package mission

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// Branch makes a branch in the repository with a unit's latest change, on the commit
// that it started from, and returns its name. Commit a fix there, and hand it in as
// [Retry.From]. A branch that an earlier call made for the same change is left as it is.
func (r *Runs) Branch(ctx context.Context, run, unit string) (string, error) {
	s, u, err := r.foldToUnit(ctx, run, unit)
	if err != nil {
		return "", err
	}
	commit := cmp.Or(u.Commit, u.Latest.Snapshot, s.Line.Tip())
	branch := "muster/fix-" + strings.ReplaceAll(u.ID.Name(), ".", "-") + "-" + commit.Short()
	ws, err := r.openRepo(ctx, s)
	if err != nil {
		return "", err
	}
	defer ws.Close()
	if at, err := ws.Branch(ctx, branch); at != "" || err != nil {
		return branch, err
	}
	return branch, ws.Deliver(ctx, branch, string(commit))
}

// byHand returns the retry whose change is the commits that t.From adds.
func (r *Runs) byHand(ctx context.Context, s *journal.State, u *journal.Unit, t Retry) (retry event.Retry, err error) {
	ws, err := r.openRepo(ctx, s)
	if err != nil {
		return retry, err
	}
	defer ws.Close()
	given, err := ws.Fetch(ctx, t.From)
	if errors.Is(err, workspace.ErrNoBase) {
		return retry, invalid("%s has no branch, tag or commit %q: check the name, and that it has been pushed there", ws.URL(), t.From)
	}
	if err != nil {
		return retry, err
	}
	h := handIn{repo: repo.Of(ws), state: s, unit: u, name: t.From, tip: ids.Commit(given.Commit)}
	h.made, h.bases, err = r.commitsOf(ctx, s)
	if err != nil {
		return retry, err
	}
	retry, err = h.change(ctx)
	if err != nil {
		return retry, err
	}
	retry.Steer.By = t.By
	return retry, h.repo.Keep(ctx, s.Created.Run, s.Opened.Portable, retry.Snapshot)
}

// commitsOf returns the unit of each commit that the run, or one that it amends, has had on its line.
func (r *Runs) commitsOf(ctx context.Context, s *journal.State) (made map[ids.Commit]ids.Unit, bases []ids.Commit, err error) {
	made = map[ids.Commit]ids.Unit{}
	for {
		maps.Copy(made, s.Commits)
		bases = append(bases, s.Created.Base)
		if s.Created.Amends == nil {
			return made, bases, nil
		}
		s, err = journal.Load(ctx, r.cfg.Ledger, s.Created.Amends.From, nil)
		if err != nil {
			return nil, nil, err
		}
	}
}

// handIn is a person's commits for a unit.
type handIn struct {
	repo  repo.Repo
	state *journal.State
	unit  *journal.Unit
	// name is what the person called tip.
	name string
	tip  ids.Commit
	// made and bases are the commits that are none of theirs.
	made  map[ids.Commit]ids.Unit
	bases []ids.Commit
}

func (h handIn) change(ctx context.Context) (event.Retry, error) {
	own, err := h.ownCommits(ctx)
	if err != nil {
		return event.Retry{}, err
	}
	retry := event.Retry{Change: event.Change{From: h.tip, Snapshot: h.tip, ByHand: true, OnTrial: true}, Intact: true, Steer: &event.Steer{}}
	if len(own) > 0 {
		retry.From = own[0].Parents[0]
	}
	under, err := h.repo.Log(ctx, retry.From, h.bases...)
	if err != nil {
		return retry, err
	}
	i := slices.IndexFunc(under, func(c objects.Logged) bool { return h.made[c.Commit] == h.unit.ID })
	if i < 0 && len(own) == 0 {
		return retry, invalid("%s has no commit that the run lacks, and none of %s: commit the fix there first", h.name, h.unit.ID.Name())
	}
	if i < 0 {
		return retry, nil
	}
	// They are built on the unit's own commit, which has left the line or is about to.
	landed := event.Change{From: under[i].Parents[0], Snapshot: under[i].Commit}
	tree, conflicts, err := h.repo.Merge(ctx, landed.Snapshot, retry.From, h.tip)
	if err != nil {
		return retry, err
	}
	if len(conflicts) > 0 {
		return retry, invalid("%s also changes what later units wrote, in %s: make the fix on top of %s, which is the commit of %s",
			h.name, strings.Join(conflicts, ", "), landed.Snapshot.Short(), h.unit.ID.Name())
	}
	retry.From = landed.From
	retry.Snapshot, err = h.repo.Commit(ctx, tree, landed.Snapshot, "Mend by hand\n")
	return retry, err
}

// ownCommits returns those that are neither the run's nor its base branch's, oldest first.
func (h handIn) ownCommits(ctx context.Context) ([]objects.Logged, error) {
	others := slices.AppendSeq(slices.Clone(h.bases), maps.Keys(h.made))
	own, err := h.repo.Log(ctx, h.tip, others...)
	if err != nil {
		return nil, err
	}
	// They may start from a newer base than the run. Or they may be on the base branch itself.
	if branch := h.state.Created.BaseBranch; branch != "" {
		if now, err := h.repo.Store.Fetch(ctx, branch); err == nil {
			fewer, err := h.repo.Log(ctx, h.tip, append(others, ids.Commit(now.Commit))...)
			if err != nil {
				return nil, err
			}
			if len(fewer) > 0 {
				own = fewer
			}
		}
	}
	switch {
	case len(own) > 0 && len(own[0].Parents) == 0:
		return nil, invalid("%s shares no history with the run", h.name)
	case slices.ContainsFunc(own, func(c objects.Logged) bool { return len(c.Parents) > 1 }):
		return nil, invalid("%s has a merge among its commits, so what is the unit's change is not clear: rebase it", h.name)
	}
	return own, nil
}
