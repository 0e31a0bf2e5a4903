package swarm

import (
	"container/heap"
	"math"
	"path"
	"slices"
)

// rank orders ready tasks, lowest first: by longest remaining path, then by
// place in the spec.
type rank uint64

const noRank rank = math.MaxUint64

func rankOf(task, depth int32) rank { return rank(math.MaxInt32-depth)<<32 | rank(task) }

func (r rank) task() int32 { return int32(r & math.MaxUint32) }

// queue yields the best ready task whose locks are free, without visiting the
// tasks that wait for a lock.
//
// A task that meets a held lock joins the wait queue of all tasks that were
// stopped by the same locks, so it moves at most once for each of its locks. A
// wait queue waits at one lock, and moves to another as a whole. Locks form a
// tree, in which each knows the best wait queue at or below it that may go.
type queue struct {
	open     waitQueue // tasks that no lock has stopped
	root     lock
	byPath   map[string]*lock
	examined int // wait queues looked at, which tests hold linear
}

// waitQueue is the ready tasks that were stopped by the same locks.
type waitQueue struct {
	entry
	tasks ranks
	locks []string // every task in the wait queue needs these
	at    *lock
	next  map[*lock]*waitQueue
}

type lock struct {
	entry
	parent        *lock
	path          string
	held, below   int32 // holds on this path, and on paths under it
	waiting, kids entries
}

func newQueue() *queue {
	q := &queue{root: lock{path: "/", entry: entry{rank: noRank}}}
	q.byPath = map[string]*lock{"/": &q.root}
	return q
}

// lockPath is the form in which a queue takes a task's lock.
func lockPath(name string) string { return path.Clean("/" + name) }

func (q *queue) lock(name string) *lock {
	l := q.byPath[name]
	if l == nil {
		l = &lock{path: name, parent: q.lock(path.Dir(name))}
		l.entry = entry{rank: noRank, lock: l}
		q.byPath[name] = l
	}
	return l
}

// addHolds takes the locks if delta is 1, and releases them if it is -1.
func (q *queue) addHolds(locks []string, delta int32) {
	for _, name := range locks {
		l := q.lock(name)
		l.held += delta
		for up := l.parent; up != nil; up = up.parent {
			up.below += delta
		}
		l.update()
	}
}

// blocker returns the first of the locks that cannot be had, or nil.
func (q *queue) blocker(locks []string) *lock {
	for _, name := range locks {
		l := q.lock(name)
		for up := l; up != nil; up = up.parent {
			if up.held > 0 || l.below > 0 {
				return l
			}
		}
	}
	return nil
}

func (q *queue) push(r rank) { heap.Push(&q.open.tasks, r) }

// pop removes the best task that can start. wants returns the locks that a task
// has yet to take, or false for a task to forget. stopped is told of each task
// that leaves the open wait queue.
func (q *queue) pop(wants func(int32) ([]string, bool), stopped func(int32)) (int32, bool) {
	for {
		l := q.best()
		if l == nil {
			return 0, false
		}
		q.examined++
		if at := q.blocker(l.locks); at != nil {
			l.waitAt(at)
			continue
		}
		r := heap.Pop(&l.tasks).(rank)
		l.waitAt(l.at)
		locks, ok := wants(r.task())
		if !ok {
			continue
		}
		at := q.blocker(locks)
		if at == nil {
			return r.task(), true
		}
		if l == &q.open {
			stopped(r.task())
		}
		l = l.behind(at)
		heap.Push(&l.tasks, r)
		l.waitAt(at)
	}
}

func (q *queue) best() *waitQueue {
	if q.root.rank == noRank && len(q.open.tasks) == 0 {
		return nil
	}
	if q.open.tasks.min() <= q.root.rank {
		return &q.open
	}
	l := &q.root
	for l.kids.min() == l.rank {
		l = l.kids[0].lock
	}
	return l.waiting[0].waiting
}

// behind returns the wait queue for those tasks of l that at has stopped.
func (l *waitQueue) behind(at *lock) *waitQueue {
	if l.next == nil {
		l.next = map[*lock]*waitQueue{}
	}
	next := l.next[at]
	if next == nil {
		next = &waitQueue{locks: slices.Concat(l.locks, []string{at.path})}
		next.entry = entry{rank: noRank, waiting: next}
		l.next[at] = next
	}
	return next
}

// waitAt files the wait queue, under its present rank, at a lock.
func (l *waitQueue) waitAt(at *lock) {
	if l.at != nil && l.at != at {
		l.at.waiting.set(&l.entry, noRank)
		l.at.update()
	}
	l.at = at
	if at != nil {
		at.waiting.set(&l.entry, l.tasks.min())
		at.update()
	}
}

// update recomputes the best rank that may go, from l up to the root.
func (l *lock) update() {
	for ; l != nil; l = l.parent {
		best := noRank
		if l.held == 0 {
			best = l.kids.min()
			if l.below == 0 {
				best = min(best, l.waiting.min())
			}
		}
		if l.parent == nil {
			l.rank = best
		} else {
			l.parent.kids.set(&l.entry, best)
		}
	}
}

// ranks is a min-heap.
type ranks []rank

func (h ranks) Len() int           { return len(h) }
func (h ranks) Less(i, j int) bool { return h[i] < h[j] }
func (h ranks) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *ranks) Push(x any)        { *h = append(*h, x.(rank)) }

func (h *ranks) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (h ranks) min() rank {
	if len(h) == 0 {
		return noRank
	}
	return h[0]
}

// entry is a wait queue or a lock in a heap. It is in it unless its rank is noRank.
type entry struct {
	rank    rank
	pos     int
	waiting *waitQueue
	lock    *lock
}

// entries is a min-heap whose members can change rank.
type entries []*entry

func (h entries) Len() int           { return len(h) }
func (h entries) Less(i, j int) bool { return h[i].rank < h[j].rank }

func (h entries) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].pos = i
	h[j].pos = j
}

func (h *entries) Push(x any) {
	e := x.(*entry)
	e.pos = len(*h)
	*h = append(*h, e)
}

func (h *entries) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (h entries) min() rank {
	if len(h) == 0 {
		return noRank
	}
	return h[0].rank
}

func (h *entries) set(e *entry, r rank) {
	old := e.rank
	e.rank = r
	switch {
	case old == r:
	case old == noRank:
		heap.Push(h, e)
	case r == noRank:
		heap.Remove(h, e.pos)
	default:
		heap.Fix(h, e.pos)
	}
}
