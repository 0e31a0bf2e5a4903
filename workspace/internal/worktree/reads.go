package worktree

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/internal/odb"
)

// maxScripts bounds the text that is kept of the files that Setup opened.
const maxScripts = 8 << 20

// reads is what a run of Setup looked at in its commit. A nil one stands for everything.
type reads struct {
	opened map[string]bool // files
	listed map[string]bool // folders
	// The kernel does not report a test for whether a path exists. A script that
	// makes one names the path, so the commands and the opened files are kept.
	commands string
	scripts  string
	// unknown says that some was missed, or that it looked at .git, which every commit changes.
	unknown bool
}

// NoteReads calls run, which runs one command of Setup, and notes what that looks
// at in the tree. If it is called for each command, the run can serve [Want.Unread].
func (t *Tree) NoteReads(command string, run func()) {
	if t.reads == nil {
		t.reads = &reads{opened: map[string]bool{}, listed: map[string]bool{}}
	}
	r := t.reads
	r.commands += command + "\n"
	tracked := []string{"."}
	t.state.root.each("", func(prefix string, n *node) bool {
		if n.isDir() {
			tracked = append(tracked, prefix+n.Name)
		}
		return true
	})
	n, err := newNotifier(t.Dir())
	if err == nil {
		defer n.close()
		err = t.addFolders(n, tracked, opOpen|opRead, opOpen|opChanges)
	}
	if err != nil {
		r.unknown = true
		run()
		return
	}
	n.drain(func(event) {}) // they are of the walk through .git
	run()
	complete := n.drain(r.note)
	r.unknown = r.unknown || !complete
}

func (r *reads) note(e event) {
	switch {
	case likeGitDir.MatchString(e.path()):
		r.unknown = true
	case e.op&opFolder == 0:
		r.opened[e.path()] = true
	case e.op&opRead != 0:
		r.listed[e.path()] = true
	}
}

// finishReads returns what was noted, now that Setup has ended with this seal.
func (t *Tree) finishReads(ctx context.Context, s *seal) *reads {
	r := t.reads
	t.reads = nil
	if r == nil || r.unknown {
		return nil
	}
	var scripts []byte
	for _, p := range slices.Sorted(maps.Keys(r.opened)) {
		if n := t.state.root.find(p); n != nil && !n.isDir() {
			text, err := t.store.DB.Blob(ctx, n.ID, int64(maxScripts-len(scripts)))
			if err != nil {
				return nil
			}
			scripts = append(scripts, text...)
		}
	}
	r.scripts = string(scripts)
	// A hard link to a file is made without opening it, but changes its status.
	t.state.root.each("", func(prefix string, n *node) bool {
		if entry := s.tree.find(prefix + n.Name); !n.isDir() && (entry == nil || !entry.fromCommit) {
			r.opened[prefix+n.Name] = true
		}
		return true
	})
	return r
}

// missAll reports whether Setup looked at nothing that differs between two commits.
func (r *reads) missAll(ctx context.Context, db *odb.DB, from, to odb.ID) bool {
	if r == nil {
		return false
	}
	before, err := db.TreeOf(ctx, from)
	if err != nil {
		return false
	}
	after, err := db.TreeOf(ctx, to)
	if err != nil {
		return false
	}
	inBoth := func(p string) bool {
		old, _, _ := db.Lookup(ctx, before, p) // what cannot be read counts as missing
		now, _, _ := db.Lookup(ctx, after, p)
		return old.Mode != 0 && old.Mode == now.Mode
	}
	missed := true
	err = db.Diff(ctx, before, after, func(c odb.Change) { missed = missed && r.misses(c, inBoth) })
	return missed && err == nil
}

func (r *reads) misses(c odb.Change, inBoth func(p string) bool) bool {
	isPlain := func(m odb.Mode) bool { return m == 0 || isFile(m) }
	if r.opened[c.Path] || !isPlain(c.Old.Mode) || !isPlain(c.New.Mode) || r.mayTest(c.Path) {
		return false
	}
	for p := c.Path; p != "." && !inBoth(p); p = path.Dir(p) {
		if r.listed[path.Dir(p)] || r.mayTest(p) {
			return false
		}
	}
	return true
}

// mayTest reports whether Setup may have asked for a path's status. Tools look for
// their settings under names with a dot, and git's rules have such names too.
func (r *reads) mayTest(p string) bool {
	name := path.Base(p)
	return name[0] == '.' || strings.Contains(r.commands, name) || strings.Contains(r.scripts, name)
}
