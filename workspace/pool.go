package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/workspace/internal/worktree"
)

// claim locks the pool's idle checkout that is least work to turn into want,
// or else a place for a new one. A process that dies lets go of its locks.
func (w *Workspace) claim(ctx context.Context, pool string, want worktree.Want) (path string, lock *flock.Flock, err error) {
	dir := filepath.Join(w.store.root, checkoutsFolder, pool)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	for {
		existing := w.nearestFirst(ctx, dir, want)
		for i := range len(existing) + w.cfg.MaxCheckouts {
			slot := i - len(existing)
			if slot < 0 {
				slot = existing[i]
			}
			path = filepath.Join(dir, strconv.Itoa(slot))
			lock = flock.New(path + ".lock")
			if ok, err := lock.TryLock(); ok || err != nil {
				return path, lock, err
			}
		}
		select {
		case <-ctx.Done():
			return "", nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// slots returns the numbers of the checkouts in dir.
func slots(dir string) (found []int) {
	for _, name := range names(dir) {
		if slot, err := strconv.Atoi(name); err == nil {
			found = append(found, slot)
		}
	}
	return found
}

// nearestFirst orders the checkouts in dir, lent or not. Setup costs more than any number of files.
func (w *Workspace) nearestFirst(ctx context.Context, dir string, want worktree.Want) []int {
	slots := slots(dir)
	if len(slots) < 2 {
		return slots
	}
	wanted := w.topEntries(ctx, want.Commit)
	cost := map[int]int{}
	distances := map[odb.ID]int{want.Commit: 0}
	for _, slot := range slots {
		path := filepath.Join(dir, strconv.Itoa(slot))
		has := worktree.Peek(path)
		if _, ok := distances[has.Commit]; !ok {
			distances[has.Commit] = unlike(w.topEntries(ctx, has.Commit), wanted)
		}
		cost[slot] = distances[has.Commit]
		switch {
		case want.Exact != "" && has.Commit == want.Commit && worktree.PeekExact(path) == want.Exact:
			cost[slot] = -1
		case has.Stamp != want.Stamp || want.Stamp != "" && (want.Clean || !has.Ready):
			cost[slot] += len(wanted) + 1
		}
	}
	slices.SortFunc(slots, func(a, b int) int { return cmp.Or(cmp.Compare(cost[a], cost[b]), cmp.Compare(a, b)) })
	return slots
}

// topEntries returns the top level of a commit, or nothing if the store lacks it.
func (w *Workspace) topEntries(ctx context.Context, commit odb.ID) []odb.Entry {
	if commit == "" {
		return nil
	}
	tree, err := w.db.TreeOf(ctx, commit)
	if err != nil {
		return nil
	}
	entries, _ := w.db.Entries(ctx, tree)
	return entries
}

// unlike counts the entries of want that have lacks.
func unlike(have, want []odb.Entry) (n int) {
	for _, e := range want {
		for len(have) > 0 && odb.Compare(have[0], e) < 0 {
			have = have[1:]
		}
		if len(have) == 0 || have[0] != e {
			n++
		}
	}
	return n
}
