package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"github.com/muster/muster/swarm"
)

var memoryRow = row{"memory", func(_ context.Context, b *bench) (contest, error) {
	units := b.size(100, 33_334)
	spec := swarm.Spec{ID: "bench"}
	for i := range units {
		id := fmt.Sprint("mission-1/unit-", i)
		spec.Tasks = append(spec.Tasks,
			swarm.Task{ID: id, Attempts: 3, Locks: []string{fmt.Sprint("src/package-", i)}},
			swarm.Task{ID: id + "/proof-1", Group: id, Needs: []string{id}},
			swarm.Task{ID: id + "/land", Group: id, Needs: []string{id + "/proof-1"}, NoSlot: true})
	}
	n := len(spec.Tasks)
	trial := func(ctx context.Context, dir string) (float64, error) {
		var mu sync.Mutex
		var calls int
		before := liveHeap()
		peak := before
		err := runSwarm(ctx, dir, spec, 256, n, func(context.Context, swarm.Attempt) (swarm.Outcome, error) {
			mu.Lock()
			defer mu.Unlock()
			calls++
			if calls%(n/10) == 0 || calls == n {
				peak = max(peak, liveHeap())
			}
			return swarm.Outcome{Output: fmt.Appendf(nil, `{"commit":"%040x"}`, calls)}, nil
		})
		return float64(peak-before) / float64(n), err
	}
	return contest{
		title:    fmt.Sprintf("memory that swarm.Run holds for each of %d tasks, beyond the spec", n),
		unit:     func(bytes float64) string { return fmt.Sprintf("%.0f bytes", bytes) },
		entrants: []entrant{{"Muster", "groups of three with a lock and outputs; the most live heap of ten samples", trial}},
		targets:  []target{{limit: 1024}},
	}, nil
}}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
