package worktree

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// Tree is one folder and what is known about it. Its user holds a lock on it.
type Tree struct {
	store Store
	slot  string // holds the folder and, out of its user's reach, the state
	state state
	rules rules
	want  Want
	// exact says that all that the wanted run of Setup made is in place.
	exact bool
	// bySetup is what Setup changed outside the kept paths, by path.
	bySetup map[string]setupChange
	run     *Run
	reads   *reads // of the Setup in progress
	watch   *watch
	// rested is the status of the state file when the tree was given back.
	rested status
	// gitDir is what the .git was last written from.
	gitDir Store
	swept  int64
}

// state is what is saved between uses. Any older copy is safe to use: a file
// that has changed since has another status.
type state struct {
	Summary
	Life       string   // changes when times in the folder may go back
	attributes string   // the rules that the files were converted by
	kept       []string // ignored paths that Setup made
	since      int64    // the file system's time when the folder was last lent
	root       node
}

// Summary is enough to choose among idle trees.
type Summary struct {
	Commit odb.ID
	Stamp  string // of the Setup that made the kept paths; short
	Ready  bool   // that Setup changed nothing else, so the kept paths can serve another commit
}

// MayServe reports whether w may have the kept paths, whatever run of Setup made them.
func (s Summary) MayServe(w Want) bool {
	return s.Stamp == w.Stamp && (w.Stamp == "" || s.Ready && !w.Clean && !w.Unread)
}

// node is an entry of a git tree, and its status on disk when it matched.
type node struct {
	odb.Entry
	stat status
	tree odb.ID // what kids lists; for a submodule, empty unless the store has it
	kids []node
}

func (n *node) isDir() bool { return n.Mode == odb.Dir || n.Mode == odb.Submodule }

// kid returns the entry with the name, or nil.
func (n *node) kid(name string) *node {
	for _, mode := range []odb.Mode{odb.File, odb.Dir} {
		i, ok := slices.BinarySearchFunc(n.kids, odb.Entry{Name: name, Mode: mode}, func(k node, e odb.Entry) int { return odb.Compare(k.Entry, e) })
		if ok {
			return &n.kids[i]
		}
	}
	return nil
}

// find returns the entry at a slash path below n, or nil.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		n = n.kid(name)
		if n == nil {
			break
		}
	}
	return n
}

// each visits all below n in the index's order, and enters a folder if visit returns true.
// An entry's path is prefix and its name.
func (n *node) each(prefix string, visit func(prefix string, n *node) bool) {
	for i := range n.kids {
		if k := &n.kids[i]; visit(prefix, k) && k.isDir() {
			k.each(prefix+k.Name+"/", visit)
		}
	}
}

const (
	// parentFolder holds only the tree's folder, so that any name is free for that.
	parentFolder = "clone"
	homeFolder   = "home"
)

// Open returns the tree in slot, whatever a crash left there.
func Open(store Store, slot string) *Tree {
	return &Tree{store: store, slot: slot, state: load(slot)}
}

// Rest is called before the tree's lock is let go, if it is to be reopened.
func (t *Tree) Rest() {
	// The time is for Idle. It is so exact that no other user of the slot leaves the same.
	_ = os.Chtimes(statePath(t.slot), time.Time{}, time.Now()) // without the file, Reopen finds it changed
	t.rested = statusAt(statePath(t.slot))
}

// Reopen is [Open] for the slot of a tree that rests. It returns that tree, with
// all that it knows, unless another process has used the slot since.
func (t *Tree) Reopen(store Store) *Tree {
	if !t.isAsItRested() {
		t.Close()
		return Open(store, t.slot)
	}
	t.store = store
	return t
}

func (t *Tree) isAsItRested() bool {
	sameSeal := t.run == nil || t.run.seal.file == statusAt(sealPath(t.slot))
	return t.rested.mode != 0 && t.rested == statusAt(statePath(t.slot)) && sameSeal
}

// statusAt is zero for a file that cannot be looked at.
func statusAt(path string) status {
	st, _ := lstat(unix.AT_FDCWD, path)
	return st
}

// Summary is [Peek] for an open tree.
func (t *Tree) Summary() Summary { return t.state.Summary }

// Swept counts the entries of commits that the tree has looked at on the disk since it was opened.
func (t *Tree) Swept() int64 { return t.swept }

// Dir returns the folder that holds the files.
func (t *Tree) Dir() string { return filepath.Join(t.slot, parentFolder, t.store.Name) }

// HomeDir returns the home folder that goes with Setup.
func (t *Tree) HomeDir() string { return filepath.Join(t.slot, homeFolder) }

// Life names the folder for as long as the times of its files only go forward.
func (t *Tree) Life() string { return t.state.Life }

// Ready reports whether Setup's work is in place.
func (t *Tree) Ready() bool { return t.exact || t.state.Ready }

// Exact reports whether that work is of a run of Setup on the wanted commit and occasion.
func (t *Tree) Exact() bool { return t.exact }

// Tracks reports whether the commit has a folder, or else a file, at a slash path.
func (t *Tree) Tracks(path string, isFolder bool) bool {
	n := t.state.root.find(path)
	return n != nil && n.isDir() == isFolder
}

// Tick waits for the file system's clock to move, and returns its time.
func (t *Tree) Tick() (time.Time, error) {
	if err := t.nextTick(); err != nil {
		return time.Time{}, err
	}
	now, err := t.now()
	return time.Unix(0, now), err
}

// Contents lists the paths that can hold what the tree's user wrote.
func (t *Tree) Contents() []string { return []string{sealPath(t.slot), t.HomeDir(), t.Dir()} }

// pathSet maps each of some paths to true, and their other parents to false.
type pathSet map[string]bool

func newPathSet(lists ...[]string) pathSet {
	set := pathSet{}
	for _, p := range slices.Concat(lists...) {
		p = path.Clean(p)
		set[p] = true
		for p = path.Dir(p); p != "." && p != "/"; p = path.Dir(p) {
			if _, ok := set[p]; !ok {
				set[p] = false
			}
		}
	}
	return set
}

// holds reports whether one of the paths is in the folder, given with its last slash.
func (s pathSet) holds(prefix string) bool {
	_, ok := s[strings.TrimSuffix(prefix, "/")]
	return ok
}

// covers reports whether p is one of the paths or lies below one.
func (s pathSet) covers(p string) bool {
	for ; len(s) > 0 && p != "."; p = path.Dir(p) {
		if s[p] {
			return true
		}
	}
	return false
}
