package main

import (
	"context"
	"fmt"
)

var fanoutRow = row{"fanout", func(ctx context.Context, b *bench) (contest, error) {
	n := b.size(20, 1000)
	spec := independent(n)
	muster := func(parallel int) func(context.Context, string) (float64, error) {
		return func(ctx context.Context, dir string) (float64, error) {
			return timed(func() error { return runSwarm(ctx, dir, spec, parallel, n, nothing) })
		}
	}
	peers, err := durablePeers(ctx, b, allAtOnce, n)
	return contest{
		title: fmt.Sprintf("%d independent no-op tasks", n),
		unit:  seconds,
		entrants: append([]entrant{
			{"Muster", "all at once, as the peers: syncs every start and end, in groups", muster(n)},
			{"Muster, default", "the same, with the default Parallel", muster(0)},
		}, peers...),
		targets: []target{{against: durableNames, speedup: 20}},
	}, err
}}
