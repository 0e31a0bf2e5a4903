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
)

// fullPoolPause is how often a full pool is looked at, since other processes give no word.
const fullPoolPause = 20 * time.Millisecond

// claim locks the pool's idle checkout that is least work to turn into what r wants,
// or else a place for a new one. A process that dies lets go of its locks.
func (w *Workspace) claim(ctx context.Context, r *request) (*loan, error) {
	if err := os.MkdirAll(r.pool, 0o700); err != nil {
		return nil, err
	}
	defer w.loans.stopWaiting(r)
	for {
		existing := slots(r.pool)
		w.loans.mu.Lock()
		l, pause, err := w.tryClaim(ctx, r, w.nearestFirst(ctx, r, existing))
		w.loans.setBlocked(r, pause == untilChanged)
		changed := w.loans.changed
		w.loans.mu.Unlock()
		if l != nil || err != nil {
			return l, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-changed:
		case <-time.After(pause):
		}
	}
}

// tryClaim returns a loan, or else how long to wait. The caller holds the mutex of
// the loans, so that of those who ask at one moment only the first starts Setup.
func (w *Workspace) tryClaim(ctx context.Context, r *request, existing []int) (l *loan, pause time.Duration, err error) {
	for _, n := range existing {
		// Without Setup, all that one checkout has over another is that it is open.
		if has := w.loans.holdingOf(r.slot(n)); has.serves(ctx, r) && (r.want.Stamp != "" || has.tree != nil) {
			l, err = w.tryLend(ctx, r, r.slot(n))
		}
		if l != nil || err != nil {
			return l, 0, err
		}
	}
	if pause := w.loans.patience(ctx, r, len(existing)); pause > 0 {
		w.loans.waiting[r] = true
		return nil, pause, nil
	}
	kept := w.loans.kept[r.pool]
	for i := range len(existing) + w.cfg.MaxCheckouts {
		n := i - len(existing)
		if n < 0 {
			n = existing[i]
		}
		if slot := r.slot(n); !slices.Contains(kept, slot) {
			l, err = w.tryLend(ctx, r, slot)
		}
		if l != nil || err != nil {
			return l, 0, err
		}
	}
	for _, slot := range kept {
		l, err = w.tryLend(ctx, r, slot)
		if l != nil || err != nil {
			return l, 0, err
		}
	}
	return nil, fullPoolPause, nil
}

// tryLend returns nil if the checkout is another's.
func (w *Workspace) tryLend(ctx context.Context, r *request, slot string) (*loan, error) {
	if w.loans.isAwaited(ctx, slot, r) {
		return nil, nil
	}
	lock := flock.New(slot + ".lock")
	locked, err := lock.TryLock()
	if !locked {
		return nil, err
	}
	l := &loan{request: r, slot: slot, lock: lock, preparing: true, since: time.Now()}
	w.loans.begin(ctx, l)
	return l, nil
}

func (r *request) slot(n int) string { return filepath.Join(r.pool, strconv.Itoa(n)) }

// slots returns the numbers of the checkouts in dir.
func slots(dir string) (found []int) {
	for _, name := range names(dir) {
		if slot, err := strconv.Atoi(name); err == nil {
			found = append(found, slot)
		}
	}
	return found
}

// nearestFirst orders a pool's checkouts, lent or not. Setup costs more than any
// number of files. The caller holds the mutex of the loans.
func (w *Workspace) nearestFirst(ctx context.Context, r *request, slots []int) []int {
	if len(slots) < 2 {
		return slots
	}
	want := r.want
	wanted := w.topEntries(ctx, want.Commit)
	cost := map[int]int{}
	distances := map[odb.ID]int{want.Commit: 0}
	for _, slot := range slots {
		has := w.loans.holdingOf(r.slot(slot))
		if _, ok := distances[has.Commit]; !ok {
			distances[has.Commit] = unlike(w.topEntries(ctx, has.Commit), wanted)
		}
		cost[slot] = distances[has.Commit]
		switch {
		case has.run.IsWhole(want):
			cost[slot] = -1
		case !has.serves(ctx, r):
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
