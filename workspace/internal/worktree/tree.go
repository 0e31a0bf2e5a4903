package worktree

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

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

// Dir returns the folder that holds the files.
func (t *Tree) Dir() string { return filepath.Join(t.slot, parentFolder, t.store.Name) }

// HomeDir returns the home folder that goes with Setup.
func (t *Tree) HomeDir() string { return filepath.Join(t.slot, homeFolder) }

// Life names the folder for as long as the times of its files only go forward.
func (t *Tree) Life() string { return t.state.Life }

// Ready reports whether Setup's work is in place.
func (t *Tree) Ready() bool { return t.exact || t.state.Ready }

// Exact reports whether that work is of a run of Setup under the wanted [Want.Exact].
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
