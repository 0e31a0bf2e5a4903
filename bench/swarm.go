package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/swarm"
)

// independent returns n tasks with no needs.
func independent(n int) swarm.Spec {
	spec := swarm.Spec{ID: "bench", Tasks: make([]swarm.Task, n)}
	for i := range spec.Tasks {
		spec.Tasks[i].ID = fmt.Sprint("task-", i)
	}
	return spec
}

// chained returns n tasks, each of which needs the one before.
func chained(n int) swarm.Spec {
	spec := independent(n)
	for i := 1; i < n; i++ {
		spec.Tasks[i].Needs = []string{spec.Tasks[i-1].ID}
	}
	return spec
}

func nothing(context.Context, swarm.Attempt) (swarm.Outcome, error) { return swarm.Outcome{}, nil }

// runSwarm runs spec on a ledger in dir, and checks that it made want calls.
func runSwarm(ctx context.Context, dir string, spec swarm.Spec, parallel, want int, work swarm.ExecutorFunc) error {
	var calls atomic.Int64
	_, err := swarm.Run(ctx, spec, swarm.Config{Ledger: ledger.Dir(dir), Parallel: parallel,
		Executor: swarm.ExecutorFunc(func(ctx context.Context, a swarm.Attempt) (swarm.Outcome, error) {
			calls.Add(1)
			return work(ctx, a)
		})})
	if err != nil {
		return err
	}
	return wantSteps(&calls, want)
}

// wantSteps keeps an entrant from winning by doing less, or losing by doing more.
func wantSteps(steps *atomic.Int64, want int) error {
	if got := steps.Load(); got != int64(want) {
		return fmt.Errorf("%d steps ran, not %d", got, want)
	}
	return nil
}
