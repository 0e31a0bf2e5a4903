package worktree

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// Want is what a tree is to hold.
type Want struct {
	Commit odb.ID
	// Stamp names the Setup, or is empty if there is none.
	Stamp string
	// Occasion names all else that one run of Setup depends on, but for the commit.
	// If it is empty, no run is the same as another.
	Occasion string
	// Clean refuses what Setup made for another commit or occasion.
	Clean bool
	// Unread refuses that too, unless it is of this occasion and Setup looked at
	// nothing in which the two commits differ.
	Unread bool
	// Mounted says that the tree's users have the folder and the home folder as
	// mounts, at paths that are the same for every tree. So what Setup made works in
	// a copy, and no hard link leads out of the folder.
	Mounted bool
}

// SameRun reports whether one run of Setup serves both w and other wholly.
func (w Want) SameRun(other Want) bool {
	return w.Occasion != "" && w.Occasion == other.Occasion && w.Stamp == other.Stamp && w.Commit == other.Commit
}

// setupChange is a change that Setup made outside the ignored paths.
type setupChange struct {
	odb.Entry
	stat status
	// rewritten says that the path is a file of the commit, and not of a submodule.
	rewritten bool
}

// Prepare makes the tree hold the commit and as much of an earlier run of Setup
// as w allows: all of it, or its ignored paths and home folder, or nothing.
// Nothing that was written after that run stays. If the tree's own run will not
// do, it copies other, which may be nil.
func (t *Tree) Prepare(ctx context.Context, w Want, other *Run) error {
	t.want = w
	t.reads = nil
	if w.Stamp == "" {
		return t.Reset(ctx, w.Commit, "")
	}
	exact, err := t.sweepToSeal(ctx)
	if err != nil || exact {
		return err
	}
	if err := errors.Join(t.Reset(ctx, w.Commit, w.Stamp), os.MkdirAll(t.HomeDir(), 0o700)); err != nil || t.Ready() {
		return err
	}
	if other.Offers(ctx, w) == Nothing || t.adopt(ctx, other) == nil {
		return nil
	}
	t.relist()
	if err := t.ForgetSetup(); err != nil {
		return err
	}
	if other.IsWhole(w) { // its user may have spoiled only the rest
		return t.Prepare(ctx, w, other.part())
	}
	return t.Prepare(ctx, w, nil)
}

// sweepToSeal reports whether the tree is again just as the wanted run of Setup
// left it. If not, it has Reset keep no more than may be used.
func (t *Tree) sweepToSeal(ctx context.Context) (exact bool, err error) {
	w := t.want
	if t.run == nil && t.state.MayServe(w) {
		t.run = t.storedRun()
	}
	run := t.run
	// What cannot be swept is removed whole.
	whole := func(path string, root *sealed, only pathSet) bool {
		ok, _ := sweepTo(ctx, path, root, only)
		return ok
	}
	switch {
	case run.Offers(ctx, w) == Nothing || !whole(t.HomeDir(), &run.seal.home, nil):
	case run.IsWhole(w) && whole(t.Dir(), &run.seal.tree, nil):
		t.bySetup = maps.Clone(run.seal.bySetup)
		t.exact = true
		return true, nil
	case run.offersPart(ctx, w) && whole(t.Dir(), &run.seal.tree, newPathSet(t.state.kept)):
		t.run = run.part()
		return false, nil
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	return false, t.ForgetSetup()
}

// SetupDone seals the tree. It keeps the ignored paths that exist now, but for
// those in exclude, and remembers the other changes so that Snapshot leaves them out.
func (t *Tree) SetupDone(ctx context.Context, exclude []string) error {
	t.relist()
	found, err := t.scan(ctx, newPathSet(exclude))
	if err != nil {
		return err
	}
	s, err := t.record(ctx)
	if err != nil {
		return err
	}
	for _, c := range found.changes {
		n := t.state.root.find(c.Name)
		made := setupChange{Entry: c.Entry, rewritten: n != nil && !n.isDir() && c.submodule == "" && c.refusal == ""}
		if entry := s.tree.find(c.Name); entry != nil {
			made.stat = entry.stat
			entry.fromCommit = false // it may have been written in the tick of its checkout
		}
		s.bySetup[c.Name] = made
	}
	t.bySetup = maps.Clone(s.bySetup)
	t.exact = true
	t.state.kept = found.ignored
	// Where `git submodule update` put the repositories of the submodules it filled.
	if s.tree.find(".git/modules") != nil {
		t.state.kept = append(t.state.kept, ".git/modules")
	}
	t.state.Ready = len(found.changes) == 0 && !found.emptyDirs
	t.run = t.newRun(t.want, s)
	t.run.whole = true
	t.run.exclude = exclude
	t.run.reads = t.finishReads(ctx, s)
	return t.saveSeal(s)
}

// ForgetSetup removes the home folder, and has the next Reset remove the kept
// paths. The seal goes first, so that after a crash half of them cannot pass for all.
func (t *Tree) ForgetSetup() error {
	t.exact = false
	t.run = nil
	if err := os.RemoveAll(sealPath(t.slot)); err != nil {
		return err
	}
	if err := prune(unix.AT_FDCWD, t.HomeDir(), "", nil); err != nil {
		return pathError("remove", t.HomeDir(), err)
	}
	if len(t.state.kept) == 0 && !t.state.Ready {
		return nil
	}
	t.state.kept = nil
	t.state.Ready = false
	t.relist()
	return t.save()
}

// RemoveSetup frees the room that Setup took in a tree that rests, unless another process has used it since.
func (t *Tree) RemoveSetup() error {
	if !t.isAsItRested() {
		return nil
	}
	if err := t.ForgetSetup(); err != nil {
		return err
	}
	return t.Reset(context.Background(), t.state.Commit, t.state.Stamp)
}

// onlyBySetup reports whether a change is Setup's, and the work did not write that file too.
func (t *Tree) onlyBySetup(c change) bool {
	made, ok := t.bySetup[c.Name]
	if !ok || made.Entry != c.Entry {
		return false
	}
	if c.Mode == 0 {
		return true
	}
	st, err := lstat(unix.AT_FDCWD, filepath.Join(t.Dir(), c.Name))
	st.ctime = made.stat.ctime // a new hard link to the file, as from a package cache, is no write
	return err == nil && st == made.stat
}

// Rewritten lists the tracked files that Setup changed or removed, sorted.
func (t *Tree) Rewritten() (paths []string) {
	for path, c := range t.bySetup {
		if c.rewritten {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// SnapshotRewritten is Snapshot right after Setup, with just the files of Rewritten.
func (t *Tree) SnapshotRewritten(ctx context.Context, opts SnapshotOptions) (odb.ID, error) {
	if len(t.Rewritten()) == 0 {
		return t.state.root.ID, nil
	}
	all := t.bySetup
	defer func() { t.bySetup = all }()
	t.bySetup = maps.Clone(all)
	maps.DeleteFunc(t.bySetup, func(_ string, c setupChange) bool { return c.rewritten })
	return t.Snapshot(ctx, opts)
}

// PutBack gives tracked files the content that they have in the commit.
func (t *Tree) PutBack(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	r := &restorer{db: t.store.DB, since: t.state.since, written: map[string]*node{}}
	only := newPathSet(paths)
	if err := r.sweep(ctx, func() error { return r.putBack(unix.AT_FDCWD, t.Dir(), "", &t.state.root, only) }); err != nil {
		return err
	}
	for _, path := range paths {
		delete(t.bySetup, path)
	}
	return t.convertOut(ctx, r.written)
}

// putBack restores the files of only that are in the folder n, and touches no others.
func (r *restorer) putBack(parent int, name, prefix string, n *node, only pathSet) error {
	dir, _, err := makeDir(parent, name, 0)
	if err != nil {
		return pathError("make the folder", "./"+prefix, err)
	}
	defer closeDir(dir)
	for i := 0; err == nil && i < len(n.kids); i++ {
		k := &n.kids[i]
		switch _, named := only[prefix+k.Name]; {
		case !named:
		case k.isDir():
			err = r.putBack(dir, k.Name, prefix+k.Name+"/", k, only)
		default:
			err = pathError("check out", prefix+k.Name, r.file(dir, prefix, k, false))
		}
	}
	return err
}
