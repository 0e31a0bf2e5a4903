package worktree

import (
	"context"
	"time"

	"github.com/muster/muster/internal/odb"
)

// Share is how much of a run of Setup a [Want] may have.
type Share int

// The shares, from least to most.
const (
	Nothing Share = iota
	// Part is the ignored paths and the home folder.
	Part
	Whole
)

// Run is what one run of Setup left in a tree. It never changes, so any goroutine
// may use it, even while the tree is lent: whoever copies it checks each file
// against the seal. A nil Run offers nothing.
type Run struct {
	db        *odb.DB
	dir, home string
	// want is what Setup ran for. Of a run that an earlier process left, only the stamp is known.
	want Want
	// whole says that the tree has not been reset since.
	whole bool
	// ready, kept and exclude are as in the tree's state and [Tree.SetupDone].
	ready   bool
	kept    []string
	exclude []string
	seal    *seal
	reads   *reads
}

// Run returns the run of Setup that the tree holds, if it is known to hold one.
func (t *Tree) Run() *Run { return t.run }

// storedRun returns the part of a run that the state and the seal on the disk describe.
func (t *Tree) storedRun() *Run {
	s := loadSeal(t.slot, &t.state.root)
	if s == nil {
		return nil
	}
	return t.newRun(Want{Stamp: t.state.Stamp}, s)
}

func (t *Tree) newRun(want Want, s *seal) *Run {
	return &Run{db: t.store.DB, dir: t.Dir(), home: t.HomeDir(), want: want, ready: t.state.Ready, kept: t.state.kept, seal: s}
}

// part returns what is left of r in a tree that has moved to another commit.
func (r *Run) part() *Run {
	rest := *r
	rest.whole = false
	return &rest
}

// IsWhole reports whether r is all that Setup did for w's own commit and occasion.
func (r *Run) IsWhole(w Want) bool { return r != nil && r.whole && r.want.SameRun(w) }

// Offers returns the most of r that w may have.
func (r *Run) Offers(ctx context.Context, w Want) Share {
	switch {
	case r.IsWhole(w):
		return Whole
	case r.offersPart(ctx, w):
		return Part
	}
	return Nothing
}

func (r *Run) offersPart(ctx context.Context, w Want) bool {
	if r == nil || !r.ready || w.Clean || r.want.Stamp != w.Stamp {
		return false
	}
	return !w.Unread || w.Occasion != "" && w.Occasion == r.want.Occasion && r.reads.missAll(ctx, r.db, r.want.Commit, w.Commit)
}

// IsLarge reports whether a copy of r takes room that is worth freeing.
func (r *Run) IsLarge() bool { return r.seal.entries > 300 || r.seal.bytes > 20<<20 }

// CopyTime is a guess at how long it takes to copy r, and later to remove the copy.
// An entry costs what it does on an idle ext4, or more if even sealing it was slow.
func (r *Run) CopyTime() time.Duration {
	const statsPerCopy = 20
	perEntry := max(60*time.Microsecond, statsPerCopy*r.seal.statTime)
	return time.Duration(r.seal.entries)*perEntry + time.Duration(r.seal.bytes)*time.Nanosecond
}
