package objects

import (
	"context"
	"io/fs"
	"math"
	"path"

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// Tree returns a commit's tree.
func (s *Store) Tree(ctx context.Context, commit ids.Commit) (ids.Tree, error) {
	trees, err := s.trees(ctx, commit)
	if err != nil {
		return "", err
	}
	return ids.Tree(trees[0].String()), nil
}

// Files lists a commit's files, symlinks and submodules, in git's order.
func (s *Store) Files(ctx context.Context, commit ids.Commit) (paths []string, err error) {
	trees, err := s.trees(ctx, commit)
	if err != nil {
		return nil, err
	}
	err = s.DB.Diff(ctx, "", trees[0], func(c odb.Change) { paths = append(paths, c.Path) })
	return paths, err
}

// ReadFile returns a file's content, or a symlink's target. For a path that is
// neither, the error is [fs.ErrNotExist].
func (s *Store) ReadFile(ctx context.Context, commit ids.Commit, name string) ([]byte, error) {
	trees, err := s.trees(ctx, commit)
	if err != nil {
		return nil, err
	}
	e, _, err := s.DB.Lookup(ctx, trees[0], path.Clean(name))
	if err != nil {
		return nil, err
	}
	if e.Mode == 0 || e.Mode == odb.Dir || e.Mode == odb.Submodule {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	stored, err := s.DB.Blob(ctx, e.ID, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	return s.Attributes.Content(ctx, trees[0], path.Clean(name), e.ID, stored)
}
