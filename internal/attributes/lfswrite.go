package attributes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

// Clean stores a file's content as an LFS object, and returns the blob of its
// pointer. Content that is a pointer already is kept, if its object can be had;
// if not, the error is [lfs.ErrObject].
func (r Reader) Clean(ctx context.Context, tree odb.ID, name string, content io.Reader) (odb.ID, error) {
	start, err := io.ReadAll(io.LimitReader(content, lfs.MaxPointerSize+1))
	if err != nil {
		return "", err
	}
	p, isPointer := lfs.Parse(start)
	if isPointer {
		err = r.LFS.Ensure(ctx, tree, []lfs.File{{Path: name, Pointer: p}})
	} else {
		p, err = r.LFS.Write(ctx, io.MultiReader(bytes.NewReader(start), content))
	}
	if err != nil {
		return "", err
	}
	return r.writePointer(p)
}

func (r Reader) writePointer(p lfs.Pointer) (odb.ID, error) {
	return r.DB.Write("blob", int64(len(p.Text())), strings.NewReader(p.Text()))
}

// Retrack returns the edits for the files that the attributes of to put in LFS or
// take out of it, against those of from. They keep their content, and are stored
// the other way. The paths in except are left to the caller.
func (r Reader) Retrack(ctx context.Context, from, to odb.ID, except map[string]odb.ID) (edits []odb.Entry, err error) {
	all, err := r.allFiles(ctx, to)
	if err != nil {
		return nil, err
	}
	before, beforeErr := r.InLFS(ctx, from, all)
	now, nowErr := r.InLFS(ctx, to, all)
	if err := cmp.Or(beforeErr, nowErr); err != nil {
		return nil, err
	}
	for name := range all {
		if _, left := except[name]; left || before[name] == now[name] {
			continue
		}
		e, _, err := r.DB.Lookup(ctx, to, name)
		if err != nil {
			return nil, err
		}
		e.Name = name
		e.ID, err = r.restore(ctx, from, e, now[name] != "")
		if err != nil {
			return nil, err
		}
		edits = append(edits, e)
	}
	return edits, nil
}

// restore returns the blob for the content of a file of tree, in LFS or out of it.
func (r Reader) restore(ctx context.Context, tree odb.ID, e odb.Entry, inLFS bool) (id odb.ID, err error) {
	start, err := r.DB.Blob(ctx, e.ID, lfs.MaxPointerSize+1)
	p, isPointer := lfs.Parse(start)
	if err != nil || isPointer == inLFS {
		return e.ID, err
	}
	if inLFS {
		err = r.DB.Read(ctx, e.ID, func(_ string, _ int64, content io.Reader) (err error) {
			p, err = r.LFS.Write(ctx, content)
			return err
		})
		if err != nil {
			return "", err
		}
		return r.writePointer(p)
	}
	err = r.LFS.Read(ctx, tree, lfs.File{Path: e.Name, Pointer: p}, func(copyTo func(io.Writer) error) error {
		content, into := io.Pipe()
		var g errgroup.Group
		g.Go(func() error {
			defer into.Close()
			return copyTo(into)
		})
		id, err = r.DB.Write("blob", p.Size, content)
		return errors.Join(err, content.Close(), g.Wait())
	})
	return id, err
}

// KeepOurs returns merged with each conflict in LFS as ours has it. That is what
// git does with a binary file, and markers would leave no pointer.
func (r Reader) KeepOurs(ctx context.Context, ours, merged odb.ID, conflicts []string) (odb.ID, error) {
	if r.LFS == nil || len(conflicts) == 0 {
		return merged, nil
	}
	entries := map[string]odb.Entry{}
	blobs := map[string]odb.ID{}
	for _, p := range conflicts {
		e, _, err := r.DB.Lookup(ctx, ours, p)
		if err != nil {
			return "", err
		}
		if isFile(e) {
			entries[p] = odb.Entry{Name: p, Mode: e.Mode, ID: e.ID}
			blobs[p] = e.ID
		}
	}
	inLFS, err := r.InLFS(ctx, ours, blobs)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(entries, func(p string, _ odb.Entry) bool { return inLFS[p] == "" })
	return r.DB.Edit(ctx, merged, slices.Collect(maps.Values(entries)))
}
