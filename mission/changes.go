package mission

import (
	"context"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/workspace"
)

// stored is a run's state, with its repository open.
type stored struct {
	*journal.State
	ws *workspace.Workspace
}

// load opens a run's repository, and fetches what this machine lacks of the run.
// The caller must close ws.
func (r *Runs) load(ctx context.Context, run string) (s stored, err error) {
	if _, err := r.meta(ctx, run); err != nil {
		return s, err
	}
	if s.State, err = journal.Load(ctx, r.cfg.Ledger, run, nil); err != nil {
		return s, err
	}
	if s.ws, err = r.cfg.workspace(ctx, s.Meta.Repo, s.Meta.Owner); err != nil {
		return s, err
	}
	if _, missing := s.ws.Tree(ctx, s.tip()); missing == nil {
		return s, nil
	}
	if s.Opened.Portable {
		err = obtain(ctx, s.ws, s.Meta)
	}
	if _, missing := s.ws.Tree(ctx, s.tip()); err == nil && missing != nil {
		_, err = s.ws.Fetch(ctx, s.Delivered.Branch)
	}
	if err != nil {
		_ = s.ws.Close() // the fetch's error is the one to report
	}
	return s, err
}

func (s stored) tip() string { return s.after(len(s.Line.Line)) }

// after returns the commit after n units have landed.
func (s stored) after(n int) string {
	if n == 0 {
		return s.Meta.Base
	}
	return s.Line.Line[n-1].Commit
}

// Diff returns what a run delivered, as a unified diff from its base. Given a
// unit, it returns that unit's commit, which is empty if it has not landed.
func (r *Runs) Diff(ctx context.Context, run, unit string) (string, error) {
	task := ""
	if unit != "" {
		t, err := r.fold(ctx, run, func(typ string) bool { return typ == journal.TypeStored })
		if err != nil {
			return "", err
		}
		u, err := t.find(unit)
		if err != nil {
			return "", err
		}
		task = u.Mission + "/" + u.ID
	}
	s, err := r.load(ctx, run)
	if err != nil {
		return "", err
	}
	defer s.ws.Close()
	if task == "" {
		return s.ws.Diff(ctx, s.Meta.Base, s.after(s.Delivered.Units))
	}
	for i, e := range s.Line.Line {
		if e.Unit == task {
			return s.ws.Diff(ctx, s.after(i), e.Commit)
		}
	}
	return "", nil
}

// Diffs returns the diff of each unit that has landed, by its task id.
func (r *Runs) Diffs(ctx context.Context, run string) (map[string]string, error) {
	s, err := r.load(ctx, run)
	if err != nil {
		return nil, err
	}
	defer s.ws.Close()
	diffs := make(map[string]string, len(s.Line.Line))
	for i, e := range s.Line.Line {
		if diffs[e.Unit], err = s.ws.Diff(ctx, s.after(i), e.Commit); err != nil {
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
	if err != nil || now.Commit == meta.Base {
		return 0, err
	}
	return ws.Count(ctx, meta.Base, now.Commit)
}
