package worktree

import (
	"fmt"

	"github.com/muster/muster/internal/odb"
)

// refuseSubmodule handles a submodule that differs in the index. A snapshot
// cannot name a new commit for one, since nothing shows that a clone could fetch it.
func (g stager) refuseSubmodule(e staged) {
	_, changed := g.changeAt(e.path)
	_, listed := g.changeAt(".gitmodules")
	switch {
	case e.old.Mode != odb.Submodule:
		// Otherwise `git add` met a nested repository, whose files are taken as plain ones.
		if listed || !e.fromDisk {
			g.refuse(e.path, e.path, fmt.Sprintf("%q is a new submodule, and a unit cannot add one: add it in your own clone", e.path))
		}
	case changed:
	case e.now.Mode == odb.Submodule:
		g.refuseMove(e.path, e.now.ID)
	default:
		g.refuse(e.path, e.path, fmt.Sprintf("the submodule %q was taken out of git's index, but its folder is still there: remove it with `git rm`", e.path))
	}
}

// refuseMove names the commit in the change too, which tells the work's move from one by Setup.
func (g stager) refuseMove(p string, to odb.ID) {
	why := fmt.Sprintf("the submodule %q was moved to %.12s, and a unit cannot move one: move it in your own clone", p, to)
	g.set(change{Entry: odb.Entry{Name: p, ID: to}, submodule: p, refusal: why})
}

// refuseMovedSubmodules finds those in which another commit is checked out.
func (g stager) refuseMovedSubmodules() {
	g.t.state.root.each("", func(prefix string, n *node) bool {
		if n.Mode != odb.Submodule {
			return true
		}
		p := prefix + n.Name
		if _, gone := g.changeAt(p); gone || g.exclude.covers(p) {
			return false
		}
		head, err := g.t.store.DB.Parse(gitDirOf(g.root, p).head())
		if err == nil && head != n.ID {
			g.refuseMove(p, head)
		}
		return true
	})
}
