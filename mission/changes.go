package mission

import (
	"context"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/repo"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// openRepo opens a run's repository, and fetches what this machine lacks of its
// line. The caller closes the workspace.
func (r *Runs) openRepo(ctx context.Context, s *journal.State) (*workspace.Workspace, error) {
	ws, err := r.cfg.workspace(ctx, s.Created.Repo, s.Created.Owner)
	if err != nil {
		return nil, err
	}
	hasTip := func() bool { return repo.Of(ws).Has(ctx, s.Line.Tip()) }
	if s.Opened.Portable && (s.Ended.Status != Delivered || !hasTip()) {
		err = obtain(ctx, ws, s.Created)
	}
	if err == nil && !hasTip() {
		_, err = ws.Fetch(ctx, s.Delivered.Branch)
	}
	if err != nil {
		_ = ws.Close() // the fetch's error is the one to report
		return nil, err
	}
	return ws, nil
}

// Diff returns a run's work as a unified diff from its base: what was delivered,
// and what has landed since if it stopped before its next check. Given a unit,
// it returns that unit's commit; or if it has none, as when it failed or waits to
// land, the change of its latest attempt.
func (r *Runs) Diff(ctx context.Context, run, unit string) (string, error) {
	s, err := r.fold(ctx, run, nil)
	if err != nil {
		return "", err
	}
	from := s.Line.Base
	to := s.Line.Tip()
	if unit != "" {
		u, err := findUnit(s, unit)
		if err != nil {
			return "", err
		}
		from = u.Latest.From
		to = u.Latest.Snapshot
		for i, e := range s.Line.Entries {
			if e.Unit == u.ID {
				from = s.Line.At(i)
				to = e.Commit
			}
		}
	}
	return r.diff(ctx, s, from, to)
}

// DiffOfTry returns the change of one of a unit's [UnitReport.Tries], counting from 1.
func (r *Runs) DiffOfTry(ctx context.Context, run, unit string, n int) (string, error) {
	s, u, err := r.foldToUnit(ctx, run, unit)
	if err != nil {
		return "", err
	}
	if n < 1 || n > len(u.Tries) {
		return "", invalid("%s has no try %d: agents have finished %d for it in this run", unit, n, len(u.Tries))
	}
	change := u.Tries[n-1].Change
	return r.diff(ctx, s, change.From, change.Snapshot)
}

// foldToUnit returns a run's state, and that of one of its units.
func (r *Runs) foldToUnit(ctx context.Context, run, unit string) (*journal.State, *journal.Unit, error) {
	s, err := r.fold(ctx, run, nil)
	if err != nil {
		return nil, nil, err
	}
	u, err := findUnit(s, unit)
	return s, u, err
}

func (r *Runs) diff(ctx context.Context, s *journal.State, from, to ids.Commit) (string, error) {
	if from == to {
		return "", nil
	}
	ws, err := r.openRepo(ctx, s)
	if err != nil {
		return "", err
	}
	defer ws.Close()
	return repo.Of(ws).Diff(ctx, from, to)
}

// Diffs returns the diff of each unit that has a commit on the line, by its task id.
func (r *Runs) Diffs(ctx context.Context, run string) (map[string]string, error) {
	s, err := r.fold(ctx, run, nil)
	if err != nil {
		return nil, err
	}
	ws, err := r.openRepo(ctx, s)
	if err != nil {
		return nil, err
	}
	defer ws.Close()
	diffs := make(map[string]string, len(s.Line.Entries))
	for i, e := range s.Line.Entries {
		if e.Empty() {
			continue
		}
		diffs[string(e.Unit)], err = repo.Of(ws).Diff(ctx, s.Line.At(i), e.Commit)
		if err != nil {
			return nil, err
		}
	}
	return diffs, nil
}

// BaseMoved fetches the ref that a run started from, and returns how many
// commits it has gained since.
func (r *Runs) BaseMoved(ctx context.Context, run string) (int, error) {
	meta, err := r.meta(ctx, run)
	if err != nil {
		return 0, err
	}
	ws, err := r.cfg.workspace(ctx, meta.Repo, meta.Owner)
	if err != nil {
		return 0, err
	}
	defer ws.Close()
	now, err := ws.Fetch(ctx, meta.BaseRef)
	if err != nil {
		return 0, err
	}
	return ws.Count(ctx, string(meta.Base), now.Commit)
}
