package workspace

import (
	"context"
	"time"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
)

// The tests of package objects need a fetched repository, so they are among this
// package's. These methods take ids as the strings that plain git prints.

type Merge struct {
	Tree      string
	Conflicts []string
}

func (w *Workspace) Apply(ctx context.Context, onto, from, to string) (Merge, error) {
	tree, conflicts, err := objects.Of(w).Merge(ctx, ids.Commit(onto), ids.Commit(from), ids.Commit(to))
	return Merge{string(tree), conflicts}, err
}

func (w *Workspace) ApplyPatch(ctx context.Context, onto string, patch []byte) (string, error) {
	tree, err := objects.Of(w).ApplyPatch(ctx, ids.Commit(onto), patch)
	return string(tree), err
}

func (w *Workspace) Pick(ctx context.Context, from, to string, paths []string) (string, error) {
	tree, err := objects.Of(w).Pick(ctx, ids.Commit(from), ids.Commit(to), paths)
	return string(tree), err
}

func (w *Workspace) Commit(ctx context.Context, tree, parent, message string) (string, error) {
	commit, err := objects.Of(w).Commit(ctx, ids.Tree(tree), ids.Commit(parent), message)
	return string(commit), err
}

func (w *Workspace) Context(ctx context.Context, commit string) (objects.Project, error) {
	return objects.Of(w).Context(ctx, ids.Commit(commit))
}

func (w *Workspace) Changes(ctx context.Context, from, to string) ([]objects.Change, error) {
	return objects.Of(w).Changes(ctx, ids.Commit(from), ids.Commit(to))
}

func (w *Workspace) Diff(ctx context.Context, from, to string) (string, error) {
	return objects.Of(w).Diff(ctx, ids.Commit(from), ids.Commit(to))
}

func (w *Workspace) Patch(ctx context.Context, from, to string) ([]byte, error) {
	return objects.Of(w).Patch(ctx, ids.Commit(from), ids.Commit(to))
}

func (w *Workspace) PatchID(ctx context.Context, from, to string) (string, error) {
	return objects.Of(w).PatchID(ctx, ids.Commit(from), ids.Commit(to))
}

// Forget calls the function of that name on the workspace's folder.
func (w *Workspace) Forget(_ context.Context, run string) error { return Forget(w.cfg.Dir, run) }

// Pass makes it seem that Setup, or the work after it, has taken d more.
func (c *Checkout) Pass(d time.Duration) {
	c.w.loans.mu.Lock()
	defer c.w.loans.mu.Unlock()
	c.loan.since = c.loan.since.Add(-d)
}

// Waiting counts the callers that wait for a lent checkout.
func (w *Workspace) Waiting() int {
	w.loans.mu.Lock()
	defer w.loans.mu.Unlock()
	return len(w.loans.waiting)
}

// Swept counts the entries that were looked at in the checkout, by this loan and earlier ones.
func (c *Checkout) Swept() int64 { return c.tree.Swept() }

// SetMakeTime makes it seem that making a checkout took d.
func (w *Workspace) SetMakeTime(d time.Duration) {
	w.loans.mu.Lock()
	defer w.loans.mu.Unlock()
	w.loans.makeTime = d
}
