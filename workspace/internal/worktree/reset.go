package worktree

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// Reset makes the folder hold exactly commit, a new .git, and the paths that
// the Setup named by stamp made, if they are all still there.
func (t *Tree) Reset(ctx context.Context, commit odb.ID, stamp string) error {
	tree, err := t.store.DB.TreeOf(ctx, commit)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(t.Dir()), 0o700); err != nil {
		return err
	}
	if t.state.Stamp != stamp {
		if err := t.ForgetSetup(); err != nil {
			return err
		}
	}
	s := &t.state
	changed := t.watch.changed()
	keepGitDir := !changed.has(".git") && stamp == "" && t.mayWatch() && t.store.sameGitDir(t.gitDir)
	if keepGitDir && len(changed) == 0 && s.Commit == commit {
		return nil
	}
	if t.watch != nil {
		t.watch.lost = true // until this has ended well
	}
	s.Commit = commit
	s.Stamp = stamp
	s.root.Entry = odb.Entry{Name: t.store.Name, Mode: odb.Dir, ID: tree}
	t.bySetup = nil
	t.exact = false
	r, err := t.restore(ctx, changed, keepGitDir)
	if err != nil {
		return err
	}
	if r.stale.Load() || !t.keptIntact() {
		if err := t.ForgetSetup(); err != nil {
			return err
		}
		return t.Reset(ctx, commit, stamp)
	}
	s.since, err = t.now()
	if err != nil {
		return err
	}
	var group errgroup.Group
	if r.changed == nil || !t.mayWatch() { // else the older state costs the next process only these few files
		group.Go(t.save)
	}
	writeGit := t.writeGitDirs
	if keepGitDir && !r.submodules.Load() {
		writeGit = t.moveGitDir
	}
	if err := errors.Join(writeGit(), group.Wait()); err != nil {
		return err
	}
	t.rewatch(r)
	return nil
}

// restore makes the files match the tree, as git would write them. Of the folders
// that stay the same, it enters only the changed ones.
func (t *Tree) restore(ctx context.Context, changed folders, keepGitDir bool) (r *restorer, err error) {
	known := len(t.state.root.kids) > 0
	r = &restorer{db: t.store.DB, keep: newPathSet(t.state.kept), since: t.state.since, changed: changed, written: map[string]*node{}}
	if keepGitDir {
		r.keep[".git"] = true
	}
	var origin odb.ID
	if t.state.Life == "" {
		t.state.Life = rand.Text()
		origin, r.originTime = t.origin(ctx)
	}
	if err := r.sweep(ctx, func() error { return r.enter(unix.AT_FDCWD, t.Dir(), "", &t.state.root, origin) }); err != nil {
		return nil, err
	}
	t.swept += r.swept.Load()
	t.rules, err = t.readRules(ctx)
	if err != nil {
		return nil, err
	}
	if t.state.attributes != t.rules.converting {
		t.state.attributes = t.rules.converting
		if known {
			t.state.root = node{Entry: t.state.root.Entry}
			again, err := t.restore(ctx, nil, keepGitDir)
			if err == nil && r.stale.Load() {
				again.stale.Store(true)
			}
			return again, err
		}
	}
	return r, t.convertOut(ctx, r.written)
}

// relist has the next sweep list every folder, as it does those that changed.
func (t *Tree) relist() {
	t.state.root.each("", func(_ string, n *node) bool {
		if n.isDir() {
			n.stat.ctime = 0
		}
		return true
	})
}

// keptIntact reports whether every kept path exists and is still untracked.
func (t *Tree) keptIntact() bool {
	for _, p := range t.state.kept {
		n := &t.state.root
		for name := range strings.SplitSeq(p, "/") {
			n = n.kid(name)
			if n == nil || !n.isDir() {
				break
			}
		}
		if _, err := os.Lstat(filepath.Join(t.Dir(), p)); err != nil || n != nil {
			return false
		}
	}
	return true
}

type restorer struct {
	walker
	db    *odb.DB
	keep  pathSet
	since int64
	// changed has the folders that may differ from their nodes.
	changed folders
	// stale says that a submodule that holds kept paths has moved.
	stale      atomic.Bool
	submodules atomic.Bool // one was entered

	originTime time.Time

	mu      sync.Mutex
	written map[string]*node // files, by path
	entered []string         // folders
}

// enter makes n a folder, and has it filled. The prefix is its path and a slash, or empty for the root.
// In a new tree, origin is what the origin has at that path.
func (r *restorer) enter(parent int, name, prefix string, n *node, origin odb.ID) error {
	fd, st, err := makeDir(parent, name, n.stat.mode)
	if err != nil {
		return pathError("make the folder", "./"+prefix, err)
	}
	r.mu.Lock()
	r.entered = append(r.entered, path.Clean(prefix))
	r.mu.Unlock()
	if n.Mode == odb.Submodule {
		r.submodules.Store(true)
	}
	// A folder's ctime changes with its list of names, but not with what is in
	// an untracked folder that stays: a .git, or the parent of a kept path.
	listed := st.matches(n.stat, r.since) && prefix != "" && n.Mode == odb.Dir && !r.keep.holds(prefix)
	return r.fork(fd, func() error { return r.fill(fd, prefix, n, listed, origin) })
}

// makeDir opens a folder, which it makes in place of anything else. One that is there gets mode, unless that is zero.
func makeDir(parent int, name string, mode uint32) (fd int, st status, err error) {
	st, err = lstat(parent, name)
	switch {
	case err != nil:
	case st.kind() != odb.Dir:
		err = prune(parent, name, "", nil)
		if err == nil {
			err = unix.Mkdirat(parent, name, 0o777)
		}
		st = status{mode: 0o700}
	case mode != 0 && st.mode != mode:
		err = unix.Fchmodat(parent, name, mode&0o7777, 0)
	}
	if err != nil {
		return -1, st, err
	}
	fd, err = openDir(parent, name, st)
	return fd, st, err
}

func (r *restorer) fill(dir int, prefix string, n *node, listed bool, origin odb.ID) error {
	moved, err := r.retarget(prefix, n)
	if err != nil {
		return err
	}
	if moved || !listed {
		names, err := list(dir)
		if err != nil {
			return pathError("list", "./"+prefix, err)
		}
		for _, name := range names {
			if n.kid(name) == nil {
				if err := prune(dir, name, prefix+name, r.keep); err != nil {
					return pathError("remove", prefix+name, err)
				}
			}
		}
	}
	originals, err := r.originals(n, origin)
	if err != nil {
		return err
	}
	r.swept.Add(int64(len(n.kids)))
	for i := range n.kids {
		var was odb.Entry
		if originals != nil && originals[i].Mode != odb.Submodule {
			was = originals[i]
		}
		switch k := &n.kids[i]; {
		case !k.isDir():
			if failure := r.file(dir, prefix, k, was == k.Entry); failure != nil {
				err = pathError("check out", prefix+k.Name, failure)
			}
		case !isQuiet(r.changed, prefix+k.Name, k):
			err = r.enter(dir, k.Name, prefix+k.Name+"/", k, was.ID)
		}
		if err != nil {
			return err
		}
	}
	if n.ID == origin {
		if err := setTime(dir, ".", r.originTime); err != nil {
			return pathError("set the time of", "./"+prefix, err)
		}
	}
	n.stat, err = lstat(dir, ".")
	return err
}

// retarget makes n.kids list the tree that n names, keeping what is known of entries that stay.
func (r *restorer) retarget(prefix string, n *node) (moved bool, err error) {
	tree := n.ID
	if n.Mode == odb.Submodule {
		tree, err = r.db.TreeOf(r.ctx, n.ID)
		if errors.Is(err, odb.ErrMissing) {
			tree = ""
			err = nil
		}
	}
	if err != nil || tree == n.tree {
		return false, err
	}
	entries, err := r.db.Entries(r.ctx, tree)
	if err != nil {
		return false, err
	}
	kids := make([]node, len(entries))
	for i, e := range entries {
		if e.Name == "." || e.Name == ".." || isGitDir(e.Name) || strings.Contains(e.Name, "/") {
			return false, fmt.Errorf("the commit holds the path %q, which is not safe to check out", prefix+e.Name)
		}
		if old := n.kid(e.Name); old != nil && (old.Entry == e || old.isDir() && old.Mode == e.Mode) {
			kids[i] = *old
		}
		if e.Mode == odb.Submodule && kids[i].ID != e.ID && r.keep.holds(prefix+e.Name) {
			r.stale.Store(true)
		}
		kids[i].Entry = e
	}
	if n.Mode == odb.Submodule && r.keep.holds(prefix) {
		r.stale.Store(true)
	}
	n.tree = tree
	n.kids = kids
	return true, nil
}

func isGitDir(name string) bool { return strings.EqualFold(name, ".git") }

func (r *restorer) file(dir int, prefix string, n *node, original bool) error {
	st, err := lstat(dir, n.Name)
	if err != nil || st.matches(n.stat, r.since) {
		return err
	}
	if st.mode != 0 {
		if st == n.stat {
			if c, err := inspect(r.db, dir, n.Name, st); err != nil || c.ID == n.ID {
				return err
			}
		}
		if err := prune(dir, n.Name, "", nil); err != nil {
			return err
		}
	}
	err = r.db.Read(r.ctx, n.ID, func(_ string, size int64, content io.Reader) error {
		return create(dir, n.Entry, size, content)
	})
	if err != nil {
		return err
	}
	// The file system's own clock is so coarse that two trees could give two contents one time.
	when := time.Now()
	if original {
		when = r.originTime
	}
	if err := setTime(dir, n.Name, when); err != nil {
		return err
	}
	if n.Mode != odb.Symlink {
		r.mu.Lock()
		r.written[prefix+n.Name] = n
		r.mu.Unlock()
	}
	n.stat, err = lstat(dir, n.Name)
	return err
}

func create(dir int, e odb.Entry, size int64, content io.Reader) error {
	if e.Mode == odb.Symlink {
		target, err := io.ReadAll(io.LimitReader(content, unix.PathMax+1))
		if err != nil {
			return err
		}
		return unix.Symlinkat(string(target), dir, e.Name)
	}
	perm := uint32(0o666)
	if e.Mode == odb.Exec {
		perm = 0o777
	}
	fd, err := open(dir, e.Name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, perm)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.Name)
	_, err = io.CopyN(struct{ io.Writer }{file}, content, size) // hiding ReadFrom sizes the buffer to the file
	return errors.Join(err, file.Close())
}
