package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
)

// Some changes are told to git and leave the files as they were: a mode, an
// ignored file to add, a file to stop tracking, a submodule's commit. This file
// finds them in the user's .git. That is only a list of wishes: every byte of a
// snapshot still comes from the folder, and passes the same checks.

// maxRenormalized bounds the files whose line ends are converted in memory.
const maxRenormalized = 64 << 20

// staged is a path at which the user's index differs from the commit. A side that lacks it has no mode.
type staged struct {
	path     string
	old, now odb.Entry
	fromDisk bool
}

// stager adds such changes to those that a scan found on disk.
type stager struct {
	*scanner
	root    *os.Root
	exclude pathSet
	at      map[string]int // where a path is in changes
}

func (s *scanner) addStaged(ctx context.Context, exclude pathSet) error {
	root, err := os.OpenRoot(s.t.Dir())
	if err != nil {
		return err
	}
	defer root.Close()
	g := stager{scanner: s, root: root, exclude: exclude, at: map[string]int{}}
	for i, c := range s.changes {
		g.at[c.Name] = i
	}
	g.refuseMovedSubmodules()
	var untracked []string
	for _, e := range g.readIndex(ctx) {
		c, changed := g.changeAt(e.path)
		switch {
		case changed && c.Mode == 0 && e.now.Mode != odb.Submodule, exclude.covers(e.path):
		case e.old.Mode == odb.Submodule || e.now.Mode == odb.Submodule:
			g.refuseSubmodule(e)
		case e.now.Mode == 0:
			untracked = append(untracked, e.path)
		default:
			if err := g.stageFile(ctx, e); err != nil {
				return pathError("read", e.path, err)
			}
		}
	}
	return g.untrack(ctx, untracked)
}

func (g stager) changeAt(p string) (c change, ok bool) {
	if i, ok := g.at[p]; ok {
		return g.changes[i], true
	}
	return change{}, false
}

func (g stager) set(c change) {
	if i, ok := g.at[c.Name]; ok {
		g.changes[i] = c
		return
	}
	g.at[c.Name] = len(g.changes)
	g.changes = append(g.changes, c)
}

// readIndex returns how the user's index differs from the commit. One that is
// damaged, is of another repository, or was reset to another of the store's
// commits says nothing about this one.
func (g stager) readIndex(ctx context.Context) []staged {
	db := g.t.store.DB
	own := userGit{g.root, ".git"}
	if !strings.HasPrefix(own.read(alternatesFile), db.Dir()+"\n") {
		return nil
	}
	head, err := db.Parse(own.head())
	if err == nil && head != g.t.state.Commit && db.IsCommit(ctx, head) == nil {
		return nil
	}
	entries, err := git.ParseIndex(own.read("index"), len(g.t.state.Commit))
	if errors.Is(err, git.ErrPartialIndex) {
		g.refuse(".git/index", "", "git's index is split or sparse, so what was staged cannot be read: "+
			"undo that with `git update-index --no-split-index` or `git sparse-checkout disable`")
	}
	if err != nil {
		return nil
	}
	return compareIndex(&g.t.state.root, entries)
}

// compareIndex walks a tree and an index, which have one order.
func compareIndex(root *node, entries []git.IndexEntry) (differ []staged) {
	// A path in conflict has an entry for each side.
	entries = slices.CompactFunc(entries, func(a, b git.IndexEntry) bool { return a.Path == b.Path })
	take := func(old odb.Entry) {
		e := entries[0]
		entries = entries[1:]
		now := odb.Entry{Name: old.Name, Mode: odb.ModeOf(e.Mode), ID: odb.ID(e.ID)}
		if now != old {
			differ = append(differ, staged{e.Path, old, now, e.FromDisk})
		}
	}
	root.each("", func(prefix string, n *node) bool {
		if n.Mode == odb.Dir {
			return true
		}
		p := prefix + n.Name
		for len(entries) > 0 && entries[0].Path < p {
			take(odb.Entry{})
		}
		if len(entries) > 0 && entries[0].Path == p {
			take(n.Entry)
		} else {
			differ = append(differ, staged{path: p, old: n.Entry})
		}
		return false
	})
	for len(entries) > 0 {
		take(odb.Entry{})
	}
	return differ
}

// stageFile takes a file that the index has, ignored or not, with the mode and the line ends that it was given there.
func (g stager) stageFile(ctx context.Context, e staged) error {
	c, changed := g.changeAt(e.path)
	if !changed {
		st, err := g.regularPath(e.path)
		if err != nil || st.kind() == 0 || st.kind() == odb.Dir {
			return err
		}
		if err := checkSize(st, e.old); err != nil {
			return err
		}
		c, err = inspect(g.t.store.DB, unix.AT_FDCWD, filepath.Join(g.t.Dir(), e.path), st)
		if err != nil {
			return err
		}
		c.Name = e.path
	}
	onDisk := c
	if isFile(c.Mode) && isFile(e.now.Mode) && (e.now.Mode == odb.Exec) != (e.old.Mode == odb.Exec) {
		c.Mode = e.now.Mode
	}
	if c.hasCR && isFile(c.Mode) && e.old.Mode != 0 && e.now.ID != e.old.ID {
		id, err := g.t.withoutCR(ctx, e.path, g.t.store.DB.Hash)
		if err != nil {
			return err
		}
		c.renormalized = id == e.now.ID
	}
	if e.old.Mode == 0 || c != onDisk {
		g.set(c)
	}
	return nil
}

func isFile(m odb.Mode) bool { return m == odb.File || m == odb.Exec }

// regularPath returns the status of what is at a path from the index, or none
// unless the way to it leads through plain folders of this tree.
func (g stager) regularPath(p string) (st status, err error) {
	if !filepath.IsLocal(p) || path.Clean(p) != p || likeGitDir.MatchString(p) {
		return status{}, nil
	}
	full := g.t.Dir()
	st = status{mode: uint32(odb.Dir)}
	for name := range strings.SplitSeq(p, "/") {
		if err != nil || st.kind() != odb.Dir {
			return status{}, err
		}
		full = filepath.Join(full, name)
		st, err = lstat(unix.AT_FDCWD, full)
	}
	return st, err
}

// withoutCR gives store a file as `git add --renormalize` would have it. A large file gets no id.
func (t *Tree) withoutCR(ctx context.Context, p string, store func(kind string, size int64, r io.Reader) (odb.ID, error)) (id odb.ID, err error) {
	err = t.read(ctx, p, func(size int64, content io.Reader) error {
		if size > maxRenormalized {
			return nil
		}
		data, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		id, err = store("blob", int64(len(data)), bytes.NewReader(data))
		return err
	})
	return id, err
}

// untrack removes the files that were taken out of the index and are ignored.
// Of any other, `git commit` and `git add -A` would make opposite things.
func (g stager) untrack(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	ignored, err := g.t.checkIgnore(ctx, paths)
	for _, p := range paths {
		if ignored[p] {
			g.set(change{Entry: odb.Entry{Name: p}})
		} else {
			g.refuse(p, "", fmt.Sprintf("%q was taken out of git's index, but is still there and is not ignored: delete it, ignore it, or add it again", p))
		}
	}
	return err
}

func (g stager) refuse(p, submodule, why string) {
	g.set(change{Entry: odb.Entry{Name: p}, submodule: submodule, refusal: why})
}
