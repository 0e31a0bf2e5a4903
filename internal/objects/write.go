package objects

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// File is what to put at a path. Mode and ID are as in a [Change]: with no mode
// the path is removed, and with no id it gets Content.
type File struct {
	Path, Mode, ID string
	Content        []byte
}

// Write returns the tree of onto with the given files in place of its own.
func (s *Store) Write(ctx context.Context, onto ids.Commit, files []File) (ids.Tree, error) {
	trees, err := s.trees(ctx, onto)
	if err != nil {
		return "", err
	}
	edits := make([]odb.Entry, len(files))
	for i, file := range files {
		edits[i], err = s.entry(file)
		if err != nil {
			return "", fmt.Errorf("writing %s: %w", file.Path, err)
		}
	}
	tree, err := s.DB.Edit(ctx, trees[0], edits)
	return ids.Tree(tree.String()), err
}

func (s *Store) entry(file File) (odb.Entry, error) {
	e := odb.Entry{Name: file.Path}
	if file.Mode == "" {
		return e, nil
	}
	mode, err := strconv.ParseUint(file.Mode, 8, 32)
	if err != nil {
		return e, err
	}
	e.Mode = odb.Mode(mode)
	if file.ID != "" {
		e.ID, err = s.DB.Parse(file.ID)
	} else {
		e.ID, err = s.DB.Write("blob", int64(len(file.Content)), bytes.NewReader(file.Content))
	}
	return e, err
}
