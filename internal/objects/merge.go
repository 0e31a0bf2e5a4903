package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// Merge merges the changes between from and to into onto, three ways. The
// commits need not be related. A conflict is not an error. As in git, the merge
// attributes of onto apply; one that names a driver of its own gets the usual merge.
//
// In a conflict, the tree holds both sides between markers, and conflicts holds
// the paths. After one whose change was left out of the tree, because it would
// put raw content under a git filter, comes that reason in brackets.
func (s *Store) Merge(ctx context.Context, onto, from, to ids.Commit) (_ ids.Tree, conflicts []string, err error) {
	trees, err := s.trees(ctx, onto, from, to)
	if err != nil {
		return "", nil, err
	}
	ours := trees[0]
	tree, conflicts, err := s.combine(ctx, ours, trees[1], trees[2])
	if err == nil {
		tree, err = s.Attributes.KeepOurs(ctx, ours, tree, conflicts)
	}
	if err != nil {
		return "", nil, err
	}
	err = s.Attributes.CheckFilters(ctx, ours, tree)
	if found, refused := errors.AsType[attributes.FilterError](err); refused {
		for _, u := range found {
			conflicts = append(conflicts, fmt.Sprintf("%s (left out: it is under the git filter %q, which does not run here)", u.Path, u.Filter))
		}
		tree, err = s.Attributes.Withhold(ctx, ours, tree, found)
	}
	if err != nil {
		return "", nil, err
	}
	return ids.Tree(tree.String()), conflicts, nil
}

// combine starts git only if both sides touched a path.
func (s *Store) combine(ctx context.Context, ours, base, theirs odb.ID) (tree odb.ID, conflicts []string, err error) {
	if ours == base || ours == theirs {
		return theirs, nil, nil
	}
	var changes []odb.Change
	if err := s.DB.Diff(ctx, base, theirs, func(c odb.Change) { changes = append(changes, c) }); err != nil {
		return "", nil, err
	}
	edits := make([]odb.Entry, len(changes))
	for i, c := range changes {
		now, blocked, err := s.DB.Lookup(ctx, ours, c.Path)
		if err != nil {
			return "", nil, err
		}
		if blocked || now != c.Old {
			return s.mergeWithGit(ctx, ours, base, theirs)
		}
		edits[i] = odb.Entry{Name: c.Path, Mode: c.New.Mode, ID: c.New.ID}
	}
	tree, err = s.DB.Edit(ctx, ours, edits)
	return tree, nil, err
}

// FixedIdent makes a commit's id depend on its content alone. Conflict markers name such commits.
const FixedIdent = "Muster <muster@localhost> 0 +0000"

// mergeWithGit has git merge three trees. Before 2.40 it takes the base only from history, so it is given one.
func (s *Store) mergeWithGit(ctx context.Context, ours, base, theirs odb.ID) (tree odb.ID, conflicts []string, err error) {
	root, err := s.DB.WriteCommit(base, "", FixedIdent, "base")
	if err != nil {
		return "", nil, err
	}
	left, leftErr := s.DB.WriteCommit(ours, root, FixedIdent, "landed")
	right, rightErr := s.DB.WriteCommit(theirs, root, FixedIdent, "incoming")
	var paths []string // a file that one side renamed is merged under its new name
	note := func(c odb.Change) { paths = append(paths, c.Path) }
	if err := cmp.Or(leftErr, rightErr, s.DB.Diff(ctx, base, ours, note), s.DB.Diff(ctx, base, theirs, note)); err != nil {
		return "", nil, err
	}
	start := time.Now()
	var out string
	err = s.Attributes.ForMerge(ctx, ours, paths, func(cmd git.Cmd) (err error) {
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
	tree, err = s.DB.Parse(merged)
	return tree, conflicts, errors.Join(err, s.DB.Adopt(start))
}

// Pick returns the tree of from with only the given files or folders as they are in to.
func (s *Store) Pick(ctx context.Context, from, to ids.Commit, paths []string) (ids.Tree, error) {
	trees, err := s.trees(ctx, from, to)
	if err != nil {
		return "", err
	}
	edits := make([]odb.Entry, len(paths))
	for i, path := range paths {
		edits[i], _, err = s.DB.Lookup(ctx, trees[1], path)
		if err != nil {
			return "", err
		}
		edits[i].Name = path
	}
	tree, err := s.DB.Edit(ctx, trees[0], edits)
	return ids.Tree(tree.String()), err
}
