package mission_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

// files is a tree.
type files map[string]string

type simCommit struct{ tree, parent, message string }

// simRepo is a repository in memory, which merges whole files. A crash loses
// every commit that was not kept.
type simRepo struct {
	// delivering sees each commit that a branch is about to move to.
	delivering func(from, to string)

	mu       sync.Mutex
	base     string
	trees    map[string]files
	commits  map[string]simCommit
	kept     map[string]bool
	branches map[string]string
	made     int
}

func newSimRepo() *simRepo {
	r := &simRepo{trees: map[string]files{}, commits: map[string]simCommit{}, kept: map[string]bool{}, branches: map[string]string{}}
	r.base = r.commit(files{"README": "hello"}, "", "base")
	r.kept[r.base] = true
	return r
}

func (r *simRepo) tree(f files) string {
	id := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, f)))[:40]
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trees[id] = f
	return id
}

func (r *simRepo) commit(f files, parent, message string) string {
	id, _ := r.Commit(context.Background(), ids.Tree(r.tree(f)), ids.Commit(parent), message)
	return string(id)
}

// get panics on a commit that is lost, which fails the task that asked.
func (r *simRepo) get(commit string) simCommit {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.commits[commit]
	if !ok {
		panic("the commit " + commit + " was not durable")
	}
	return c
}

func (r *simRepo) files(commit string) files {
	tree := r.get(commit).tree
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.trees[tree])
}

// history lists the commits on the base, newest first.
func (r *simRepo) history(commit string) []string {
	var list []string
	for ; commit != r.base; commit = r.get(commit).parent {
		list = append(list, commit)
	}
	return list
}

func (r *simRepo) crash() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.commits, func(id string, _ simCommit) bool { return !r.kept[id] })
}

func (r *simRepo) ID() string  { return "sim" }
func (r *simRepo) URL() string { return "sim" }

func (r *simRepo) FetchWorkingTree(context.Context, ...string) (workspace.Base, error) {
	return workspace.Base{}, workspace.ErrNoBase
}

func (r *simRepo) Fetch(_ context.Context, ref string) (workspace.Base, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if commit := r.branches[strings.TrimPrefix(ref, "refs/heads/")]; commit != "" {
		return workspace.Base{Commit: commit, Ref: ref}, nil
	}
	if strings.HasPrefix(ref, "refs/heads/") {
		return workspace.Base{}, workspace.ErrNoBase
	}
	return workspace.Base{Commit: r.base, Ref: "main"}, nil
}

func (r *simRepo) Tree(_ context.Context, commit ids.Commit) (ids.Tree, error) {
	return ids.Tree(r.get(string(commit)).tree), nil
}

func (r *simRepo) Commit(_ context.Context, tree ids.Tree, parent ids.Commit, message string) (ids.Commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.made++
	id := fmt.Sprintf("%012d", r.made)
	r.commits[id] = simCommit{string(tree), string(parent), message}
	return ids.Commit(id), nil
}

// edit is a file before and after a change. No simulated unit deletes one.
type edit struct{ Old, New string }

func (r *simRepo) edits(from, to ids.Commit) map[string]edit {
	before, edits := r.files(string(from)), map[string]edit{}
	for path, text := range r.files(string(to)) {
		if before[path] != text {
			edits[path] = edit{before[path], text}
		}
	}
	return edits
}

func (r *simRepo) merge(onto ids.Commit, edits map[string]edit) (_ ids.Tree, conflicts []string) {
	tree := r.files(string(onto))
	for _, path := range slices.Sorted(maps.Keys(edits)) {
		if e := edits[path]; tree[path] == e.Old || tree[path] == e.New {
			tree[path] = e.New
		} else {
			tree[path] = "<<<<<<< ours\n" + tree[path] + "=======\n" + e.New + ">>>>>>> theirs\n"
			conflicts = append(conflicts, path)
		}
	}
	return ids.Tree(r.tree(tree)), conflicts
}

func (r *simRepo) Merge(_ context.Context, onto, from, to ids.Commit) (ids.Tree, []string, error) {
	tree, conflicts := r.merge(onto, r.edits(from, to))
	return tree, conflicts, nil
}

func (r *simRepo) Pick(_ context.Context, from, to ids.Commit, paths []string) (ids.Tree, error) {
	edits := r.edits(from, to)
	maps.DeleteFunc(edits, func(path string, _ edit) bool { return !slices.Contains(paths, path) })
	tree, _ := r.merge(from, edits)
	return tree, nil
}

// Write relies on a simulated file's id being its content.
func (r *simRepo) Write(_ context.Context, onto ids.Commit, written []objects.File) (ids.Tree, error) {
	tree := r.files(string(onto))
	for _, file := range written {
		tree[file.Path] = file.ID + string(file.Content)
		if file.Mode == "" {
			delete(tree, file.Path)
		}
	}
	return ids.Tree(r.tree(tree)), nil
}

func (r *simRepo) Changes(_ context.Context, from, to ids.Commit) ([]objects.Change, error) {
	var changes []objects.Change
	for path, e := range r.edits(from, to) {
		c := objects.Change{Path: path, NewMode: "100644", NewID: e.New}
		if e.Old != "" {
			c.OldMode, c.OldID = "100644", e.Old
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (r *simRepo) Patch(_ context.Context, from, to ids.Commit) ([]byte, error) {
	return json.Marshal(r.edits(from, to))
}

func (r *simRepo) Diff(ctx context.Context, from, to ids.Commit) (string, error) {
	patch, err := r.Patch(ctx, from, to)
	return string(patch), err
}

func (r *simRepo) PatchID(ctx context.Context, from, to ids.Commit) (string, error) {
	return r.Diff(ctx, from, to)
}

func (r *simRepo) ApplyPatch(_ context.Context, onto ids.Commit, patch []byte) (ids.Tree, error) {
	var edits map[string]edit
	if err := json.Unmarshal(patch, &edits); err != nil {
		return "", err
	}
	if tree, conflicts := r.merge(onto, edits); len(conflicts) == 0 {
		return tree, nil
	}
	return "", objects.ErrPatch
}

func (r *simRepo) Files(_ context.Context, commit ids.Commit) ([]string, error) {
	return slices.Sorted(maps.Keys(r.files(string(commit)))), nil
}

func (r *simRepo) ReadFile(_ context.Context, commit ids.Commit, path string) ([]byte, error) {
	if text, ok := r.files(string(commit))[path]; ok {
		return []byte(text), nil
	}
	return nil, fs.ErrNotExist
}

func (r *simRepo) Context(context.Context, ids.Commit) (objects.Project, error) {
	return objects.Project{}, nil
}

func (r *simRepo) Keep(_ context.Context, _ string, commits ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range commits {
		for ; !r.kept[id]; id = r.commits[id].parent {
			r.kept[id] = true
		}
	}
	return nil
}

var errNoRemote = errors.New("a simulated run is not portable")

func (r *simRepo) Share(context.Context, string, ...string) error  { return errNoRemote }
func (r *simRepo) Obtain(context.Context, string, ...string) error { return errNoRemote }
func (r *simRepo) Unshare(context.Context, string) error           { return errNoRemote }

func (r *simRepo) FetchTags(context.Context) error { return nil }

func (r *simRepo) Subjects(context.Context, ids.Commit, int) ([]string, error) { return nil, nil }

func (r *simRepo) Signing() string                                       { return "" }
func (r *simRepo) CheckSigning(context.Context) error                    { return nil }
func (r *simRepo) Sign(_ context.Context, commit string) (string, error) { return commit, nil }

func (r *simRepo) CheckName(context.Context, string) error   { return nil }
func (r *simRepo) CheckBranch(context.Context, string) error { return nil }

func (r *simRepo) Deliver(_ context.Context, branch, commit string) error {
	r.mu.Lock()
	from := r.branches[branch]
	r.mu.Unlock()
	if from != "" && from != r.base && !slices.Contains(r.history(commit), from) {
		return workspace.ErrMoved
	}
	r.mu.Lock()
	r.branches[branch] = commit
	r.mu.Unlock()
	r.delivering(from, commit)
	return nil
}

func (r *simRepo) Replace(_ context.Context, branch, was, commit string) error {
	r.mu.Lock()
	moved := r.branches[branch] != was
	if !moved {
		r.branches[branch] = commit
	}
	r.mu.Unlock()
	if moved {
		return workspace.ErrMoved
	}
	r.delivering(was, commit)
	return nil
}

func (r *simRepo) Log(_ context.Context, tip ids.Commit, others ...ids.Commit) ([]objects.Logged, error) {
	var log []objects.Logged
	for _, commit := range r.history(string(tip)) {
		if slices.Contains(others, ids.Commit(commit)) {
			break
		}
		log = append(log, objects.Logged{Commit: ids.Commit(commit), Parents: []ids.Commit{ids.Commit(r.get(commit).parent)}})
	}
	slices.Reverse(log)
	return log, nil
}

func (r *simRepo) Recommit(ctx context.Context, original ids.Commit, tree ids.Tree, parent ids.Commit) (ids.Commit, error) {
	return r.Commit(ctx, tree, parent, r.get(string(original)).message)
}

// Near has nothing to tell, as a simulated repository has no folders.
func (r *simRepo) Near(context.Context, ids.Commit, []string, string) (string, error) { return "", nil }

func (r *simRepo) IsPlainMerge(context.Context, objects.Logged) (bool, error) {
	return false, errors.New("a simulated commit has one parent")
}
