// Package repo is a run's view of its repository: the calls that a run makes on
// a workspace and on its objects. They are interfaces so that a simulation can
// stand in for git.
package repo

import (
	"context"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// Repo is a repository.
type Repo struct {
	Objects
	Store Store
}

// Of returns the repository of a workspace.
func Of(ws *workspace.Workspace) Repo { return Repo{Objects: objects.Of(ws), Store: ws} }

// Objects is what a run needs of an [objects.Store].
type Objects interface {
	Tree(ctx context.Context, commit ids.Commit) (ids.Tree, error)
	Files(ctx context.Context, commit ids.Commit) ([]string, error)
	ReadFile(ctx context.Context, commit ids.Commit, path string) ([]byte, error)
	Context(ctx context.Context, commit ids.Commit) (objects.Project, error)
	Near(ctx context.Context, commit ids.Commit, globs []string, task string) (string, error)
	Changes(ctx context.Context, from, to ids.Commit) ([]objects.Change, error)
	Diff(ctx context.Context, from, to ids.Commit) (string, error)
	Patch(ctx context.Context, from, to ids.Commit) ([]byte, error)
	PatchID(ctx context.Context, from, to ids.Commit) (string, error)
	Merge(ctx context.Context, onto, from, to ids.Commit) (tree ids.Tree, conflicts []string, err error)
	ApplyPatch(ctx context.Context, onto ids.Commit, patch []byte) (ids.Tree, error)
	Pick(ctx context.Context, from, to ids.Commit, paths []string) (ids.Tree, error)
	Write(ctx context.Context, onto ids.Commit, files []objects.File) (ids.Tree, error)
	Commit(ctx context.Context, tree ids.Tree, parent ids.Commit, message string) (ids.Commit, error)
	Recommit(ctx context.Context, original ids.Commit, tree ids.Tree, parent ids.Commit) (ids.Commit, error)
	Log(ctx context.Context, tip ids.Commit, others ...ids.Commit) ([]objects.Logged, error)
	Subjects(ctx context.Context, tip ids.Commit, commits int) ([]string, error)
	IsPlainMerge(ctx context.Context, c objects.Logged) (bool, error)
}

// Store is what a run needs of a [workspace.Workspace], which names commits by
// plain strings, as its users get them from git.
type Store interface {
	ID() string
	URL() string
	Fetch(ctx context.Context, ref string) (workspace.Base, error)
	FetchWorkingTree(ctx context.Context, ignore ...string) (workspace.Base, error)
	FetchTags(ctx context.Context) error
	Keep(ctx context.Context, run string, commits ...string) error
	Share(ctx context.Context, run string, commits ...string) error
	Obtain(ctx context.Context, run string, commits ...string) error
	Unshare(ctx context.Context, run string) error
	Signing() string
	CheckSigning(ctx context.Context) error
	Sign(ctx context.Context, commit string) (string, error)
	CheckName(ctx context.Context, branch string) error
	CheckBranch(ctx context.Context, branch string) error
	Deliver(ctx context.Context, branch, commit string) error
	Replace(ctx context.Context, branch, was, commit string) error
}

// Has reports whether the commit is on this machine.
func (r Repo) Has(ctx context.Context, commit ids.Commit) bool {
	_, err := r.Tree(ctx, commit)
	return err == nil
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
