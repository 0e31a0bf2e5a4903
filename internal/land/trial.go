package land

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// run is a proof on a tree.
type run struct {
	proof Proof
	tree  string
}

// duty is a proof that must pass at the top of a span.
type duty struct {
	proof Proof
	owner string
	// since is how many of the span's entries there are when it starts to
	// apply; 0 if it applies to the span's base.
	since int
}

// duties lists the guards, and then the proofs of each entry that wanted
// accepts and no entry supersedes. Each proof appears once, with its earliest
// owner. The span that they are meant for starts after skip entries.
func (q *Queue) duties(guards []Proof, entries []Entry, skip int, wanted func(unit string) bool) []duty {
	superseded := map[string]bool{}
	for _, e := range entries {
		for _, id := range q.cfg.Unit(e.Unit).Supersedes {
			superseded[id] = true
		}
	}
	var list []duty
	seen := map[Proof]bool{}
	add := func(proofs []Proof, owner string, since int) {
		for _, p := range proofs {
			if !seen[p] {
				seen[p] = true
				list = append(list, duty{p, owner, since})
			}
		}
	}
	add(guards, "", 0)
	for i, e := range entries {
		if !superseded[e.Unit] && (wanted == nil || wanted(e.Unit)) {
			add(q.cfg.Unit(e.Unit).Proofs, e.Unit, max(0, i+1-skip))
		}
	}
	return list
}

// trial remembers the runs of one landing or check, failures too, so that its
// steps never repeat a run that has been seen often enough.
type trial struct {
	q    *Queue
	mu   sync.Mutex
	seen map[run]*evidence
}

type evidence struct {
	passed   bool
	failures int
	last     *Failure
}

func (q *Queue) newTrial() *trial { return &trial{q: q, seen: map[run]*evidence{}} }

// test returns nil if d passes on the commit within the given number of runs.
// With trust, a pass from before this trial counts.
func (t *trial) test(ctx context.Context, d duty, commit string, runs int, trust bool) (*Failure, error) {
	tree, err := t.q.cfg.Git.Tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	key := run{d.proof, tree}
	if trust && t.q.passed(key) {
		return nil, nil
	}
	t.mu.Lock()
	e := t.seen[key]
	if e == nil {
		e = &evidence{}
		t.seen[key] = e
	}
	t.mu.Unlock()
	for !e.passed && e.failures < runs {
		failure, err := t.q.cfg.Prove(ctx, d.proof, d.owner, commit)
		switch {
		case err != nil:
			return nil, err
		case failure != nil:
			e.failures++
			e.last = failure
			continue
		}
		e.passed = true
		t.q.remember(key)
		if e.failures > 0 {
			if err := t.q.cfg.Flaky(ctx, d.proof, commit); err != nil {
				return nil, err
			}
		}
	}
	if e.passed {
		return nil, nil
	}
	return e.last, nil
}

// red returns the first duty that fails twice on the commit, if any.
func (t *trial) red(ctx context.Context, duties []duty, commit string) (duty, *Failure, error) {
	failed := make([]bool, len(duties))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(t.q.cfg.Parallel)
	for i, d := range duties {
		group.Go(func() error {
			failure, err := t.test(groupCtx, d, commit, 1, true)
			failed[i] = failure != nil
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return duty{}, nil, err
	}
	for i, d := range duties {
		if !failed[i] {
			continue
		}
		if failure, err := t.test(ctx, d, commit, 2, true); failure != nil || err != nil {
			return d, failure, err
		}
	}
	return duty{}, nil, nil
}

// blame finds the entry that broke d, which has failed twice at the top of s:
// one on whose commit d fails twice, and on whose parent it passes. For the
// entry that brought the proof, its snapshot stands in for the parent. It
// returns the entry's index, or -1 if there is no such entry.
//
// Only runs of this trial count, since a proof can go red for reasons outside
// the tree.
func (t *trial) blame(ctx context.Context, s span, d duty) (int, *Failure, error) {
	bottom, top := max(0, d.since-1), len(s.entries)
	if bottom == top {
		return -1, nil, nil
	}
	for low, high := bottom, top; ; low, high = high, top {
		for high-low > 1 {
			mid := (low + high) / 2
			failure, err := t.test(ctx, d, s.at(mid), 1, false)
			if err != nil {
				return -1, nil, err
			}
			if failure == nil {
				low = mid
			} else {
				high = mid
			}
		}
		failure, err := t.test(ctx, d, s.at(high), 2, false)
		if err != nil {
			return -1, nil, err
		}
		if failure == nil {
			continue // a flake misled the search; the break is further up
		}
		parent := s.at(low)
		if low < d.since {
			parent = s.entries[low].Snapshot
		}
		if before, err := t.test(ctx, d, parent, 2, false); before != nil || err != nil {
			return -1, nil, err
		}
		return low, failure, nil
	}
}
