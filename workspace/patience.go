package workspace

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"time"

	"github.com/muster/muster/workspace/internal/worktree"
)

// A caller that finds no idle checkout to its liking can wait for a lent one, or
// have another readied: opened, and given a copy or a run of Setup. How long others
// will work is not known, so it waits until none has come back for as long as the readying would take.
// The caller of each function in this file holds the mutex of the loans.

// untilChanged is a wait that only a change ends.
const untilChanged = time.Duration(math.MaxInt64)

// shortestUse is about what any job takes. Readying that takes less is never worth a wait.
const shortestUse = 20 * time.Millisecond

// maxQueueing is how many times the cost of another checkout a pool's callers may
// spend, all together, in waits that are each too short to justify one.
const maxQueueing = 4

// queue is the callers of one pool that wait for others' work.
type queue struct {
	// waited sums their waits since the pool last grew because of that.
	waited time.Duration
	// moved is when a checkout was last given back.
	moved time.Time
}

func (ls *loans) queueOf(pool string) *queue {
	if ls.queues[pool] == nil {
		ls.queues[pool] = &queue{}
	}
	return ls.queues[pool]
}

// opensPerMake is about how many checkouts can be swept in the time that it takes to make one.
const opensPerMake = 10

// patience returns how much longer r should wait for a lent checkout, if it is positive.
func (ls *loans) patience(ctx context.Context, r *request, poolSize int) time.Duration {
	if r.first != nil && r.first.isBusy() {
		if !ls.open[r.first] { // it failed, and those who waited must not fail one by one
			return 0
		}
		return untilChanged
	}
	_, source := ls.sourceFor(ctx, r, "")
	cost, known := ls.readyingTime(r, source, poolSize)
	worthWaiting := false
	for l := range ls.open {
		if l.pool != r.pool || l.want.Stamp != r.want.Stamp {
			continue
		}
		takesTurns := ls.willServe(ctx, l, r) && ls.endsSoon(l, cost, known)
		if l.isBusy() && r.mayAwait(l) && (takesTurns || source == nil && ls.willBeSource(l, r)) {
			r.first = l
			return untilChanged
		}
		worthWaiting = worthWaiting || takesTurns
	}
	if !worthWaiting {
		return 0
	}
	queue := ls.queueOf(r.pool)
	if queue.waited > maxQueueing*cost {
		queue.waited = 0
		return 0
	}
	if r.queued.IsZero() {
		r.queued = time.Now()
	}
	// While checkouts come back, the queue is moving, and all in it must not give up at once.
	stalled := min(time.Since(r.queued), time.Since(queue.moved))
	return min(cost-stalled, maxQueueing*cost-time.Since(r.queued))
}

func (l *loan) isBusy() bool { return l.preparing || l.settingUp }

// mayAwait lets r wait for one checkout in the making, which will be done before
// its own would be, and for a second only if that is the first on its own commit.
func (r *request) mayAwait(l *loan) bool {
	return r.queued.IsZero() && (r.first == nil || l.settingUp && l.want.SameRun(r.want) && !r.first.want.SameRun(r.want))
}

// readyingTime is what it costs r not to wait, as far as that is known.
func (ls *loans) readyingTime(r *request, source *worktree.Run, poolSize int) (cost time.Duration, known bool) {
	idle := poolSize
	for l := range ls.open {
		if l.pool == r.pool {
			idle--
		}
	}
	cost = cmp.Or(ls.makeTime, ls.openTime*opensPerMake)
	if idle > 0 {
		cost = cmp.Or(ls.openTime, ls.makeTime/opensPerMake)
	}
	switch {
	case r.want.Stamp == "":
		return cost, cost > 0
	case source != nil:
		return cost + source.CopyTime(), true
	}
	setupTime, known := ls.setupTimes.Get(r.want.Stamp)
	return cost + setupTime, known
}

// willServe reports whether r would need no Setup in l's checkout.
func (ls *loans) willServe(ctx context.Context, l *loan, r *request) bool {
	if l.settingUp {
		return l.want.SameRun(r.want)
	}
	return r.want.Stamp == "" || ls.slots[l.slot].serves(ctx, r)
}

// willBeSource reports whether r may be able to copy the run of Setup that l is
// making. One on another commit is worth a try until this Setup has been seen to end.
func (ls *loans) willBeSource(l *loan, r *request) bool {
	_, seen := ls.setupTimes.Get(r.want.Stamp)
	return l.settingUp && l.want.Mounted && r.want.Mounted && (l.want.SameRun(r.want) || !r.want.Clean && !seen)
}

// endsSoon reports whether what is left of l's work may take less time than cost.
func (ls *loans) endsSoon(l *loan, cost time.Duration, known bool) bool {
	if l.use == "" {
		return false
	}
	if !known {
		return l.isBusy()
	}
	left, _ := ls.useTimes.Get(l.use)
	if !l.isBusy() {
		left -= time.Since(l.since)
	}
	// Work that is overdue is taken to need as long again.
	return max(left.Abs(), shortestUse) <= cost
}

// sourceFor returns a checkout of r's pool, other than slot, and its run of Setup
// that r may copy. One that is whole comes first.
func (ls *loans) sourceFor(ctx context.Context, r *request, slot string) (source string, run *worktree.Run) {
	if !r.want.Mounted || r.want.Stamp == "" {
		return "", nil
	}
	best := worktree.Nothing
	for other, has := range ls.slots {
		if other == slot || filepath.Dir(other) != r.pool {
			continue
		}
		if share := r.shareOf(ctx, has.run); share > best {
			best = share
			source = other
			run = has.run
		}
	}
	return source, run
}

// isAwaited reports whether r would spoil, in an idle checkout, a run of Setup that
// another caller is copying or waiting for.
func (ls *loans) isAwaited(ctx context.Context, slot string, r *request) bool {
	run := ls.slots[slot].run
	share := r.shareOf(ctx, run)
	if run == nil || share == worktree.Whole {
		return false
	}
	for _, l := range ls.copiers(slot) {
		if share == worktree.Nothing || run.IsWhole(l.want) {
			return true
		}
	}
	for other := range ls.waiting {
		if other.pool == r.pool && run.IsWhole(other.want) {
			return true
		}
	}
	return false
}
