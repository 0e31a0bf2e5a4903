package worktree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
)

// likeGitDir matches the paths that some file system would take for a .git.
var likeGitDir = regexp.MustCompile(`(?i)(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])`)

// SnapshotOptions says what a snapshot takes.
type SnapshotOptions struct {
	Exclude []string
	// Check, if not nil, is given each changed file before any is stored.
	Check func(path string, content io.Reader) error
	// SkipRefused leaves out each path that would otherwise fail the snapshot.
	SkipRefused bool
}

// skips reports whether err is a refusal that is to cost only its own path.
func (o SnapshotOptions) skips(err error) bool {
	origin := fault.OriginOf(err)
	return o.SkipRefused && err != nil && (origin == fault.Code || origin == fault.Policy)
}

// Snapshot stores the folder's files and returns their tree.
func (t *Tree) Snapshot(ctx context.Context, opts SnapshotOptions) (odb.ID, error) {
	changes, err := t.findChanges(ctx, opts)
	if err != nil {
		return "", err
	}
	var refused []string
	for _, c := range changes {
		err := t.admit(ctx, c, opts.Check)
		if err == nil {
			continue
		}
		if !opts.skips(err) {
			return "", err
		}
		refused = append(refused, c.Name)
		if c.submodule == c.Name {
			refused = append(refused, ".gitmodules")
		}
	}
	left := newPathSet(refused)
	edits, err := t.storeChanges(ctx, slices.DeleteFunc(changes, func(c change) bool { return left.covers(c.Name) }), opts)
	if err != nil {
		return "", err
	}
	return t.edit(ctx, edits, opts)
}

// findChanges returns the changes that are not only Setup's.
func (t *Tree) findChanges(ctx context.Context, opts SnapshotOptions) ([]change, error) {
	exclude := slices.Clone(opts.Exclude)
	for {
		s, err := t.scanPast(ctx, newPathSet(exclude, t.state.kept), newPathSet(exclude))
		if err == nil {
			return slices.DeleteFunc(s.changes, t.onlyBySetup), nil
		}
		at, hasPath := errors.AsType[*fs.PathError](err)
		if !hasPath || !opts.skips(err) || !filepath.IsLocal(at.Path) || slices.Contains(exclude, at.Path) {
			return nil, err
		}
		exclude = append(exclude, at.Path)
	}
}

// admit returns why a change cannot be committed, if it cannot.
func (t *Tree) admit(ctx context.Context, c change, check func(path string, content io.Reader) error) error {
	switch {
	case c.refusal != "":
		return fault.Errorf(fault.Code, "%s", c.refusal)
	case c.submodule != "":
		return fault.Errorf(fault.Code, "%s is in the submodule %s, whose files cannot be changed from this repository", c.Name, c.submodule)
	case c.Name == lfs.ConfigFile && t.store.Attributes.LFS != nil:
		return fault.Errorf(fault.Code, "%s says where Git LFS objects are sent, so work cannot change it: leave it as it is", c.Name)
	case c.Mode == 0:
		return nil
	case likeGitDir.MatchString(c.Name) || c.Mode == odb.Symlink && strings.EqualFold(filepath.Base(c.Name), ".gitmodules"):
		return fault.Errorf(fault.Code, "git would refuse to check out %q: rename or remove it", c.Name)
	case check == nil:
		return nil
	}
	return t.read(ctx, c.Name, func(_ int64, content io.Reader) error { return check(c.Name, content) })
}

// storeFiles writes the blobs of changes, and returns the edits that they make to the tree.
// With convert, git writes them.
func (t *Tree) storeFiles(ctx context.Context, changes []change, convert bool, opts SnapshotOptions) (edits []odb.Entry, err error) {
	edits = make([]odb.Entry, len(changes))
	forGit := map[string]*odb.Entry{}
	for i, c := range changes {
		edits[i] = c.Entry
		switch e := &edits[i]; {
		case e.Mode == 0:
		case c.renormalized:
			e.ID, err = t.withoutCR(ctx, e.Name, t.store.DB.Write)
		case convert && e.Mode != odb.Symlink:
			forGit[e.Name] = e
		default:
			err = t.read(ctx, e.Name, func(size int64, content io.Reader) (err error) {
				e.ID, err = t.store.DB.Write("blob", size, content)
				return err
			})
		}
		if err != nil {
			return nil, err
		}
	}
	if len(forGit) == 0 {
		return edits, nil
	}
	start := time.Now()
	if err := t.convertIn(ctx, forGit); err != nil && !opts.skips(err) {
		return nil, err
	}
	// What is left in forGit, git did not take.
	return slices.DeleteFunc(edits, func(e odb.Entry) bool { return forGit[e.Name] != nil }), t.store.DB.Adopt(start)
}

// edit returns the commit's tree with the edits, unless that puts raw content under a filter.
func (t *Tree) edit(ctx context.Context, edits []odb.Entry, opts SnapshotOptions) (odb.ID, error) {
	tree, err := t.store.DB.Edit(ctx, t.state.root.ID, edits)
	if err != nil {
		return "", err
	}
	err = t.store.Attributes.CheckFilters(ctx, t.state.root.ID, tree)
	found, refused := errors.AsType[attributes.FilterError](err)
	switch {
	case refused && opts.SkipRefused:
		return t.store.Attributes.Withhold(ctx, t.state.root.ID, tree, found)
	case refused:
		return "", fault.Wrap(fault.Code, err)
	}
	return tree, err
}

func (t *Tree) read(ctx context.Context, path string, use func(size int64, content io.Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	full := filepath.Join(t.Dir(), path)
	st, err := lstat(unix.AT_FDCWD, full)
	if err != nil {
		return pathError("read", path, err)
	}
	return read(unix.AT_FDCWD, full, st, use)
}
