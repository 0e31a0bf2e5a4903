package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/workspace/internal/attributes"
	"github.com/muster/muster/workspace/internal/git"
	"github.com/muster/muster/workspace/internal/odb"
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
func (w *Workspace) Changes(ctx context.Context, from, to string) (changes []Change, err error) {
	trees, err := w.trees(ctx, from, to)
	if err != nil {
		return nil, err
	}
	err = w.db.Diff(ctx, trees[0], trees[1], func(c odb.Change) {
		changes = append(changes, Change{c.Path, c.Old.Mode.String(), c.New.Mode.String(), c.Old.ID.String(), c.New.ID.String()})
	})
	return changes, err
}

// diff runs in the bare store, where git reads no attributes.
func (w *Workspace) diff(ctx context.Context, out io.Writer, from, to string, options ...string) error {
	trees, err := w.trees(ctx, from, to)
	if err != nil || trees[0] == trees[1] {
		return err
	}
	args := append([]string{"diff-tree", "-r", "-p", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, options...)
	return w.store.git.Stream(ctx, out, append(args, trees[0].String(), trees[1].String())...)
}

// Diff returns a unified diff for a reader, as valid UTF-8. No .gitattributes
// can hide a file from it. Past 64 MiB it is cut short, and says so.
func (w *Workspace) Diff(ctx context.Context, from, to string) (string, error) {
	out := git.Capped{Limit: 64 << 20}
	if err := w.diff(ctx, &out, from, to, "--find-renames"); err != nil {
		return "", err
	}
	text := strings.ToValidUTF8(out.String(), "\uFFFD")
	if out.Dropped > 0 {
		text += fmt.Sprintf("\n[the diff is cut short: %d more bytes]\n", out.Dropped)
	}
	return text, nil
}

// Patch returns the changes in a form that ApplyPatch can apply in any store.
func (w *Workspace) Patch(ctx context.Context, from, to string) ([]byte, error) {
	var out bytes.Buffer
	err := w.diff(ctx, &out, from, to, "--binary", "--full-index")
	return out.Bytes(), err
}

// PatchID digests the changes. The same edit has the same id wherever in a file
// it falls and whatever surrounds it. White space counts.
func (w *Workspace) PatchID(ctx context.Context, from, to string) (string, error) {
	var out strings.Builder
	if err := w.diff(ctx, &out, from, to, "-U0", "--full-index", "--no-indent-heuristic"); err != nil {
		return "", err
	}
	return git.PatchID(out.String()), nil
}

var diskTrouble = regexp.MustCompile(`No space left|quota exceeded|Input/output error|Read-only file system|unable to (write|create)`)

// ApplyPatch returns the tree of onto with a patch applied, merged as by
// [Workspace.Apply] where it must be. It fails with [ErrPatch] if the patch
// conflicts, or would put raw content under a git filter.
func (w *Workspace) ApplyPatch(ctx context.Context, onto string, patch []byte) (string, error) {
	trees, err := w.trees(ctx, onto)
	if err != nil {
		return "", err
	}
	if len(patch) == 0 {
		return trees[0].String(), nil
	}
	start := time.Now()
	var tree odb.ID
	err = w.attributes.ForIndex(ctx, trees[0], func(cmd git.Cmd) (err error) {
		tree, err = w.applyToIndex(ctx, cmd, patch)
		return err
	})
	if err != nil {
		return "", err
	}
	err = w.attributes.CheckFilters(ctx, trees[0], tree)
	if _, refused := errors.AsType[attributes.FilterError](err); refused {
		err = fmt.Errorf("%w: %w", ErrPatch, err)
	}
	if err != nil {
		return "", err
	}
	return tree.String(), w.db.Adopt(start)
}

func (w *Workspace) applyToIndex(ctx context.Context, cmd git.Cmd, patch []byte) (odb.ID, error) {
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
	return w.db.Parse(strings.TrimSpace(out))
}

// Count returns how many commits to has that from has not.
func (w *Workspace) Count(ctx context.Context, from, to string) (int, error) {
	if err := w.checkCommits(ctx, from, to); err != nil || from == to {
		return 0, err
	}
	out, err := w.store.git.Output(ctx, "rev-list", "--count", from+".."+to)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}
