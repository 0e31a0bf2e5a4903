package workspace

import (
	"strings"

	"github.com/muster/muster/workspace/internal/worktree"
)

// Branch is a branch of the repository, and the commit that it was at.
type Branch struct {
	// Name is without refs/heads/. It is empty if the commit was named otherwise.
	Name   string `json:"name,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// treeStore returns what a checkout is made from. Its .git shows base.
func (w *Workspace) treeStore(_ Branch) worktree.Store {
	return worktree.Store{DB: w.db, Git: w.store.git, Config: w.checkoutSettings()}
}

// checkoutSettings is the config file of a checkout's throwaway .git.
func (w *Workspace) checkoutSettings() string {
	return formatSettings(w.local.format) + "[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n[gc]\n\tauto = 0\n" + string(w.UserConfig())
}

// UserConfig returns a .gitconfig for a job's home folder, so that git can
// commit in any repository there. It holds the name and address that Muster's
// commits carry, and nothing else of the user's settings.
func (w *Workspace) UserConfig() []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	return []byte("[user]\n\tname = \"" + quote(w.name) + "\"\n\temail = \"" + quote(w.email) + "\"\n")
}
