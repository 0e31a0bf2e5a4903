package attributes

import (
	"bytes"
	"context"
	"io"
	"slices"

	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

// maxShown is the largest file in LFS that is read into memory.
const maxShown = 16 << 20

// Content returns what a checkout has for a file of tree whose blob holds stored.
// A file in LFS that is too large to hold in memory stays its pointer.
func (r Reader) Content(ctx context.Context, tree odb.ID, name string, blob odb.ID, stored []byte) ([]byte, error) {
	if _, ok := lfs.Parse(stored); !ok || r.LFS == nil {
		return stored, nil
	}
	found, err := r.Pointers(ctx, tree, map[string]odb.ID{name: blob})
	if err != nil || len(found) == 0 || found[0].Size > maxShown {
		return stored, err
	}
	return r.readObject(ctx, tree, found[0])
}

func (r Reader) readObject(ctx context.Context, tree odb.ID, file lfs.File) ([]byte, error) {
	var content bytes.Buffer
	err := r.LFS.Read(ctx, tree, file, func(copyTo func(io.Writer) error) error {
		content.Reset()
		return copyTo(&content)
	})
	return content.Bytes(), err
}

// Shown returns tree for a reader who compares it with other: a text file in LFS
// that differs has its content in place of its pointer. Or else work could hide a
// change from its reviewer by putting the file in LFS.
func (r Reader) Shown(ctx context.Context, tree, other odb.ID) (odb.ID, error) {
	if r.LFS == nil {
		return tree, nil
	}
	modes := map[string]odb.Mode{}
	blobs := map[string]odb.ID{}
	err := r.DB.Diff(ctx, other, tree, func(c odb.Change) {
		if isFile(c.New) {
			modes[c.Path] = c.New.Mode
			blobs[c.Path] = c.New.ID
		}
	})
	if err != nil {
		return "", err
	}
	found, err := r.Pointers(ctx, tree, blobs)
	if err != nil {
		return "", err
	}
	found = slices.DeleteFunc(found, func(f lfs.File) bool { return f.Size > maxShown })
	if err := r.LFS.Ensure(ctx, tree, found); err != nil {
		return "", err
	}
	var edits []odb.Entry
	for _, file := range found {
		content, err := r.readObject(ctx, tree, file)
		if err != nil {
			return "", err
		}
		if bytes.IndexByte(content[:min(len(content), 8000)], 0) >= 0 { // git's test for a binary file
			continue
		}
		id, err := r.DB.Write("blob", int64(len(content)), bytes.NewReader(content))
		if err != nil {
			return "", err
		}
		edits = append(edits, odb.Entry{Name: file.Path, Mode: modes[file.Path], ID: id})
	}
	return r.DB.Edit(ctx, tree, edits)
}
