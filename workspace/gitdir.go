package workspace

import (
	"os"
	"strings"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/workspace/internal/worktree"
)

// Branch is a branch of the repository, and the commit that it was at.
type Branch struct {
	// Name is without refs/heads/. It is empty if the commit was named otherwise.
	Name   string `json:"name,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// treeStore returns what a checkout is made from.
func (w *Workspace) treeStore(opts AcquireOptions) worktree.Store {
	files := w.checkoutRefs(opts.Base)
	if opts.UserExcludes && w.rules.excludes() != "" {
		files["info/exclude"] = []byte(w.rules.excludes())
	}
	shallow, _ := os.ReadFile(w.store.path("shallow")) // a whole history has none
	return worktree.Store{
		Name: w.origin.folderName(), DB: w.db, Git: w.store.git, Attributes: w.attributes, Excludes: w.excludes,
		Config: w.checkoutSettings(), Shallow: shallow, Files: files,
	}
}

// checkoutRefs returns the files that give a checkout the tags, base and the
// default branch. A branch is there under its own name and as origin's, but no
// remote is configured: nothing leads from a checkout back to the repository.
func (w *Workspace) checkoutRefs(base Branch) map[string][]byte {
	files := map[string][]byte{}
	if tags, err := os.ReadFile(w.store.path(tagsFile)); err == nil {
		files[packedRefs] = tags
	}
	byDefault := Branch{Name: w.store.get(defaultBranchFile), Commit: w.store.get(defaultMark)}
	if nested(byDefault.Name, base.Name) {
		byDefault = Branch{}
	}
	for _, b := range []Branch{byDefault, base} {
		if checkBranch(b.Name) != nil || !git.IsID(b.Commit) {
			continue
		}
		files["refs/heads/"+b.Name] = []byte(b.Commit + "\n")
		files["refs/remotes/origin/"+b.Name] = []byte(b.Commit + "\n")
		if b.Name == byDefault.Name {
			files["refs/remotes/origin/HEAD"] = []byte("ref: refs/remotes/origin/" + b.Name + "\n")
		}
	}
	return files
}

// checkoutSettings is the config file of a checkout's throwaway .git.
func (w *Workspace) checkoutSettings() string {
	return formatSettings(w.local.format) + "[core]\n\tcheckStat = minimal\n\ttrustCtime = false\n[gc]\n\tauto = 0\n" + w.lfsSettings() + string(w.UserConfig())
}

// UserConfig returns a .gitconfig for a job's home folder, so that git can
// commit in any repository there. It holds the name and address that Muster's
// commits carry, and nothing else of the user's settings.
func (w *Workspace) UserConfig() []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	return []byte("[user]\n\tname = \"" + quote(w.committer.name) + "\"\n\temail = \"" + quote(w.committer.email) + "\"\n")
}
