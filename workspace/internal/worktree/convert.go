package worktree

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
)

const (
	attributesFile = ".gitattributes"
	ignoreFile     = ".gitignore"
)

// rules says which of git's rules a tree uses. Git applies them, and is started only when one may matter.
type rules struct {
	ignores, attributes bool
	// converting identifies the attributes files, if any can make a file on disk differ from its blob.
	converting string
	// gitConverts says that git has a part in that.
	gitConverts bool
	// lfsRoots has the trees that may have files in Git LFS: the commit's under "", and a submodule's under its prefix.
	lfsRoots map[string]odb.ID
}

var converts = regexp.MustCompile(`\b(eol=crlf|ident|working-tree-encoding)\b`)

func (t *Tree) readRules(ctx context.Context) (r rules, err error) {
	all := t.store.DB.NewHash()
	r.ignores = t.store.Excludes.File != ""
	r.lfsRoots = map[string]odb.ID{}
	var readRepository func(root string, top *node)
	readRepository = func(root string, top *node) {
		top.each(root, func(prefix string, n *node) bool {
			r.ignores = r.ignores || root == "" && n.Name == ignoreFile
			switch {
			case n.Mode == odb.Submodule:
				readRepository(prefix+n.Name+"/", n)
			case n.Name == attributesFile && !n.isDir() && err == nil:
				var text []byte
				text, err = t.store.DB.Blob(ctx, n.ID, 100<<20)
				r.attributes = r.attributes || root == ""
				r.gitConverts = r.gitConverts || root == "" && converts.Match(text)
				if t.store.Attributes.LFS != nil && attributes.MentionsLFS(text) {
					r.lfsRoots[root] = top.tree
					all.Write([]byte("lfs"))
				}
				all.Write([]byte(prefix + "\x00" + string(n.ID)))
			}
			return n.Mode == odb.Dir
		})
	}
	readRepository("", &t.state.root)
	if r.gitConverts || len(r.lfsRoots) > 0 {
		r.converting = string(all.Sum(nil))
	}
	return r, err
}

// git returns git set to work on the folder with the store as its repository.
func (t *Tree) git() git.Cmd {
	cmd := t.store.Git.Setenv("GIT_WORK_TREE="+t.Dir(), "GIT_INDEX_FILE="+filepath.Join(t.slot, "index"))
	cmd.Dir = t.Dir()
	if t.store.Excludes.File != "" {
		cmd = cmd.Config("core.excludesFile=" + t.store.Excludes.File)
	}
	return cmd
}

// gitWithIndex is git, with an index of the commit that the folder's user cannot reach.
func (t *Tree) gitWithIndex() (git.Cmd, error) {
	path := filepath.Join(t.slot, "index")
	if err := os.RemoveAll(path + ".lock"); err != nil {
		return git.Cmd{}, err
	}
	return t.git(), os.WriteFile(path, t.index(&t.state.root), 0o600)
}

func nulList(paths []string) string { return strings.Join(paths, "\x00") + "\x00" }

// convertOut writes again those of the written files that attributes convert.
func (t *Tree) convertOut(ctx context.Context, written map[string]*node) error {
	if err := t.smudge(ctx, written); err != nil || !t.rules.gitConverts {
		return err
	}
	var paths []string
	t.state.root.each("", func(prefix string, n *node) bool {
		if written[prefix+n.Name] != nil {
			paths = append(paths, prefix+n.Name)
		}
		return n.Mode == odb.Dir
	})
	if len(paths) == 0 {
		return nil
	}
	cmd, err := t.gitWithIndex()
	if err != nil {
		return err
	}
	out, err := cmd.Input(nulList(paths)).Output(ctx, "check-attr", "--cached", "--stdin", "-z", "eol", "ident", "working-tree-encoding")
	if err != nil {
		return err
	}
	chosen := map[string]*node{}
	for f := range slices.Chunk(git.Fields(out), 3) { // path, attribute, value
		if len(f) == 3 && written[f[0]] != nil && !slices.Contains([]string{"unspecified", "unset", "lf"}, f[2]) {
			chosen[f[0]] = written[f[0]]
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	for p := range chosen { // or git may take them for up to date
		if err := os.Remove(filepath.Join(t.Dir(), p)); err != nil {
			return err
		}
	}
	if _, err := cmd.Input(nulList(slices.Collect(maps.Keys(chosen)))).Output(ctx, "checkout-index", "-z", "--stdin"); err != nil {
		return err
	}
	for p, n := range chosen {
		n.stat, err = lstat(unix.AT_FDCWD, filepath.Join(t.Dir(), p))
		if err != nil {
			return err
		}
	}
	return t.nextTick()
}

// nextTick waits for the file system's clock to move. A converted file cannot
// be checked against its blob, so its status has to be beyond doubt.
func (t *Tree) nextTick() error {
	start, err := t.now()
	now := start
	for tries := 0; err == nil && now == start && tries < 2500; tries++ {
		time.Sleep(time.Millisecond)
		now, err = t.now()
	}
	return err
}

// mayConvert reports whether attributes could make git store any of the changes as other than their bytes.
func (t *Tree) mayConvert(changes []change) bool {
	return t.rules.gitConverts || slices.ContainsFunc(changes, func(c change) bool {
		return c.hasCR && t.rules.attributes || filepath.Base(c.Name) == attributesFile
	})
}

// convertIn has git store the files, and sets their ids to those of the blobs.
func (t *Tree) convertIn(ctx context.Context, files map[string]*odb.Entry) error {
	cmd, err := t.gitWithIndex()
	if err != nil {
		return err
	}
	paths := nulList(slices.Sorted(maps.Keys(files)))
	if _, err := cmd.Input(paths).Output(ctx, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return err
	}
	out, err := cmd.Output(ctx, "ls-files", "-z", "--format=%(objectname) %(path)")
	for _, line := range git.Fields(out) {
		if id, p, _ := strings.Cut(line, " "); err == nil && files[p] != nil {
			files[p].ID, err = t.store.DB.Parse(id)
			delete(files, p)
		}
	}
	if err == nil && len(files) > 0 {
		return fault.Errorf(fault.Code, "git does not accept the paths %.200q: rename or remove them", slices.Sorted(maps.Keys(files)))
	}
	return err
}
