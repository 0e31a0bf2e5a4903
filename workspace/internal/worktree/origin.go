package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// originLink names the first commit that the trees in one folder were given.
//
// In a new tree, whatever is as it was in that commit gets one time in the past,
// the same in every tree, so that a cache that compares times hits in them all.
// Every other file gets the time at which it is written. So at one path, two
// contents never share a time, and within a tree's life times only go forward.
const originLink = "origin"

// originAge keeps the shared time clear of the tools that distrust a recent one.
const originAge = time.Hour

// ForgetOrigin lets the next new tree in pool choose the commit whose files share their times.
func ForgetOrigin(pool string) { _ = os.Remove(filepath.Join(pool, originLink)) }

// origin returns the origin's tree and the time for its files. Without one, new
// trees are only slower to test in.
func (t *Tree) origin(ctx context.Context) (odb.ID, time.Time) {
	link := filepath.Join(filepath.Dir(t.slot), originLink)
	if err := os.Symlink(t.state.Commit.String(), link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", time.Time{}
	}
	// The status before and after shows that the name and the time are of one link.
	before, err := lstat(unix.AT_FDCWD, link)
	name, _ := os.Readlink(link)
	if after, _ := lstat(unix.AT_FDCWD, link); err != nil || before != after {
		return "", time.Time{}
	}
	var tree odb.ID
	commit, err := t.store.DB.Parse(name)
	if err == nil {
		tree, err = t.store.DB.TreeOf(ctx, commit)
	}
	if err != nil {
		return "", time.Time{}
	}
	return tree, time.Unix(0, before.mtime).Add(-originAge)
}

// originals returns, for each of n's entries, the origin's entry of that name, if it has one.
func (r *restorer) originals(n *node, origin odb.ID) ([]odb.Entry, error) {
	if origin == "" {
		return nil, nil
	}
	entries, err := r.db.Entries(r.ctx, origin)
	found := make([]odb.Entry, len(n.kids))
	for i := range n.kids {
		if at, ok := slices.BinarySearchFunc(entries, n.kids[i].Entry, odb.Compare); ok {
			found[i] = entries[at]
		}
	}
	return found, err
}

func setTime(dir int, name string, to time.Time) error {
	at := unix.NsecToTimespec(to.UnixNano())
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}
