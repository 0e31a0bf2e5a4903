package worktree

import (
	"context"
	"os"
	"path/filepath"
)

// SetupDone keeps the ignored paths that exist now, but for those in exclude,
// and remembers the other changes so that Snapshot leaves them out.
func (t *Tree) SetupDone(ctx context.Context, exclude []string) error {
	t.relist()
	s, err := t.scan(ctx, newPathSet(exclude))
	if err != nil {
		return err
	}
	t.bySetup = map[string]change{}
	for _, c := range s.changes {
		t.bySetup[c.Name] = c
	}
	t.state.kept = s.ignored
	// Where `git submodule update` put the repositories of the submodules it filled.
	if _, err := os.Lstat(filepath.Join(t.Dir(), ".git", "modules")); err == nil {
		t.state.kept = append(t.state.kept, ".git/modules")
	}
	t.state.Ready = len(s.changes) == 0 && !s.emptyDirs
	return t.save()
}

// onlyBySetup reports whether a change is Setup's, and not the work's.
func (t *Tree) onlyBySetup(c change) bool { return t.bySetup[c.Name] == c }
