package workspace

import (
	"context"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

// Tree returns a commit's tree.
func (w *Workspace) Tree(ctx context.Context, commit string) (string, error) {
	tree, err := w.db.ParseTree(ctx, commit)
	return tree.String(), err
}

// Files lists a commit's files, symlinks and submodules, in git's order.
func (w *Workspace) Files(ctx context.Context, commit string) ([]string, error) {
	return objects.Of(w).Files(ctx, ids.Commit(commit))
}

// ReadFile returns a file's content, or a symlink's target. For a path that is
// neither, the error is [io/fs.ErrNotExist].
func (w *Workspace) ReadFile(ctx context.Context, commit, name string) ([]byte, error) {
	return objects.Of(w).ReadFile(ctx, ids.Commit(commit), name)
}

// Count returns how many commits to has that from has not.
func (w *Workspace) Count(ctx context.Context, from, to string) (int, error) {
	if err := w.checkCommits(ctx, from, to); err != nil || from == to {
		return 0, err
	}
	out, err := w.store.git.Output(ctx, "rev-list", "--count", from+".."+to)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

// checkCommits returns an error unless each is the id of a commit in the store.
func (w *Workspace) checkCommits(ctx context.Context, commits ...string) error {
	for _, commit := range commits {
		id, err := w.db.Parse(commit)
		if err != nil {
			return err
		}
		if err := w.db.IsCommit(ctx, id); err != nil {
			return err
		}
	}
	return nil
}
