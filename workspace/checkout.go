package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gofrs/flock"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/workspace/internal/odb"
	"github.com/muster/muster/workspace/internal/worktree"
)

// Checkout is a folder that holds one commit, lent to one caller until Release.
// It has a throwaway .git, so that `git status`, `diff` and `log` work in it.
// Its methods are for one goroutine, and for when no process is left running in it.
type Checkout struct {
	Dir      string   // the only path that its user needs to write
	Commit   string   // what it held when it was lent
	Readable []string // what git in Dir must be able to read, at the same path: the store's objects
	// Life is a name that lasts while Dir is recycled. Under one Life, a file
	// that changes always gets a later modification time.
	Life string

	w      *Workspace
	home   string
	lock   *flock.Flock
	tree   *worktree.Tree // nil once it is given back
	commit odb.ID
	stamp  string
}

var errReleased = errors.New("the checkout was given back")

// Acquire lends a checkout that holds exactly commit, and what Setup made.
// Checkouts of different pools (safe names such as "work" and "proof") share no
// writable folder. Unchanged files keep their modification times, and those of
// the pool's first commit start with the same time in each of its checkouts.
//
// stamp names the set-up that the caller wants: any text that changes when
// Setup must run again (see [Workspace.Fingerprint]), or "" for none. What was
// made under another stamp is removed.
func (w *Workspace) Acquire(ctx context.Context, commit, pool, stamp string) (*Checkout, error) {
	return w.AcquireWith(ctx, commit, AcquireOptions{Pool: pool, Stamp: stamp})
}

// AcquireOptions says which checkout to lend.
type AcquireOptions struct {
	// Pool and Stamp are as for [Workspace.Acquire].
	Pool  string
	Stamp string
	// Base is the branch that the checkout's .git shows.
	Base Branch
}

// AcquireWith is [Workspace.Acquire] with more options.
func (w *Workspace) AcquireWith(ctx context.Context, commit string, opts AcquireOptions) (*Checkout, error) {
	pool, stamp := opts.Pool, opts.Stamp
	if err := ledger.CheckName(pool); err != nil {
		return nil, fmt.Errorf("the pool of checkouts: %w", err)
	}
	id, err := w.db.Parse(commit)
	if err != nil {
		return nil, err
	}
	if err := w.db.IsCommit(ctx, id); err != nil {
		return nil, err
	}
	c := &Checkout{Commit: commit, Readable: []string{w.db.Dir()}, w: w, commit: id}
	if stamp != "" {
		c.stamp = digest(stamp)
	}
	if c.home, c.lock, err = w.claim(ctx, pool, id, c.stamp); err == nil {
		c.tree = worktree.Open(w.treeStore(opts.Base), c.home)
		c.Dir = c.tree.Dir()
		if err = c.tree.Reset(ctx, id, c.stamp); err == nil {
			c.Life = c.tree.Life()
			return c, nil
		}
		if ctx.Err() != nil {
			err = errors.Join(err, c.Release())
		} else { // whatever is wrong with it goes too
			err = errors.Join(err, c.Discard())
		}
	}
	return nil, fmt.Errorf("check out %.12s: %w", commit, err)
}

// NeedsSetup reports whether the caller must run Setup, then call SetupDone.
func (c *Checkout) NeedsSetup() bool { return c.tree != nil && c.stamp != "" && !c.tree.Ready() }

// SetupDone records that Setup succeeded. The ignored paths that exist now,
// but for those in exclude, are kept for later users with the same stamp.
// Anything else that Setup changed stays for this use only, is left out of
// Snapshot, and makes the next user run Setup again.
func (c *Checkout) SetupDone(ctx context.Context, exclude []string) error {
	if c.tree == nil {
		return errReleased
	}
	return c.tree.SetupDone(ctx, exclude)
}

// ResetSetup removes the kept paths, which may be tainted, and makes the
// checkout hold exactly its commit again. NeedsSetup is then true, given a stamp.
func (c *Checkout) ResetSetup(ctx context.Context) error {
	if c.tree == nil {
		return errReleased
	}
	if err := c.tree.ForgetSetup(); err != nil {
		return err
	}
	return c.tree.Reset(ctx, c.commit, c.stamp)
}

// SnapshotOptions says how to take a snapshot.
type SnapshotOptions struct {
	Message string
	// Exclude lists slash paths, files or folders, whose changes are left out.
	Exclude []string
	// Check, if set, is given each new or changed file (a symlink's target),
	// one at a time, before any git object is written. Its error ends the
	// snapshot and is returned as it is.
	Check func(path string, content io.Reader) error
}

// Snapshot commits the checkout's files as a child of c.Commit, or returns
// c.Commit if nothing changed. Ignored untracked files, kept paths, special
// files and any .git are left out. Call [Workspace.Keep] to make it durable.
// An error of origin code means that what is in the folder cannot be committed.
func (c *Checkout) Snapshot(ctx context.Context, opts SnapshotOptions) (commit, tree string, err error) {
	if c.tree == nil {
		return "", "", errReleased
	}
	treeID, err := c.tree.Snapshot(ctx, opts.Exclude, opts.Check)
	if err != nil {
		return "", "", err
	}
	id := c.commit
	old, err := c.w.db.TreeOf(ctx, id)
	if err == nil && old != treeID {
		id, err = c.w.writeCommit(treeID, id, cmp.Or(opts.Message, "Snapshot"))
	}
	if err != nil {
		return "", "", err
	}
	return id.String(), treeID.String(), nil
}

// Release gives the checkout back; it is cleaned when it is next lent. Calls
// after the first Release or Discard do nothing.
func (c *Checkout) Release() error {
	if c.tree == nil {
		return nil
	}
	c.tree = nil
	return c.lock.Unlock()
}

// Discard deletes the checkout, with its kept paths, in place of Release.
func (c *Checkout) Discard() error {
	if c.tree == nil {
		return nil
	}
	c.tree = nil
	return errors.Join(worktree.Delete(c.home), c.lock.Unlock())
}
