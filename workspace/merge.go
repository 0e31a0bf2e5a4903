package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/workspace/internal/attributes"
	"github.com/muster/muster/workspace/internal/git"
	"github.com/muster/muster/workspace/internal/odb"
)

// Tree returns a commit's tree.
func (w *Workspace) Tree(ctx context.Context, commit string) (string, error) {
	trees, err := w.trees(ctx, commit)
	if err != nil {
		return "", err
	}
	return trees[0].String(), nil
}

// Commit makes a commit by the user, or by Muster if git does not know the
// user. The parent may be empty. Call Keep to make it durable.
func (w *Workspace) Commit(ctx context.Context, tree, parent, message string) (string, error) {
	trees, err := w.trees(ctx, tree)
	if err != nil {
		return "", err
	}
	var parentID odb.ID
	if parent != "" {
		parentID, err = w.db.Parse(parent)
		if err != nil {
			return "", err
		}
		if err := w.db.IsCommit(ctx, parentID); err != nil {
			return "", err
		}
	}
	id, err := w.writeCommit(trees[0], parentID, message)
	return id.String(), err
}

// Merge is the result of Apply.
type Merge struct {
	Tree string `json:"tree"` // in a conflict, it holds both sides between markers
	// Conflicts holds paths. After one whose change was left out of Tree, because
	// it would put raw content under a git filter, comes that reason in brackets.
	Conflicts []string `json:"conflicts,omitempty"`
}

// Apply merges the changes between from and to into onto, three ways. The
// commits need not be related. A conflict is not an error. As in git, the merge
// attributes of onto apply; one that names a driver of its own gets the usual merge.
func (w *Workspace) Apply(ctx context.Context, onto, from, to string) (Merge, error) {
	trees, err := w.trees(ctx, onto, from, to)
	if err != nil {
		return Merge{}, err
	}
	ours := trees[0]
	tree, conflicts, err := w.combine(ctx, ours, trees[1], trees[2])
	if err != nil {
		return Merge{}, err
	}
	err = w.attributes.CheckFilters(ctx, ours, tree)
	if found, refused := errors.AsType[attributes.FilterError](err); refused {
		for _, u := range found {
			conflicts = append(conflicts, fmt.Sprintf("%s (left out: it is under the git filter %q, which does not run here)", u.Path, u.Filter))
		}
		tree, err = w.attributes.Withhold(ctx, ours, tree, found)
	}
	if err != nil {
		return Merge{}, err
	}
	return Merge{tree.String(), conflicts}, nil
}

// combine starts git only if both sides touched a path.
func (w *Workspace) combine(ctx context.Context, ours, base, theirs odb.ID) (tree odb.ID, conflicts []string, err error) {
	if ours == base || ours == theirs {
		return theirs, nil, nil
	}
	var changes []odb.Change
	if err := w.db.Diff(ctx, base, theirs, func(c odb.Change) { changes = append(changes, c) }); err != nil {
		return "", nil, err
	}
	edits := make([]odb.Entry, len(changes))
	for i, c := range changes {
		now, blocked, err := w.db.Lookup(ctx, ours, c.Path)
		if err != nil {
			return "", nil, err
		}
		if blocked || now != c.Old {
			return w.merge(ctx, ours, base, theirs)
		}
		edits[i] = odb.Entry{Name: c.Path, Mode: c.New.Mode, ID: c.New.ID}
	}
	tree, err = w.db.Edit(ctx, ours, edits)
	return tree, nil, err
}

// fixedIdent makes a commit's id depend on its content alone. Conflict markers name such commits.
const fixedIdent = "Muster <muster@localhost> 0 +0000"

// merge has git merge three trees. Before 2.40 it takes the base only from history, so it is given one.
func (w *Workspace) merge(ctx context.Context, ours, base, theirs odb.ID) (tree odb.ID, conflicts []string, err error) {
	root, err := w.db.WriteCommit(base, "", fixedIdent, "base")
	if err != nil {
		return "", nil, err
	}
	left, leftErr := w.db.WriteCommit(ours, root, fixedIdent, "landed")
	right, rightErr := w.db.WriteCommit(theirs, root, fixedIdent, "incoming")
	var paths []string // a file that one side renamed is merged under its new name
	note := func(c odb.Change) { paths = append(paths, c.Path) }
	if err := cmp.Or(leftErr, rightErr, w.db.Diff(ctx, base, ours, note), w.db.Diff(ctx, base, theirs, note)); err != nil {
		return "", nil, err
	}
	start := time.Now()
	var out string
	err = w.attributes.ForMerge(ctx, ours, paths, func(cmd git.Cmd) (err error) {
		out, err = cmd.Output(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", left.String(), right.String())
		return err
	})
	// Status 1 is a conflict only if a tree was printed.
	merged, conflicts, ok := git.ParseMerge(out)
	if !ok || err != nil && !git.Exited(err, 1) {
		return "", nil, fmt.Errorf("merge: %w", cmp.Or(err, fmt.Errorf("git printed %.100q", out)))
	}
	if err != nil && len(conflicts) == 0 {
		conflicts = []string{"."}
	}
	tree, err = w.db.Parse(merged)
	return tree, conflicts, errors.Join(err, w.db.Adopt(start))
}

// Pick returns the tree of from with only the given files or folders as they are in to.
func (w *Workspace) Pick(ctx context.Context, from, to string, paths []string) (string, error) {
	trees, err := w.trees(ctx, from, to)
	if err != nil {
		return "", err
	}
	edits := make([]odb.Entry, len(paths))
	for i, path := range paths {
		edits[i], _, err = w.db.Lookup(ctx, trees[1], path)
		if err != nil {
			return "", err
		}
		edits[i].Name = path
	}
	tree, err := w.db.Edit(ctx, trees[0], edits)
	return tree.String(), err
}
