package attributes

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

// A file is in LFS if its tree's own attributes say so, since those are all that a
// clone has. Its blob should then be a pointer, and one that is not stands for itself.

// MentionsLFS reports whether the text of an attributes file could put a file in LFS.
func MentionsLFS(text []byte) bool { return bytes.Contains(text, []byte("filter="+lfs.Filter)) }

// InLFS returns those of the files that the attributes of tree put in LFS.
func (r Reader) InLFS(ctx context.Context, tree odb.ID, of map[string]odb.ID) (map[string]odb.ID, error) {
	r.User = UserFiles{}
	filters, err := r.filters(ctx, tree, of)
	found := map[string]odb.ID{}
	for p, filter := range filters {
		if filter == lfs.Filter {
			found[p] = of[p]
		}
	}
	return found, err
}

// Pointers returns those of a tree's files that are pointers in LFS, by path.
func (r Reader) Pointers(ctx context.Context, tree odb.ID, of map[string]odb.ID) (found []lfs.File, err error) {
	inLFS, err := r.InLFS(ctx, tree, of)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(inLFS)) {
		content, err := r.DB.Blob(ctx, inLFS[name], lfs.MaxPointerSize+1)
		if err != nil {
			return nil, err
		}
		if p, ok := lfs.Parse(content); ok {
			found = append(found, lfs.File{Path: name, Pointer: p})
		}
	}
	return found, nil
}

// AllPointers returns the pointers in LFS of a tree.
func (r Reader) AllPointers(ctx context.Context, tree odb.ID) ([]lfs.File, error) {
	// This leaves a repository without LFS with one short process, and no tree to parse.
	_, err := r.Git.Output(ctx, "grep", "-q", "-F", "filter="+lfs.Filter, tree.String(), "--", "*"+fileName)
	if git.Exited(err, 1) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return r.NewPointers(ctx, "", tree)
}

// NewPointers returns the pointers in LFS of the tree to that from may lack. The empty ID is an empty tree.
func (r Reader) NewPointers(ctx context.Context, from, to odb.ID) ([]lfs.File, error) {
	_, affected, err := r.touched(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return r.Pointers(ctx, to, affected)
}

// EnsureObjects fetches the objects of NewPointers that the store lacks, from the server that from names.
func (r Reader) EnsureObjects(ctx context.Context, from, to odb.ID) error {
	if r.LFS == nil {
		return nil
	}
	files, err := r.NewPointers(ctx, from, to)
	if err != nil {
		return err
	}
	return r.LFS.Ensure(ctx, from, files)
}

// dropCleaned takes out of suspects, which maps paths to filters, the files that are as LFS would store them.
func (r Reader) dropCleaned(ctx context.Context, suspects map[string]string, blobs map[string]odb.ID) error {
	for p, filter := range suspects {
		if filter != lfs.Filter || r.LFS == nil {
			continue
		}
		content, err := r.DB.Blob(ctx, blobs[p], lfs.MaxPointerSize+1)
		if err != nil {
			return err
		}
		if _, ok := lfs.Parse(content); ok || len(content) == 0 {
			delete(suspects, p)
		}
	}
	return nil
}

// IsFile reports whether a slash path is that of an attributes file.
func IsFile(name string) bool { return path.Base(name) == fileName }
