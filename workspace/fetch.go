package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/git"
)

// Base is where a run starts.
type Base struct {
	Commit        string `json:"commit"`
	Ref           string `json:"ref"` // what it was resolved from
	DefaultBranch string `json:"default_branch"`
	// Branch is the branch that Ref names, without refs/heads/ or a remote's
	// name. It is empty for a tag, a commit or a detached HEAD.
	Branch string `json:"branch,omitempty"`
	// Uncommitted names the changes in a local working tree that the default base leaves out.
	Uncommitted []string `json:"uncommitted,omitempty"`
	// Snapshot is set if Commit was made of a working tree; see [Workspace.FetchWorkingTree].
	Snapshot *Snapshot `json:"snapshot,omitempty"`
}

// Fetch asks the repository what ref names now, and copies that commit, its
// history and its submodules to the store, with the tags and the default
// branch. The empty ref is a local working tree's HEAD, or else the default
// branch. It refuses, by name, a submodule that it cannot fetch, and a file in
// Git LFS whose object it cannot ([ErrLFSObject]).
func (w *Workspace) Fetch(ctx context.Context, ref string) (Base, error) {
	if strings.HasPrefix(ref, "-") || strings.ContainsFunc(ref, unicode.IsControl) || strings.ContainsAny(ref, ":*") {
		return Base{}, fmt.Errorf("%w: %q is not the name of a branch, tag or commit", ErrNoBase, ref)
	}
	var base Base
	var uncommitted []string
	g, gctx := errgroup.WithContext(ctx)
	if ref == "" && w.origin.local() && !w.local.bare {
		g.Go(func() (err error) {
			uncommitted, err = w.local.uncommitted(gctx)
			return err
		})
	}
	g.Go(func() (err error) {
		base, err = w.fetchBase(gctx, ref)
		return err
	})
	if err := g.Wait(); err != nil {
		return Base{}, err
	}
	base.Uncommitted = uncommitted
	w.fetched.Store(true)
	return base, nil
}

func (w *Workspace) fetchBase(ctx context.Context, ref string) (base Base, err error) {
	conn, err := w.connect(ctx, w.origin, false)
	if err != nil {
		return Base{}, err
	}
	refs, err := conn.listTips(ctx, cmp.Or(ref, "HEAD"))
	if err != nil {
		return Base{}, err
	}
	if w.origin.local() {
		base, err = w.local.resolve(ctx, ref)
		if err == nil {
			err = conn.download(ctx, fetchedRef("base", base.Ref), base.Commit)
		}
	} else {
		base, err = conn.fetchRemote(ctx, refs, ref)
	}
	if err == nil {
		err = conn.copyTags(ctx, refs, base.DefaultBranch, base.Commit)
	}
	if err == nil {
		err = w.fetchLFS(ctx, w.origin, &conn, base.Commit)
	}
	if err == nil {
		err = w.fetchSubmodules(ctx, w.origin, base.Commit, "")
	}
	return base, err
}

// branchOf returns the branch that a ref's full name stands for, or "".
func branchOf(ref string) string {
	if rest, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
		_, branch, _ := strings.Cut(rest, "/")
		return branch
	}
	if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return branch
	}
	return ""
}

func (conn connection) list(ctx context.Context, patterns ...string) (git.Refs, error) {
	out, err := conn.run(ctx, "", slices.Concat([]string{"ls-remote", "--symref"}, conn.source(), patterns)...)
	return git.ParseRefs(out), err
}

// branchTips returns the commit of each branch.
func branchTips(refs git.Refs) map[string]string {
	tips := map[string]string{}
	for name, id := range refs.IDs {
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			tips[branch] = id
		}
	}
	return tips
}

func remoteDefault(refs git.Refs) string {
	return cmp.Or(refs.Head, likelyDefault("", slices.Collect(maps.Keys(branchTips(refs)))))
}

func (conn connection) fetchRemote(ctx context.Context, refs git.Refs, ref string) (_ Base, err error) {
	for _, id := range refs.IDs {
		if len(id) != 40 {
			return Base{}, fmt.Errorf("%s uses SHA-256 ids, which work only in a local repository: clone it and name the clone", conn.to.clean)
		}
	}
	tips := slices.Collect(maps.Values(branchTips(refs)))
	base := Base{DefaultBranch: remoteDefault(refs)}
	base.Ref = cmp.Or(ref, base.DefaultBranch)
	name := "refs/heads/" + base.Ref
	if ref != "" {
		name = refs.First(ref, "refs/tags/"+ref, name, "refs/heads/"+strings.TrimPrefix(ref, "origin/"))
	}
	id := refs.IDs[name]
	base.Branch = branchOf(name)
	if name == "HEAD" {
		base.Branch = refs.Head
	}
	mark := fetchedRef("base", base.Ref)
	switch {
	case id != "":
		err = conn.download(ctx, mark, id)
	case len(ref) == 40 && git.IsHex(ref):
		id = ref
		err = conn.downloadAny(ctx, mark, "refs/heads/*", ref)
	case len(ref) >= 4 && git.IsHex(ref) && len(tips) > 0: // only git can tell what a short id stands for
		id = ref
		err = conn.download(ctx, mark, tips...)
	default:
		return Base{}, noBase(conn.to.clean, ref)
	}
	if err == nil {
		base.Commit, err = peel(ctx, conn.w.store.git, id)
	}
	if base.Commit == "" && (err == nil || errors.Is(err, errNoObject)) {
		err = noBase(conn.to.clean, ref)
	}
	return base, err
}

// download copies objects and their history, durably. The ref mark then names
// the last of them, which tells later fetches what they need not ask for.
func (conn connection) download(ctx context.Context, mark string, ids ...string) error {
	s := conn.w.store
	last := ids[len(ids)-1]
	lock, err := s.lock(ctx, fetchLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	deepen := conn.hasMoreHistory()
	if len(ids) == 1 && s.get(mark) == last && !deepen {
		return os.Chtimes(s.path(mark), time.Time{}, time.Now()) // its age is what GC goes by
	}
	if err := remove(s.path("shallow.lock")); err != nil { // of a fetch that was killed
		return err
	}
	start := time.Now()
	args := []string{"fetch", "--quiet", "--stdin", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--update-shallow"}
	if deepen {
		args = append(args, "--unshallow")
	}
	if _, err := conn.run(ctx, strings.Join(ids, "\n")+"\n", append(args, conn.source()...)...); err != nil {
		return err
	}
	if err := errors.Join(conn.w.db.Adopt(start), conn.w.db.Sync()); err != nil {
		return err
	}
	if count, _ := s.packs(); count > maxPacks {
		conn.w.packing.TryGo(func() error { return s.joinPacks(context.WithoutCancel(ctx)) })
	}
	return s.put(mark, last)
}

// hasMoreHistory reports whether the store's history ends at a commit where the
// local repository's does not, as after `git fetch --unshallow` there.
func (conn connection) hasMoreHistory() bool {
	ends := strings.Fields(conn.w.store.get("shallow"))
	if len(ends) == 0 || conn.to.clean != conn.w.local.dir {
		return false
	}
	theirs, _ := os.ReadFile(filepath.Join(conn.w.local.common, "shallow")) // a whole repository has none
	return slices.ContainsFunc(ends, func(end string) bool { return !strings.Contains(string(theirs), end) })
}

// downloadAny is download for commits that may not be at a ref's tip. From a
// server that gives out only tips, it takes the refs that match pattern.
func (conn connection) downloadAny(ctx context.Context, mark, pattern string, commits ...string) error {
	err := conn.download(ctx, mark, commits...)
	if !errors.Is(err, errNoObject) {
		return err
	}
	if err := conn.downloadRefs(ctx, mark, pattern); err != nil {
		return err
	}
	if conn.w.checkCommits(ctx, commits...) != nil {
		return err
	}
	return conn.w.store.put(mark, commits[len(commits)-1])
}

func (conn connection) downloadRefs(ctx context.Context, mark, pattern string) error {
	refs, err := conn.list(ctx, pattern)
	if err != nil || len(refs.IDs) == 0 {
		return err
	}
	return conn.download(ctx, mark, slices.Sorted(maps.Values(refs.IDs))...)
}
