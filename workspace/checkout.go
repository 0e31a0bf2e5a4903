package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/workspace/internal/worktree"
)

// Checkout is a folder that holds one commit, lent to one caller until Release.
// It has a throwaway .git, so that `git status`, `diff` and `log` work in it.
// Its methods are for one goroutine, and for when no process is left running in it.
type Checkout struct {
	Dir      string   // named as a clone is; with Home, the only path that its user needs to write
	Commit   string   // what it held when it was lent
	Readable []string // what git in Dir must be able to read, at the same path: the store's objects
	// Life is a name that lasts while Dir is recycled. Under one Life, a file
	// that changes always gets a later modification time.
	Life string
	// Home is a home folder that lasts as long as what Setup made. It is empty
	// when Setup has to run, and is "" without a stamp.
	Home string

	w       *Workspace
	slot    string
	loan    *loan
	tree    *worktree.Tree // nil once it is given back
	watcher *exec.Cmd      // while it is marked
	want    worktree.Want
	private bool
}

var errReleased = errors.New("the checkout was given back")

// Acquire lends a checkout that holds exactly commit, and what Setup made.
// Checkouts of different pools (safe names such as "work" and "proof") share no
// writable folder. Unchanged files keep their modification times, and those of
// the pool's first commit start with the same time in each of its checkouts.
//
// stamp names the set-up that the caller wants: any text that changes when
// Setup must run again (see [Workspace.Fingerprint]), or "" for none. What was
// made under another stamp is removed, as is all that was written after Setup.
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
	// Occasion lets callers share one run of Setup. One that gives the same
	// occasion, commit, stamp and base may get a checkout just as that run left it,
	// with all that it did to tracked files and to .git. With "", none does.
	Occasion string
	// Clean refuses what any other run of Setup made.
	Clean bool
	// Unread is nearly as strict. It takes the ignored paths and the home folder of a
	// run on this occasion that looked at nothing in which its commit differs: see
	// [Checkout.NoteReads].
	Unread bool
	// Mounted says that commands have Dir and Home as mounts, at paths that are the
	// same for every checkout. Callers can then have a copy of another's run of Setup,
	// and in a large checkout with no Setup only the folders that were written to are
	// swept. Nothing may write to a file of Dir through a hard link outside it.
	Mounted bool
	// UserExcludes puts the user's own ignore rules in the checkout's .git, so that
	// `git add -A` there passes over what a snapshot does. A fresh clone has none.
	UserExcludes bool
	// Use names what the caller will do after Setup, such as its command. Others
	// that this checkout would serve then wait for it in place of readying another:
	// while it is being made, and after that while checkouts come back faster than that takes.
	// They do not if this use took longer than that the last time, nor if it is "".
	Use string
	// Keep says that this run of Setup may be wanted again. While the checkout is
	// one of the last two such to be given back, a caller that has to run Setup
	// gets another, unless the pool is full.
	Keep bool
}

// AcquireWith is [Workspace.Acquire] with more options.
func (w *Workspace) AcquireWith(ctx context.Context, commit string, opts AcquireOptions) (*Checkout, error) {
	if err := ledger.CheckName(opts.Pool); err != nil {
		return nil, fmt.Errorf("the pool of checkouts: %w", err)
	}
	id, err := w.db.Parse(commit)
	if err != nil {
		return nil, err
	}
	if err := w.db.IsCommit(ctx, id); err != nil {
		return nil, err
	}
	c := &Checkout{Commit: commit, Readable: []string{w.db.Dir()}, w: w, want: opts.want(id, w.rules.excludes())}
	if err := c.open(ctx, opts); err != nil {
		return nil, fmt.Errorf("check out %.12s: %w", commit, err)
	}
	c.Readable = append(c.Readable, w.lfsReadable()...)
	return c, nil
}

// want includes the user's ignore rules, which decide what is kept of Setup.
func (o AcquireOptions) want(commit odb.ID, excludes string) worktree.Want {
	want := worktree.Want{Commit: commit, Clean: o.Clean, Unread: o.Unread, Mounted: o.Mounted}
	if o.Stamp != "" {
		want.Stamp = digest(o.Stamp, excludes, strconv.FormatBool(o.UserExcludes))
	}
	if o.Stamp != "" && o.Occasion != "" {
		want.Occasion = digest(o.Occasion, o.Base.Name, o.Base.Commit)
	}
	return want
}

func (c *Checkout) open(ctx context.Context, opts AcquireOptions) (err error) {
	r := &request{pool: filepath.Join(c.w.store.root, checkoutsFolder, opts.Pool), want: c.want, keep: opts.Keep, shares: map[*worktree.Run]worktree.Share{}}
	if opts.Use != "" {
		r.use = digest(opts.Pool, opts.Use)
	}
	c.loan, err = c.w.claim(ctx, r)
	if err != nil {
		return err
	}
	c.slot = c.loan.slot
	err = deleteIfMarked(c.slot)
	if c.loan.rested != nil {
		c.tree = c.loan.rested.Reopen(c.w.treeStore(opts))
	} else {
		c.tree = worktree.Open(c.w.treeStore(opts), c.slot)
	}
	if err != nil {
		return errors.Join(err, c.abandon())
	}
	c.Dir = c.tree.Dir()
	if c.want.Stamp != "" {
		c.Home = c.tree.HomeDir()
	}
	switch err := c.tree.Prepare(ctx, c.want, c.loan.run); {
	case err == nil:
		c.Life = c.tree.Life()
		c.w.loans.prepared(c.loan, c.tree, c.NeedsSetup())
		return nil
	case ctx.Err() != nil:
		return errors.Join(err, c.abandon())
	default: // whatever is wrong with it goes too
		return errors.Join(err, c.Discard())
	}
}

// NeedsSetup reports whether the caller must run Setup, then call SetupDone.
// The checkout then holds nothing but its commit.
func (c *Checkout) NeedsSetup() bool { return c.tree != nil && c.want.Stamp != "" && !c.tree.Ready() }

// IsClean reports whether the checkout holds nothing of a run of Setup on
// another commit or occasion.
func (c *Checkout) IsClean() bool { return c.tree != nil && (c.tree.Exact() || !c.tree.Ready()) }

// SetupDone records that Setup succeeded, and seals Dir and Home. What is added
// to them from now on is removed before the next use, and a change to what Setup
// made has it run again. What it changed is left out of Snapshot, unless the
// caller writes that file too.
//
// The ignored paths that exist now, but for those in exclude, can serve other
// commits with the same stamp, if Setup changed nothing else in Dir but .git.
func (c *Checkout) SetupDone(ctx context.Context, exclude []string) error {
	if c.tree == nil {
		return errReleased
	}
	if err := c.tree.SetupDone(ctx, exclude); err != nil {
		return err
	}
	return c.w.loans.setupDone(ctx, c.loan, c.tree, c.private)
}

// KeepPrivate, before SetupDone, lets no other checkout copy this run of Setup.
// Call ResetSetup before Release, so that the next user does not get it either.
func (c *Checkout) KeepPrivate() { c.private = true }

// NoteReads calls run, which runs one command of Setup, and notes what that looks at
// in Dir. Only a run whose commands all went through it serves [AcquireOptions.Unread].
func (c *Checkout) NoteReads(command string, run func()) {
	if c.tree == nil {
		run()
		return
	}
	c.tree.NoteReads(command, run)
}

// ResetSetup removes all that Setup made, and makes the checkout hold exactly
// its commit again. NeedsSetup is then true, given a stamp.
func (c *Checkout) ResetSetup(ctx context.Context) error {
	if c.tree == nil {
		return errReleased
	}
	if err := c.tree.ForgetSetup(); err != nil {
		return err
	}
	return c.tree.Prepare(ctx, c.want, nil)
}

// Rewritten lists the tracked files that Setup changed or removed, sorted. It
// is empty unless the checkout is clean.
func (c *Checkout) Rewritten() []string {
	if c.tree == nil {
		return nil
	}
	return c.tree.Rewritten()
}

// PutBack gives tracked files, by slash path, the content that they have in the
// commit. Any change to them after that is part of Snapshot.
func (c *Checkout) PutBack(ctx context.Context, paths []string) error {
	if c.tree == nil {
		return errReleased
	}
	return c.tree.PutBack(ctx, paths)
}

// TracksFile reports whether the commit has a file or a link at a slash path.
func (c *Checkout) TracksFile(path string) bool { return c.tree != nil && c.tree.Tracks(path, false) }

// TracksFolder reports whether the commit has a folder or a submodule at a slash path.
func (c *Checkout) TracksFolder(path string) bool { return c.tree != nil && c.tree.Tracks(path, true) }

// Tick waits for the file system's clock to move, and returns its time. Only
// what is written to Dir or Home from now on has a ctime at or after that.
func (c *Checkout) Tick() (time.Time, error) {
	if c.tree == nil {
		return time.Time{}, errReleased
	}
	return c.tree.Tick()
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
	// Rewritten takes in the files of [Checkout.Rewritten]. It is for a checkout
	// that nothing has written to since Setup.
	Rewritten bool
	// SkipRefused leaves as they are in the commit the paths that cannot be
	// committed, and those for which Check gives an error of origin code or
	// policy, where otherwise they would fail the snapshot.
	SkipRefused bool
}

// Snapshot commits the checkout's files as a child of c.Commit, or returns
// c.Commit if nothing changed. Ignored untracked files, kept paths, special
// files and any .git are left out. Call [Workspace.Keep] to make it durable.
// An error of origin code means that what is in the folder cannot be committed.
func (c *Checkout) Snapshot(ctx context.Context, opts SnapshotOptions) (commit, tree string, err error) {
	if c.tree == nil {
		return "", "", errReleased
	}
	take := c.tree.Snapshot
	if opts.Rewritten {
		take = c.tree.SnapshotRewritten
	}
	treeID, err := take(ctx, worktree.SnapshotOptions{Exclude: opts.Exclude, Check: opts.Check, SkipRefused: opts.SkipRefused})
	if err != nil {
		return "", "", err
	}
	id := c.want.Commit
	old, err := c.w.db.TreeOf(ctx, id)
	if err == nil && old != treeID {
		id, err = objects.Of(c.w).WriteCommit(treeID, id, cmp.Or(opts.Message, "Snapshot"))
	}
	if err != nil {
		return "", "", err
	}
	return id.String(), treeID.String(), nil
}

// Release gives the checkout back; it is cleaned when it is next lent, or now
// after MarkSecrets. Calls after the first Release or Discard do nothing.
func (c *Checkout) Release() error {
	if c.tree == nil {
		return nil
	}
	if c.watcher != nil && c.clearSecrets() != nil {
		return c.Discard()
	}
	tree := c.tree
	c.tree = nil
	return c.w.loans.end(c.loan, tree)
}

// abandon gives the checkout back, and leaves its next user to find out from the disk what it holds.
func (c *Checkout) abandon() error {
	c.tree.Close()
	c.tree = nil
	return c.w.loans.end(c.loan, nil)
}

// Discard deletes the checkout, with its kept paths, in place of Release.
func (c *Checkout) Discard() error {
	if c.tree == nil {
		return nil
	}
	err := worktree.Delete(c.slot)
	c.stopWatcher()
	return errors.Join(err, c.abandon())
}
