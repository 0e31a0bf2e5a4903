package workspace

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/workspace/internal/worktree"
)

// request is a caller's search for a checkout.
type request struct {
	pool string // its folder
	want worktree.Want
	use  string // a digest of [AcquireOptions.Use], or ""
	keep bool   // [AcquireOptions.Keep]

	// shares remembers what each run of Setup offers it, which takes a diff to tell.
	shares map[*worktree.Run]worktree.Share
	// first is the loan whose checkout or Setup it waits, or has waited, to see made.
	first *loan
	// blocked says that it has not yet seen the end of that.
	blocked bool
	// queued is when it began to wait for other callers' work.
	queued time.Time
}

func (r *request) shareOf(ctx context.Context, run *worktree.Run) worktree.Share {
	share, known := r.shares[run]
	if !known {
		share = run.Offers(ctx, r.want)
		r.shares[run] = share
	}
	return share
}

// loan is a checkout that this process has lent.
type loan struct {
	*request
	slot string
	lock *flock.Flock
	// rested is the slot's tree, if this process has had it before.
	rested *worktree.Tree
	// source is another checkout whose run of Setup this one may be copying, and run is that run.
	source string
	run    *worktree.Run

	isNew     bool
	preparing bool
	settingUp bool
	// private keeps its run of Setup from other checkouts.
	private bool
	since   time.Time // when it began to prepare, to run Setup, or to work
}

// holding is what this process last knew a checkout to hold. Another may have used it since.
type holding struct {
	worktree.Summary
	run  *worktree.Run
	tree *worktree.Tree // nil while it is lent
	last *request       // that of its last loan, if it has a tree
}

// loans knows the checkouts that this process has used. patience.go has it decide
// who had better wait for one.
type loans struct {
	mu      sync.Mutex
	open    map[*loan]bool
	waiting map[*request]bool
	slots   map[string]holding
	// kept lists, for each pool, the idle checkouts whose run of Setup is likely
	// to be wanted again. The one that was given back last is at the end.
	kept map[string][]string
	// changed is closed, and replaced, when a loan changes in a way that may end a wait.
	changed chan struct{}
	// The last duration of each Setup, by its stamp, and of each use.
	setupTimes odb.Cache[string, time.Duration]
	useTimes   odb.Cache[string, time.Duration]
	// How long it last took to make a checkout, and to sweep one that this process had not used.
	makeTime, openTime time.Duration
	queues             map[string]*queue // by pool
}

// maxRememberedTimes bounds each of the caches of durations.
const maxRememberedTimes = 10_000

// maxKept allows for a commit and its parent, which judging a change goes between.
const maxKept = 2

func newLoans() *loans {
	ls := &loans{
		open: map[*loan]bool{}, waiting: map[*request]bool{}, slots: map[string]holding{}, kept: map[string][]string{},
		changed: make(chan struct{}), queues: map[string]*queue{},
	}
	ls.setupTimes.Limit = maxRememberedTimes
	ls.useTimes.Limit = maxRememberedTimes
	return ls
}

// holdingOf returns what a checkout seems to hold. The caller holds mu.
func (ls *loans) holdingOf(slot string) holding {
	if h, known := ls.slots[slot]; known {
		return h
	}
	return holding{Summary: worktree.Peek(slot)}
}

// serves reports whether r would need no Setup in that checkout.
func (h holding) serves(ctx context.Context, r *request) bool {
	return h.MayServe(r.want) || r.shareOf(ctx, h.run) != worktree.Nothing
}

// stopWaiting ends r's search, however it went.
func (ls *loans) stopWaiting(r *request) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if !r.queued.IsZero() {
		ls.queueOf(r.pool).waited += time.Since(r.queued)
	}
	r.shares = nil
	r.first = nil
	ls.setBlocked(r, false)
	delete(ls.waiting, r)
}

// setBlocked wakes the loan that may be holding still for r. The caller holds mu.
func (ls *loans) setBlocked(r *request, blocked bool) {
	if r.blocked && !blocked {
		ls.wake()
	}
	r.blocked = blocked
}

// begin records a loan. The caller holds mu.
func (ls *loans) begin(ctx context.Context, l *loan) {
	has := ls.holdingOf(l.slot)
	l.rested = has.tree
	l.isNew = has.Commit == ""
	l.source, l.run = ls.sourceFor(ctx, l.request, l.slot)
	served := has.serves(ctx, l.request)
	l.settingUp = l.want.Stamp != "" && !served && l.run == nil
	if !served {
		has = holding{}
	}
	has.tree = nil
	ls.slots[l.slot] = has
	ls.open[l] = true
	ls.kept[l.pool] = slices.DeleteFunc(ls.kept[l.pool], func(slot string) bool { return slot == l.slot })
}

// publish records what l's tree holds now. The caller holds mu.
func (ls *loans) publish(l *loan, tree *worktree.Tree) {
	has := holding{}
	if tree != nil && !l.private {
		has = holding{Summary: tree.Summary(), run: tree.Run()}
	}
	ls.slots[l.slot] = has
	l.since = time.Now()
	ls.wake()
}

// prepared corrects what was expected of l's checkout when it was chosen.
func (ls *loans) prepared(l *loan, tree *worktree.Tree, needsSetup bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch {
	case l.rested != nil || l.run != nil:
	case l.isNew:
		ls.makeTime = time.Since(l.since)
	default:
		ls.openTime = time.Since(l.since)
	}
	l.preparing = false
	l.settingUp = needsSetup
	l.rested = nil
	l.source = ""
	l.run = nil
	ls.publish(l, tree)
}

// setupDone returns once those who waited for l's Setup have had their chance to
// copy it, since l's own work may spoil it.
func (ls *loans) setupDone(ctx context.Context, l *loan, tree *worktree.Tree, private bool) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.setupTimes.Put(l.want.Stamp, time.Since(l.since), 1)
	l.settingUp = false
	l.private = private
	ls.publish(l, tree)
	for l.want.Mounted && ls.isWanted(l) && ctx.Err() == nil {
		changed := ls.changed
		ls.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-changed:
		}
		ls.mu.Lock()
		l.since = time.Now()
	}
	return ctx.Err()
}

func (ls *loans) isWanted(l *loan) bool {
	for r := range ls.waiting {
		if r.first == l && r.blocked {
			return true
		}
	}
	return len(ls.copiers(l.slot)) > 0
}

// copiers returns the loans that may be copying from a checkout. The caller holds mu.
func (ls *loans) copiers(slot string) (found []*loan) {
	for l := range ls.open {
		if l.source == slot {
			found = append(found, l)
		}
	}
	return found
}

// end unlocks l's checkout. If tree is not nil, it is kept for the next loan.
func (ls *loans) end(l *loan, tree *worktree.Tree) error {
	if tree != nil {
		tree.Rest()
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if !l.preparing && !l.settingUp {
		ls.useTimes.Put(l.use, time.Since(l.since), 1)
	}
	delete(ls.slots, l.slot)
	if tree != nil {
		ls.slots[l.slot] = holding{tree.Summary(), tree.Run(), tree, l.request}
	}
	if l.keep && ls.slots[l.slot].run.IsWhole(l.want) {
		kept := append(ls.kept[l.pool], l.slot)
		ls.kept[l.pool] = kept[max(len(kept)-maxKept, 0):]
	}
	ls.queueOf(l.pool).moved = time.Now()
	delete(ls.open, l)
	ls.wake()
	return l.lock.Unlock()
}

func (ls *loans) wake() {
	close(ls.changed)
	ls.changed = make(chan struct{})
}

// close lets go of the idle checkouts, all at once, since each waits for the kernel.
// A large run of Setup that can be copied stays in only one checkout of a pool.
func (ls *loans) close() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	spared := map[string]bool{} // by pool
	var closing sync.WaitGroup
	for _, slot := range slices.Sorted(maps.Keys(ls.slots)) {
		h := ls.slots[slot]
		if h.tree == nil {
			continue
		}
		isSurplus := h.last.want.Mounted && h.run != nil && h.run.IsLarge()
		if isSurplus && h.last.keep && h.Ready && !spared[h.last.pool] {
			spared[h.last.pool] = true
			isSurplus = false
		}
		closing.Go(func() {
			if isSurplus {
				_ = ifFree(slot+".lock", h.tree.RemoveSetup) // what stays goes with the checkout's next use
			}
			h.tree.Close()
		})
	}
	closing.Wait()
	clear(ls.slots)
}
