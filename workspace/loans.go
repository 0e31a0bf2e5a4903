package workspace

import (
	"math"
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

	// setup is the loan whose run of Setup it waits for. It waits for only one.
	setup *loan
	// deadline is when it stops waiting for other callers' work. It is set once.
	deadline time.Time
}

// loan is a checkout that this process has lent.
type loan struct {
	*request
	slot string
	lock *flock.Flock

	settingUp bool
	clean     bool
	since     time.Time // when Setup started, and after that when the work did
}

// loans decides when a caller had better wait for a lent checkout than run Setup
// in another. A run of Setup cannot be copied, as what it made may hold its own
// path, so those who share one take turns in its checkout.
type loans struct {
	mu      sync.Mutex
	open    map[*loan]bool
	waiting map[*request]bool
	// kept lists, for each pool, the idle checkouts whose run of Setup is likely
	// to be wanted again. The one that was given back last is at the end.
	kept map[string][]string
	// changed is closed, and replaced, when a loan changes in a way that may end a wait.
	changed chan struct{}
	// The last duration of each Setup, by its stamp, and of each use.
	setupTimes odb.Cache[string, time.Duration]
	useTimes   odb.Cache[string, time.Duration]
}

// maxRememberedTimes bounds each of the caches of durations.
const maxRememberedTimes = 10_000

// maxKept allows for a commit and its parent, which judging a change goes between.
const maxKept = 2

// untilChanged is a wait that only a change ends.
const untilChanged = time.Duration(math.MaxInt64)

func newLoans() *loans {
	ls := &loans{open: map[*loan]bool{}, waiting: map[*request]bool{}, kept: map[string][]string{}, changed: make(chan struct{})}
	ls.setupTimes.Limit = maxRememberedTimes
	ls.useTimes.Limit = maxRememberedTimes
	return ls
}

// patience returns how much longer r should wait for a lent checkout, if it is
// positive. It waits for a run of Setup in progress, which would end before its
// own, and then for at most as long as Setup takes. The caller holds mu.
func (ls *loans) patience(r *request) time.Duration {
	if r.setup != nil && r.setup.settingUp {
		if !ls.open[r.setup] { // it failed, and those who waited must not fail one by one
			return 0
		}
		return untilChanged
	}
	worthWaiting := false
	for l := range ls.open {
		if !l.serves(r) || !ls.endsSoon(l) {
			continue
		}
		if l.settingUp && r.setup == nil && r.deadline.IsZero() {
			r.setup = l
			return untilChanged
		}
		worthWaiting = true
	}
	if !worthWaiting {
		return 0
	}
	if r.deadline.IsZero() {
		setupTime, _ := ls.setupTimes.Get(r.want.Stamp)
		r.deadline = time.Now().Add(setupTime)
	}
	return time.Until(r.deadline)
}

// serves reports whether r would need no Setup in l's checkout.
func (l *loan) serves(r *request) bool {
	return r.want.Exact != "" && l.want.Exact == r.want.Exact && l.pool == r.pool && (l.clean || !r.want.Clean)
}

// endsSoon reports whether what is left of l's work may take less time than Setup.
func (ls *loans) endsSoon(l *loan) bool {
	if l.use == "" {
		return false
	}
	setupTime, known := ls.setupTimes.Get(l.want.Stamp)
	if !known {
		return l.settingUp
	}
	left, _ := ls.useTimes.Get(l.use)
	if !l.settingUp {
		left -= time.Since(l.since)
	}
	// Work that is overdue is taken to need as long again.
	return left.Abs() <= setupTime
}

// isAwaited reports whether an idle checkout holds the run of Setup that another
// caller is waiting for, and r does not want. The caller holds mu.
func (ls *loans) isAwaited(slot string, r *request) bool {
	if len(ls.waiting) == 0 {
		return false
	}
	exact := worktree.PeekExact(slot)
	if exact == "" || exact == r.want.Exact {
		return false
	}
	for other := range ls.waiting {
		if other.pool == r.pool && other.want.Exact == exact {
			return true
		}
	}
	return false
}

// stopWaiting ends r's search, however it went.
func (ls *loans) stopWaiting(r *request) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.waiting, r)
}

// begin records a loan. The caller holds mu.
func (ls *loans) begin(l *loan) {
	ls.open[l] = true
	ls.kept[l.pool] = slices.DeleteFunc(ls.kept[l.pool], func(slot string) bool { return slot == l.slot })
}

// prepared corrects what was expected of l's checkout when it was chosen.
func (ls *loans) prepared(l *loan, needsSetup, clean bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l.settingUp == needsSetup && l.clean == clean {
		return
	}
	l.settingUp = needsSetup
	l.clean = clean
	ls.wake()
}

func (ls *loans) setupDone(l *loan) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.setupTimes.Put(l.want.Stamp, time.Since(l.since), 1)
	l.settingUp = false
	l.since = time.Now()
	ls.wake()
}

// end unlocks l's checkout.
func (ls *loans) end(l *loan) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if !l.settingUp {
		ls.useTimes.Put(l.use, time.Since(l.since), 1)
	}
	if l.keep && holdsRun(l.slot, l.want) {
		kept := append(ls.kept[l.pool], l.slot)
		ls.kept[l.pool] = kept[max(len(kept)-maxKept, 0):]
	}
	delete(ls.open, l)
	ls.wake()
	return l.lock.Unlock()
}

func (ls *loans) wake() {
	close(ls.changed)
	ls.changed = make(chan struct{})
}
