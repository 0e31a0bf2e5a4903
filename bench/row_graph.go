package main

import (
	"context"
	"fmt"
	"math/rand/v2"
)

var graphRow = row{"graph", func(ctx context.Context, b *bench) (contest, error) {
	const parallel = 16
	const bound = "lower bound"
	n := b.size(10, 200)
	scale := float64(b.size(1, 100)) / 100
	random := rand.New(rand.NewPCG(1, 2))
	sleeps := make([]float64, n)
	ends := make([]float64, n)
	var total, critical float64
	units := graph(func(i int) (needs []int) {
		for range min(i, random.IntN(4)) {
			need := random.IntN(i)
			needs = append(needs, need)
			ends[i] = max(ends[i], ends[need])
		}
		sleeps[i] = (0.5 + 4.5*random.Float64()) * scale
		ends[i] += sleeps[i]
		total += sleeps[i]
		critical = max(critical, ends[i])
		return needs
	}).units(n)
	for i := range units {
		units[i].Command = fmt.Sprintf("sleep %.3f; %s", sleeps[i], units[i].Command)
	}
	p, err := b.project(ctx, n)
	return contest{
		title: fmt.Sprintf("%d units on a random graph, sleeping %.2g to %.2g s, %d at a time", n, 0.5*scale, 5*scale, parallel),
		unit:  seconds,
		entrants: []entrant{
			{"Muster", "all of mission.Run, sandbox on; it does not know the durations", func(ctx context.Context, _ string) (float64, error) {
				return p.deliver(ctx, units, parallel)
			}},
			{bound, fmt.Sprintf("the larger of the critical path, %.1f s, and the work over %d, %.1f s", critical, parallel, total/parallel),
				func(context.Context, string) (float64, error) { return max(critical, total/parallel), nil }},
		},
		targets: []target{{against: []string{bound}, speedup: 1 / 1.15}},
	}, err
}}
