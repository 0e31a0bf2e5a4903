package workspace

import (
	"context"
	"errors"
	"os"

	"github.com/muster/muster/internal/rmtree"
)

// Ignored names up to 20 of the files that were made since Setup and that an
// ignore rule keeps out of a snapshot, as in "a.csv (.gitignore:3: *.csv)". A new
// folder of which nothing is taken counts once. exclude is [SnapshotOptions.Exclude].
func (c *Checkout) Ignored(ctx context.Context, exclude []string) ([]string, error) {
	if c.tree == nil {
		return nil, errReleased
	}
	return c.tree.Ignored(ctx, c.tree, exclude)
}

// Interim is the snapshot of a checkout that is still in use.
type Interim struct {
	Commit, Tree string
	// Ignored is as [Checkout.Ignored] returns it.
	Ignored []string
}

// SnapshotInUse is [Checkout.Snapshot] while processes may still be writing to
// the checkout, which it leaves as it is. It copies the changed files to a folder
// that it makes in scratch, which those processes must not reach. It may fail if
// a file goes or shrinks meanwhile.
func (c *Checkout) SnapshotInUse(ctx context.Context, scratch string, opts SnapshotOptions) (interim Interim, err error) {
	if c.tree == nil {
		return Interim{}, errReleased
	}
	slot, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return Interim{}, err
	}
	defer func() { err = errors.Join(err, rmtree.Remove(slot)) }()
	settled := &Checkout{w: c.w, want: c.want}
	settled.tree, err = c.tree.CopyChanges(ctx, slot, opts.Exclude)
	if err != nil {
		return Interim{}, err
	}
	interim.Commit, interim.Tree, err = settled.Snapshot(ctx, opts)
	if err != nil {
		return Interim{}, err
	}
	interim.Ignored, err = c.tree.Ignored(ctx, settled.tree, opts.Exclude)
	return interim, err
}
