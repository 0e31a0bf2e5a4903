package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

const snapshotMessage = `chore: snapshot uncommitted changes

These were in the working tree when Muster was started with --uncommitted.
They are no unit's work.
`

// Snapshot says what a commit that [Workspace.FetchWorkingTree] made holds.
type Snapshot struct {
	// Of is its parent: the working tree's HEAD.
	Of string `json:"of"`
	// Changed are the files, known to the user's index or to HEAD, that it adds, edits or deletes.
	Changed []string `json:"changed,omitempty"`
	// Untracked are the other files that it adds.
	Untracked []string `json:"untracked,omitempty"`
}

// FetchWorkingTree is [Workspace.Fetch] for the working tree as it is. The base is
// a new commit on HEAD, in the store alone, with what `git add -A` would take there:
// the user's own git reads the files, under all of its ignore rules and filters.
// With nothing to take, it is HEAD, and has no Snapshot. Nested repositories and
// changes inside submodules are left out, and named in [Base.Uncommitted]. The files at
// the paths in ignore, which need not be in the working tree, count as ignored by git.
//
// It writes nothing to the working tree, the index or the refs. The error matches
// [ErrNoBase] if there is no working tree, or it has conflicts.
func (w *Workspace) FetchWorkingTree(ctx context.Context, ignore ...string) (Base, error) {
	if !w.origin.local() || w.local.bare {
		return Base{}, fmt.Errorf("%w: %s has no working tree, and so nothing uncommitted: name a checkout, or start from a commit", ErrNoBase, w.URL())
	}
	base, err := w.Fetch(ctx, "HEAD")
	if err != nil {
		return Base{}, err
	}
	if base.Branch != "" {
		base.Ref = base.Branch
	}
	if err := w.addUncommitted(ctx, &base, w.local.pathsInTree(ignore)); err != nil {
		return Base{}, fmt.Errorf("take the uncommitted changes of %s: %w", w.URL(), err)
	}
	return base, nil
}

// addUncommitted moves a base from HEAD to a snapshot of the working tree.
func (w *Workspace) addUncommitted(ctx context.Context, base *Base, ignore []string) error {
	s, err := w.newStaging()
	defer os.RemoveAll(s.dir) //nolint:errcheck // GC removes what is left
	if err != nil {
		return err
	}
	untracked, leftOut, err := s.addAll(ctx, ignore, w.attributes.SkippedFilters)
	if err != nil {
		return err
	}
	base.Uncommitted = leftOut
	tree, err := s.git.Output(ctx, "write-tree")
	if err != nil {
		return err
	}
	tree = strings.TrimSpace(tree)
	headTree, err := w.Tree(ctx, base.Commit)
	if err != nil || tree == headTree {
		return err
	}
	if err := w.copyTree(ctx, s, tree, headTree); err != nil {
		return err
	}
	head := ids.Commit(base.Commit)
	commit, err := objects.Of(w).Commit(ctx, ids.Tree(tree), head, snapshotMessage)
	if err != nil {
		return err
	}
	changes, err := objects.Of(w).Changes(ctx, head, commit)
	if err != nil {
		return err
	}
	base.Commit, err = w.Sign(ctx, string(commit))
	if err != nil {
		return err
	}
	base.Snapshot = &Snapshot{Of: string(head)}
	for _, c := range changes {
		if _, isUntracked := slices.BinarySearch(untracked, c.Path); isUntracked {
			base.Snapshot.Untracked = append(base.Snapshot.Untracked, c.Path)
		} else {
			base.Snapshot.Changed = append(base.Snapshot.Changed, c.Path)
		}
	}
	if err := w.fetchLFS(ctx, w.origin, nil, base.Commit); err != nil {
		return err
	}
	return w.fetchSubmodules(ctx, w.origin, base.Commit, "")
}

// staging is the user's git on their working tree, with a copy of their index, and
// a folder of its own for new objects.
type staging struct {
	dir string
	git git.Cmd
}

// newStaging makes one in the store. The caller removes its folder, after an error too.
func (w *Workspace) newStaging() (s staging, err error) {
	s.dir, err = os.MkdirTemp(w.store.path(tempFolder), "staging-")
	if err != nil {
		return s, err
	}
	index := filepath.Join(s.dir, "index")
	objectsDir := filepath.Join(s.dir, "objects")
	// A split index would have its shared part written beside the user's.
	s.git = w.local.git.Config("core.splitIndex=false")
	// Settings can come from variables, and a filter may need any. The other
	// variables of git could name another repository, as they do in a hook.
	s.git.Env = slices.DeleteFunc(slices.Clone(w.cfg.Env), func(v string) bool {
		isSetting := strings.HasPrefix(v, "GIT_CONFIG_") || strings.HasPrefix(v, "GIT_ATTR_")
		return strings.HasPrefix(v, "GIT_") && !isSetting
	})
	s.git = s.git.Setenv("GIT_INDEX_FILE="+index, "GIT_OBJECT_DIRECTORY="+objectsDir)
	return s, errors.Join(
		os.MkdirAll(filepath.Join(objectsDir, "info"), 0o700),
		os.WriteFile(filepath.Join(objectsDir, "info", "alternates"), []byte(filepath.Join(w.local.common, "objects")+"\n"), 0o600),
		copyIndex(filepath.Join(w.local.own, "index"), index))
}

// copyIndex keeps the index's time, by which git knows to look again at a file
// that was edited in the instant that it was added.
func copyIndex(from, to string) error {
	file, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, time.Time{}, info.ModTime()))
}

func (s staging) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := s.git.Output(ctx, args...)
	return git.Fields(out), err
}

// addAll stages every change but the untracked files in ignore. It returns those that it took,
// sorted, and the nested repositories and submodules whose changes no commit here can hold.
func (s staging) addAll(ctx context.Context, ignore, skippedFilters []string) (untracked, leftOut []string, err error) {
	unmerged, err := s.list(ctx, "diff-files", "-z", "--name-only", "--diff-filter=U", "--ignore-submodules")
	if err != nil {
		return nil, nil, err
	}
	if len(unmerged) > 0 {
		return nil, nil, fmt.Errorf("%w: %q has a conflict: resolve it and `git add` it, or abort the merge", ErrNoBase, unmerged[0])
	}
	others, err := s.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, nil, err
	}
	for _, path := range others {
		if strings.HasSuffix(path, "/") {
			leftOut = append(leftOut, path)
		} else if !slices.Contains(ignore, path) {
			untracked = append(untracked, path)
		}
	}
	slices.Sort(untracked)
	adder, err := s.requiringFilters(ctx, untracked, skippedFilters)
	if err != nil {
		return nil, nil, err
	}
	if _, err := adder.Output(ctx, "add", "--update"); err != nil {
		return nil, nil, err
	}
	if _, err := adder.Input(nulEnded(untracked)).Output(ctx, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, nil, err
	}
	dirty, err := s.list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=none")
	return untracked, append(leftOut, dirty...), err
}

// requiringFilters returns a git that fails where the user's would take a file as it
// is because its filter is missing or broken, as git-crypt's is in a locked clone.
func (s staging) requiringFilters(ctx context.Context, untracked, skipped []string) (git.Cmd, error) {
	modified, err := s.list(ctx, "ls-files", "-z", "--modified")
	if err != nil {
		return s.git, err
	}
	out, err := s.git.Input(nulEnded(slices.Concat(modified, untracked))).Output(ctx, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return s.git, err
	}
	cmd := s.git
	seen := append([]string{"unspecified", "unset", "set", ""}, skipped...)
	for answer := range slices.Chunk(git.Fields(out), 3) { // path, attribute, value
		if name := answer[len(answer)-1]; !slices.Contains(seen, name) {
			seen = append(seen, name)
			cmd = cmd.Config("filter." + name + ".required=true")
		}
	}
	return cmd, nil
}

func nulEnded(paths []string) string {
	var b strings.Builder
	for _, path := range paths {
		b.WriteString(path + "\x00")
	}
	return b.String()
}

// copyTree copies to the store, durably, the objects of a staged tree that known lacks.
func (w *Workspace) copyTree(ctx context.Context, s staging, tree, known string) error {
	pack, err := os.Create(filepath.Join(s.dir, "pack"))
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := s.git.Input(tree+"\n^"+known+"\n").Stream(ctx, pack, "pack-objects", "--quiet", "--revs", "--stdout"); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	start := time.Now()
	indexer := w.store.git
	indexer.Stdin = pack
	if _, err := indexer.Output(ctx, "index-pack", "--stdin"); err != nil {
		return err
	}
	return errors.Join(w.db.Adopt(start), w.db.Sync())
}
