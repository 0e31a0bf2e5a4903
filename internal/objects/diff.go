package objects

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/mission/ids"
)

// Change is a path that differs between two commits. The mode and id are empty
// on a side that lacks it. Modes are git's: "100644", "100755", "120000" or "160000".
type Change struct {
	Path    string `json:"path"`
	OldMode string `json:"old_mode,omitempty"`
	NewMode string `json:"new_mode,omitempty"`
	OldID   string `json:"old_id,omitempty"`
	NewID   string `json:"new_id,omitempty"`
}

// Changes lists what differs, in git's order. A rename is a removal and an addition.
func (s *Store) Changes(ctx context.Context, from, to ids.Commit) (changes []Change, err error) {
	trees, err := s.trees(ctx, from, to)
	if err != nil {
		return nil, err
	}
	err = s.DB.Diff(ctx, trees[0], trees[1], func(c odb.Change) {
		changes = append(changes, Change{c.Path, c.Old.Mode.String(), c.New.Mode.String(), c.Old.ID.String(), c.New.ID.String()})
	})
	return changes, err
}

// diff runs in the bare store, where git reads no attributes.
func (s *Store) diff(ctx context.Context, out io.Writer, from, to ids.Commit, options ...string) error {
	trees, err := s.trees(ctx, from, to)
	if err != nil || trees[0] == trees[1] {
		return err
	}
	args := append([]string{"diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, options...)
	return s.Git.Stream(ctx, out, append(args, trees[0].String(), trees[1].String())...)
}

// Diff returns a unified diff for a reader, as valid UTF-8. No .gitattributes
// can hide a file from it. Past 64 MiB it is cut short, and says so.
func (s *Store) Diff(ctx context.Context, from, to ids.Commit) (string, error) {
	trees, err := s.trees(ctx, from, to)
	if err != nil {
		return "", err
	}
	before, beforeErr := s.Attributes.Shown(ctx, trees[0], trees[1])
	after, afterErr := s.Attributes.Shown(ctx, trees[1], trees[0])
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return "", err
	}
	out := git.Capped{Limit: 64 << 20}
	if err := s.diff(ctx, &out, ids.Commit(before.String()), ids.Commit(after.String()), "--find-renames"); err != nil {
		return "", err
	}
	text := strings.ToValidUTF8(out.String(), "\uFFFD")
	if out.Dropped > 0 {
		text += fmt.Sprintf("\n[the diff is cut short: %d more bytes]\n", out.Dropped)
	}
	return text, nil
}

// Patch returns the changes in a form that ApplyPatch can apply in any store.
func (s *Store) Patch(ctx context.Context, from, to ids.Commit) ([]byte, error) {
	var out bytes.Buffer
	err := s.diff(ctx, &out, from, to, "--binary", "--full-index")
	return out.Bytes(), err
}

// PatchID digests the changes. The same edit has the same id wherever in a file
// it falls and whatever surrounds it. White space counts.
func (s *Store) PatchID(ctx context.Context, from, to ids.Commit) (string, error) {
	var out strings.Builder
	if err := s.diff(ctx, &out, from, to, "-U0", "--full-index", "--no-indent-heuristic"); err != nil {
		return "", err
	}
	return git.PatchID(out.String()), nil
}

// ErrPatch is a patch that does not apply.
var ErrPatch = errors.New("the patch does not apply")

var diskTrouble = regexp.MustCompile(`No space left|quota exceeded|Input/output error|Read-only file system|unable to (write|create)`)

// ApplyPatch returns the tree of onto with a patch applied, merged as by
// [Store.Merge] where it must be. It fails with [ErrPatch] if the patch
// conflicts, would put raw content under a git filter, or names an LFS object that is gone.
func (s *Store) ApplyPatch(ctx context.Context, onto ids.Commit, patch []byte) (ids.Tree, error) {
	trees, err := s.trees(ctx, onto)
	if err != nil {
		return "", err
	}
	if len(patch) == 0 {
		return ids.Tree(trees[0].String()), nil
	}
	start := time.Now()
	var tree odb.ID
	err = s.Attributes.ForIndex(ctx, trees[0], func(cmd git.Cmd) (err error) {
		tree, err = s.applyToIndex(ctx, cmd, patch)
		return err
	})
	if err != nil {
		return "", err
	}
	err = s.Attributes.CheckFilters(ctx, trees[0], tree)
	if err == nil && bytes.Contains(patch, []byte("oid sha256:")) {
		err = s.Attributes.EnsureObjects(ctx, trees[0], tree)
	}
	if _, refused := errors.AsType[attributes.FilterError](err); refused || errors.Is(err, lfs.ErrObject) {
		err = fmt.Errorf("%w: %w", ErrPatch, err)
	}
	if err != nil {
		return "", err
	}
	return ids.Tree(tree.String()), s.DB.Adopt(start)
}

func (s *Store) applyToIndex(ctx context.Context, cmd git.Cmd, patch []byte) (odb.ID, error) {
	apply := cmd
	apply.Stdin = bytes.NewReader(patch)
	if _, err := apply.Output(ctx, "apply", "--cached", "--3way", "--whitespace=nowarn"); err != nil {
		if e, ok := errors.AsType[*git.Error](err); ok && e.Code > 0 && !diskTrouble.MatchString(e.Stderr) {
			return "", fmt.Errorf("%w: %s", ErrPatch, git.Summary(e.Stderr))
		}
		return "", err
	}
	out, err := cmd.Output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return s.DB.Parse(strings.TrimSpace(out))
}
