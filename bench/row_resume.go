package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/swarm"
)

var resumeRow = row{"resume", func(ctx context.Context, b *bench) (contest, error) {
	n := b.size(20, 1000)
	spec := chained(n)
	muster := func(ctx context.Context, dir string) (float64, error) {
		first, interrupt := context.WithCancel(ctx)
		defer interrupt()
		err := runSwarm(first, dir, spec, 0, n, func(ctx context.Context, a swarm.Attempt) (swarm.Outcome, error) {
			if a.Task.ID == spec.Tasks[n-1].ID {
				interrupt()
			}
			return swarm.Outcome{}, ctx.Err()
		})
		if !errors.Is(err, context.Canceled) {
			return 0, errors.Join(errors.New("the first run was not interrupted"), err)
		}
		return timed(func() error { return runSwarm(ctx, dir, spec, 0, 1, nothing) })
	}
	peers, err := durablePeers(ctx, b, lastOfChain, n)
	return contest{
		title:    fmt.Sprintf("resume a chain with %d of %d tasks done", n-1, n),
		unit:     seconds,
		entrants: append([]entrant{{"Muster", "verifies the whole log; syncs the last task's start and end", muster}}, peers...),
		targets:  []target{{against: durableNames, speedup: 10}},
	}, err
}}
