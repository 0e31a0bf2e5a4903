package worktree

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// minWatched is the number of entries below which a sweep is cheaper than a watch.
const minWatched = 100

var errNoWatches = errors.New("no more folders may be watched")

// event is something that was done to a name in a folder, or with no name to the folder itself.
type event struct {
	folder, name string
	op           uint32
}

func (e event) path() string { return path.Join(e.folder, e.name) }

// watch knows in which folders of a tree something was written since its last
// Reset, so that a sweep can pass over the others. A nil watch knows nothing.
//
// The kernel reports a write to the folder through which the file was opened, and
// a new hard link only to the folder that gains it. So a file can change with no
// word from its own folder. The watch therefore gives up, until the next Reset,
// wherever a link could hide: at a new folder, which it cannot see into, and at a
// new name that has another link or is gone again. A link outside the tree is
// ruled out by [Want.Mounted]. It gives up as well when a folder moves or goes.
type watch struct {
	*notifier
	written map[string]bool // folders
	named   map[string]bool // paths that were made or moved to
	lost    bool
}

// folders is a set of slash paths of folders, with all their parents. Nil has every folder.
type folders pathSet

func (f folders) has(p string) bool {
	_, ok := f[p]
	return ok || f == nil
}

// changed returns the folders in or below which something may have changed.
func (w *watch) changed() folders {
	if w == nil {
		return nil
	}
	complete := w.drain(w.note)
	w.lost = w.lost || !complete
	for p := range w.named {
		var st unix.Stat_t
		if unix.Lstat(filepath.Join(w.root, p), &st) == nil && st.Nlink > 1 {
			w.lost = true
		}
	}
	if w.lost {
		return nil
	}
	return folders(newPathSet(slices.Collect(maps.Keys(w.written))))
}

func (w *watch) note(e event) {
	w.written[e.folder] = true
	arrives := e.op&(opCreate|opMovedTo) != 0
	leaves := e.op&(opDelete|opMovedFrom) != 0
	if (arrives || leaves) && e.op&opFolder != 0 || (arrives || e.op&opDelete != 0) && w.named[e.path()] || e.op&opSelfGone != 0 {
		w.lost = true
	}
	if arrives {
		w.named[e.path()] = true
	}
}

// rewatch starts the watch afresh after a Reset that entered these folders.
// Without a watch before it, those were all.
func (t *Tree) rewatch(r *restorer) {
	if t.watch != nil && (r.submodules.Load() || !t.mayWatch()) {
		t.Close()
	}
	if t.watch == nil {
		if r.submodules.Load() || !t.mayWatch() || r.swept.Load() < minWatched {
			return
		}
		n, err := newNotifier(t.Dir())
		if err != nil {
			return
		}
		t.watch = &watch{notifier: n}
	}
	w := t.watch
	w.drain(func(event) {}) // they are Reset's own
	w.written = map[string]bool{}
	w.named = map[string]bool{}
	w.lost = false
	if err := t.addFolders(w.notifier, r.entered, opChanges, opChanges); err != nil {
		t.Close()
	}
}

// mayWatch is false with a Setup, since a link could hide in the folders that it made.
func (t *Tree) mayWatch() bool { return t.want.Mounted && t.state.Stamp == "" }

// addFolders has n report ops in some folders of the commit, and gitOps in all those of .git.
func (t *Tree) addFolders(n *notifier, folders []string, ops, gitOps uint32) error {
	if !mayAddWatches(len(folders)) {
		return errNoWatches
	}
	for _, folder := range folders {
		if err := n.add(folder, ops); err != nil {
			return err
		}
	}
	return filepath.WalkDir(filepath.Join(t.Dir(), ".git"), func(full string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return n.add(full[len(t.Dir())+1:], gitOps)
	})
}

// isQuiet reports whether a sweep can pass over the entry at p.
func isQuiet(changed folders, p string, n *node) bool {
	return n.Mode == odb.Dir && n.tree == n.ID && !changed.has(p)
}

// Close stops the watch. The tree can still be used.
func (t *Tree) Close() {
	if t.watch != nil {
		t.watch.close()
		t.watch = nil
	}
}
