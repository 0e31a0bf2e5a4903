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
	"sync"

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
	id, _ := r.Commit(context.Background(), r.tree(f), parent, message)
	return id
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

func (r *simRepo) Fetch(context.Context, string) (workspace.Base, error) {
	return workspace.Base{Commit: r.base, Ref: "main"}, nil
}

func (r *simRepo) Tree(_ context.Context, commit string) (string, error) {
	return r.get(commit).tree, nil
}

func (r *simRepo) Commit(_ context.Context, tree, parent, message string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.made++
	id := fmt.Sprintf("%012d", r.made)
	r.commits[id] = simCommit{tree, parent, message}
	return id, nil
}

// edit is a file before and after a change. No simulated unit deletes one.
type edit struct{ Old, New string }

func (r *simRepo) edits(from, to string) map[string]edit {
	before, edits := r.files(from), map[string]edit{}
	for path, text := range r.files(to) {
		if before[path] != text {
			edits[path] = edit{before[path], text}
		}
	}
	return edits
}

func (r *simRepo) merge(onto string, edits map[string]edit) workspace.Merge {
	var merge workspace.Merge
	tree := r.files(onto)
	for _, path := range slices.Sorted(maps.Keys(edits)) {
		if e := edits[path]; tree[path] == e.Old || tree[path] == e.New {
			tree[path] = e.New
		} else {
			tree[path] = "<<<<<<< ours\n" + tree[path] + "=======\n" + e.New + ">>>>>>> theirs\n"
			merge.Conflicts = append(merge.Conflicts, path)
		}
	}
	merge.Tree = r.tree(tree)
	return merge
}

func (r *simRepo) Apply(_ context.Context, onto, from, to string) (workspace.Merge, error) {
	return r.merge(onto, r.edits(from, to)), nil
}

func (r *simRepo) Pick(_ context.Context, from, to string, paths []string) (string, error) {
	edits := r.edits(from, to)
	maps.DeleteFunc(edits, func(path string, _ edit) bool { return !slices.Contains(paths, path) })
	return r.merge(from, edits).Tree, nil
}

func (r *simRepo) Changes(_ context.Context, from, to string) ([]workspace.Change, error) {
	var changes []workspace.Change
	for path, e := range r.edits(from, to) {
		c := workspace.Change{Path: path, NewMode: "100644", NewID: e.New}
		if e.Old != "" {
			c.OldMode, c.OldID = "100644", e.Old
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (r *simRepo) Patch(_ context.Context, from, to string) ([]byte, error) {
	return json.Marshal(r.edits(from, to))
}

func (r *simRepo) Diff(ctx context.Context, from, to string) (string, error) {
	patch, err := r.Patch(ctx, from, to)
	return string(patch), err
}

func (r *simRepo) PatchID(ctx context.Context, from, to string) (string, error) {
	return r.Diff(ctx, from, to)
}

func (r *simRepo) ApplyPatch(_ context.Context, onto string, patch []byte) (string, error) {
	var edits map[string]edit
	if err := json.Unmarshal(patch, &edits); err != nil {
		return "", err
	}
	if merge := r.merge(onto, edits); len(merge.Conflicts) == 0 {
		return merge.Tree, nil
	}
	return "", workspace.ErrPatch
}

func (r *simRepo) Files(_ context.Context, commit string) ([]string, error) {
	return slices.Sorted(maps.Keys(r.files(commit))), nil
}

func (r *simRepo) ReadFile(_ context.Context, commit, path string) ([]byte, error) {
	if text, ok := r.files(commit)[path]; ok {
		return []byte(text), nil
	}
	return nil, fs.ErrNotExist
}

func (r *simRepo) Context(context.Context, string) (workspace.Project, error) {
	return workspace.Project{}, nil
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

func (r *simRepo) CheckBranch(context.Context, string) error { return nil }

func (r *simRepo) Deliver(_ context.Context, branch, commit string) error {
	r.mu.Lock()
	from := r.branches[branch]
	r.branches[branch] = commit
	r.mu.Unlock()
	if r.delivering != nil {
		r.delivering(from, commit)
	}
	return nil
}
