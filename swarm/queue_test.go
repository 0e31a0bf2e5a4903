package swarm

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func lockPaths(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, lockPath(name))
	}
	return paths
}

func TestQueueAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		locks := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(lockNames), 0, 3), 10, 60).Draw(t, "locks")
		q := newQueue()
		var waiting, holding []int32
		for i := range int32(len(locks)) {
			q.push(rankOf(i, 0))
			waiting = append(waiting, i)
		}
		for len(waiting) > 0 {
			got, ok := q.pop(func(i int32) ([]string, bool) { return lockPaths(locks[i]), true }, func(int32) {})
			at := slices.IndexFunc(waiting, func(i int32) bool {
				return !slices.ContainsFunc(holding, func(j int32) bool { return overlap(locks[i], locks[j]) })
			})
			require.Equal(t, at >= 0, ok)
			if ok {
				require.Equal(t, waiting[at], got)
				q.addHolds(lockPaths(locks[got]), 1)
				waiting, holding = slices.Delete(waiting, at, at+1), append(holding, got)
			}
			if !ok || rapid.Bool().Draw(t, "release") {
				at := rapid.IntRange(0, len(holding)-1).Draw(t, "holder")
				q.addHolds(lockPaths(locks[holding[at]]), -1)
				holding = slices.Delete(holding, at, at+1)
			}
		}
	})
}

// Each shape makes a queue that rescans or moves its waiters take n² steps.
func TestLocksCostLinearWork(t *testing.T) {
	const n = 6000
	own := func(prefix string, i int) string { return fmt.Sprint(prefix, i) }
	shapes := map[string]func(i int) []string{
		"one lock": func(int) []string { return []string{"a"} },
		"levels take turns": func(i int) []string {
			if i > n/2 {
				return []string{own("a/", i)}
			}
			return []string{[]string{".", "a"}[i%2]}
		},
		"two locks take turns": func(i int) []string {
			if i < 2 || i > n/2 {
				return []string{[]string{"a", "b"}[i%2]}
			}
			return []string{own("c/", i), "a", "b"}
		},
	}
	for name, locks := range shapes {
		t.Run(name, func(t *testing.T) {
			var spec Spec
			for i := range n {
				spec.Tasks = append(spec.Tasks, Task{ID: own("t", i), Locks: locks(i)})
			}
			g, err := newGraph(spec)
			require.NoError(t, err)
			s := newScheduler(g, 8)
			require.NoError(t, s.open(nil, nil))
			for flight := s.next(step{}).start; len(flight) > 0; flight = append(flight[1:], s.next(step{}).start...) {
				s.finish(flight[0].task, result{})
			}
			require.Equal(t, n, s.report().Count(Done))
			require.Less(t, s.slotted.examined, 5*n)
		})
	}
}
