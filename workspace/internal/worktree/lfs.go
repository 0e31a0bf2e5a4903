package worktree

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

// smudge gives the written files that are pointers in LFS their content, and takes them out of written.
func (t *Tree) smudge(ctx context.Context, written map[string]*node) error {
	before := len(written)
	for prefix, tree := range t.rules.lfsRoots {
		if err := t.smudgeIn(ctx, prefix, tree, written); err != nil {
			return err
		}
	}
	if len(written) == before {
		return nil
	}
	t.ageLFSFiles()
	return t.nextTick()
}

// ageLFSFiles waits for the next second if git in the folder cannot run git-lfs. Git
// compares a file that is of the same second as the index with its blob, and
// would call one in LFS modified.
func (t *Tree) ageLFSFiles() {
	if len(t.rules.lfsRoots) > 0 && !t.store.Attributes.LFS.HasDriver() {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 20*time.Millisecond)))
	}
}

// smudgeIn is smudge for one repository's tree, which is at prefix.
func (t *Tree) smudgeIn(ctx context.Context, prefix string, tree odb.ID, written map[string]*node) error {
	blobs := map[string]odb.ID{}
	for p, n := range written {
		if within, ok := strings.CutPrefix(p, prefix); ok && t.repositoryOf(p) == prefix {
			blobs[within] = n.ID
		}
	}
	store := t.store.Attributes.LFS
	files, err := t.store.Attributes.Pointers(ctx, tree, blobs)
	if err == nil {
		err = store.Ensure(ctx, tree, files)
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		p := prefix + file.Path
		full := filepath.Join(t.Dir(), p)
		if err := store.Read(ctx, tree, file, func(copyTo func(io.Writer) error) error { return overwrite(full, copyTo) }); err != nil {
			return err
		}
		if err := setTime(unix.AT_FDCWD, full, time.Now()); err != nil {
			return err
		}
		written[p].stat, err = lstat(unix.AT_FDCWD, full)
		if err != nil {
			return err
		}
		delete(written, p)
	}
	return nil
}

// repositoryOf returns the prefix of the innermost submodule that a path is in, or "".
func (t *Tree) repositoryOf(p string) (prefix string) {
	n := &t.state.root
	end := 0
	for name := range strings.SplitSeq(p, "/") {
		n = n.kid(name)
		end += len(name) + 1
		if n == nil {
			break
		}
		if n.Mode == odb.Submodule {
			prefix = p[:end]
		}
	}
	return prefix
}

func overwrite(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// storeChanges is storeFiles, but stores the files that are in LFS as objects and pointers.
func (t *Tree) storeChanges(ctx context.Context, changes []change, opts SnapshotOptions) ([]odb.Entry, error) {
	a := t.store.Attributes
	isRules := func(c change) bool { return attributes.IsFile(c.Name) }
	newRules := slices.ContainsFunc(changes, isRules)
	convert := t.mayConvert(changes)
	if a.LFS == nil || t.rules.lfsRoots[""] == "" && !newRules {
		return t.storeFiles(ctx, changes, convert, opts)
	}
	// The attributes files go first, since they say how the rest is stored.
	edits, err := t.storeFiles(ctx, slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !isRules(c) }), convert, opts)
	if err != nil {
		return nil, err
	}
	ruling, err := t.store.DB.Edit(ctx, t.state.root.ID, edits)
	if err != nil {
		return nil, err
	}
	changed := map[string]odb.ID{}
	for _, c := range changes {
		changed[c.Name] = c.ID
	}
	if newRules {
		retracked, err := a.Retrack(ctx, t.state.root.ID, ruling, changed)
		if err != nil {
			return nil, err
		}
		edits = append(edits, retracked...)
	}
	inLFS, err := a.InLFS(ctx, ruling, changed)
	if err != nil {
		return nil, err
	}
	var plain []change
	for _, c := range slices.DeleteFunc(changes, isRules) {
		if !isFile(c.Mode) || inLFS[c.Name] == "" {
			plain = append(plain, c)
			continue
		}
		c.ID, err = t.clean(ctx, c.Name)
		if err == nil {
			edits = append(edits, c.Entry)
		} else if !opts.skips(err) {
			return nil, err
		}
	}
	rest, err := t.storeFiles(ctx, plain, convert, opts)
	return append(edits, rest...), err
}

func (t *Tree) clean(ctx context.Context, p string) (id odb.ID, err error) {
	err = t.read(ctx, p, func(_ int64, content io.Reader) (err error) {
		id, err = t.store.Attributes.Clean(ctx, t.state.root.ID, p, content)
		return err
	})
	if errors.Is(err, lfs.ErrObject) {
		return "", fault.Errorf(fault.Code, "%q holds a Git LFS pointer whose object the repository does not have: write the file's real content there", p)
	}
	return id, err
}
