// Package repo is a run's view of its repository: the calls of a workspace that
// a run makes, with commits and trees as their own types. Package workspace
// names both by plain strings, as its users get them from git.
package repo

import (
	"context"

	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// Store is what a run needs of a [workspace.Workspace]. Simulations have another.
type Store interface {
	ID() string
	URL() string
	Fetch(ctx context.Context, ref string) (workspace.Base, error)
	FetchTags(ctx context.Context) error
	Tree(ctx context.Context, commit string) (string, error)
	Files(ctx context.Context, commit string) ([]string, error)
	ReadFile(ctx context.Context, commit, path string) ([]byte, error)
	Context(ctx context.Context, commit string) (workspace.Project, error)
	Changes(ctx context.Context, from, to string) ([]workspace.Change, error)
	Diff(ctx context.Context, from, to string) (string, error)
	Patch(ctx context.Context, from, to string) ([]byte, error)
	PatchID(ctx context.Context, from, to string) (string, error)
	Apply(ctx context.Context, onto, from, to string) (workspace.Merge, error)
	ApplyPatch(ctx context.Context, onto string, patch []byte) (string, error)
	Pick(ctx context.Context, from, to string, paths []string) (string, error)
	Commit(ctx context.Context, tree, parent, message string) (string, error)
	Keep(ctx context.Context, run string, commits ...string) error
	Share(ctx context.Context, run string, commits ...string) error
	Obtain(ctx context.Context, run string, commits ...string) error
	Unshare(ctx context.Context, run string) error
	CheckBranch(ctx context.Context, branch string) error
	Deliver(ctx context.Context, branch, commit string) error
}

// Repo is a repository. Each method is the workspace's of that name.
type Repo struct{ Store Store }

func (r Repo) Tree(ctx context.Context, commit ids.Commit) (ids.Tree, error) {
	tree, err := r.Store.Tree(ctx, string(commit))
	return ids.Tree(tree), err
}

// Has reports whether the commit is on this machine.
func (r Repo) Has(ctx context.Context, commit ids.Commit) bool {
	_, err := r.Tree(ctx, commit)
	return err == nil
}

func (r Repo) Files(ctx context.Context, commit ids.Commit) ([]string, error) {
	return r.Store.Files(ctx, string(commit))
}

func (r Repo) ReadFile(ctx context.Context, commit ids.Commit, path string) ([]byte, error) {
	return r.Store.ReadFile(ctx, string(commit), path)
}

func (r Repo) Context(ctx context.Context, commit ids.Commit) (workspace.Project, error) {
	return r.Store.Context(ctx, string(commit))
}

func (r Repo) Changes(ctx context.Context, from, to ids.Commit) ([]workspace.Change, error) {
	return r.Store.Changes(ctx, string(from), string(to))
}

func (r Repo) Diff(ctx context.Context, from, to ids.Commit) (string, error) {
	return r.Store.Diff(ctx, string(from), string(to))
}

func (r Repo) Patch(ctx context.Context, from, to ids.Commit) ([]byte, error) {
	return r.Store.Patch(ctx, string(from), string(to))
}

func (r Repo) PatchID(ctx context.Context, from, to ids.Commit) (string, error) {
	return r.Store.PatchID(ctx, string(from), string(to))
}

// Merge is the workspace's Apply. In a conflict, the tree holds both sides
// between markers.
func (r Repo) Merge(ctx context.Context, onto, from, to ids.Commit) (tree ids.Tree, conflicts []string, err error) {
	merge, err := r.Store.Apply(ctx, string(onto), string(from), string(to))
	return ids.Tree(merge.Tree), merge.Conflicts, err
}

func (r Repo) ApplyPatch(ctx context.Context, onto ids.Commit, patch []byte) (ids.Tree, error) {
	tree, err := r.Store.ApplyPatch(ctx, string(onto), patch)
	return ids.Tree(tree), err
}

func (r Repo) Pick(ctx context.Context, from, to ids.Commit, paths []string) (ids.Tree, error) {
	tree, err := r.Store.Pick(ctx, string(from), string(to), paths)
	return ids.Tree(tree), err
}

func (r Repo) Commit(ctx context.Context, tree ids.Tree, parent ids.Commit, message string) (ids.Commit, error) {
	commit, err := r.Store.Commit(ctx, string(tree), string(parent), message)
	return ids.Commit(commit), err
}

// Keep makes a commit durable, as it must be before the ledger names it. That of
// a portable run is pushed as well.
func (r Repo) Keep(ctx context.Context, run string, portable bool, commit ids.Commit) error {
	if err := r.Store.Keep(ctx, run, string(commit)); err != nil || !portable {
		return err
	}
	return r.Store.Share(ctx, run, string(commit))
}

func (r Repo) Deliver(ctx context.Context, branch string, commit ids.Commit) error {
	return r.Store.Deliver(ctx, branch, string(commit))
}
