package lfs

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/muster/muster/internal/odb"
)

// Store is a workspace's own objects. It is safe for concurrent use.
type Store struct {
	Folder Folder
	// Fetch copies the objects of files, which are in tree, from the repository to Folder.
	Fetch func(ctx context.Context, tree odb.ID, files []File) error
	// HasDriver reports whether git in a checkout can run git-lfs.
	HasDriver func() bool

	written atomic.Int64
}

// Ensure fetches those objects of files that the store lacks.
func (s *Store) Ensure(ctx context.Context, tree odb.ID, files []File) error {
	lacking := s.Folder.Lacking(files)
	if len(lacking) == 0 {
		return nil
	}
	return s.Fetch(ctx, tree, lacking)
}

// Write durably stores content as an object.
func (s *Store) Write(ctx context.Context, content io.Reader) (Pointer, error) {
	p, err := s.Folder.Write(ctx, content)
	s.written.Add(p.Size)
	return p, err
}

// Written returns how many bytes Write has been given.
func (s *Store) Written() int64 { return s.written.Load() }

// Read gives use a function that writes a file's content. If the object proves
// missing or corrupt, it is fetched, and use is called again to start over.
func (s *Store) Read(ctx context.Context, tree odb.ID, file File, use func(copyTo func(io.Writer) error) error) error {
	copyTo := func(w io.Writer) error { return s.Folder.Read(ctx, w, file) }
	path := s.Folder.path(file.Pointer)
	before, _ := os.Stat(path) // a missing one has nothing to remove
	if err := use(copyTo); !errors.Is(err, ErrObject) {
		return err
	}
	// Another may have put a sound copy there since, and that may be the only one.
	if now, _ := os.Stat(path); os.SameFile(before, now) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if err := s.Fetch(ctx, tree, []File{file}); err != nil {
		return err
	}
	return use(copyTo)
}
