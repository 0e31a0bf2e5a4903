package main

import (
	"context"
	"fmt"
)

var unitGrowthRow = row{"unit-growth", func(ctx context.Context, b *bench) (contest, error) {
	units := graph(deep).units(b.size(2, 20))
	c := contest{unit: seconds}
	for _, files := range []int{b.size(40, 100_000), b.size(20, 200)} {
		warm, err := b.project(ctx, files)
		if err == nil {
			_, err = warm.deliver(ctx, units, 0)
		}
		if err != nil {
			return contest{}, err
		}
		notes := fmt.Sprintf("a chain of %d command units on a used state dir, over %[1]d", len(units))
		c.entrants = append(c.entrants, entrant{fmt.Sprint(files, " files"), notes, warm.eachOf(units)})
	}
	c.title = fmt.Sprintf("a unit's cost with %s, over its cost with %s", c.entrants[0].name, c.entrants[1].name)
	c.targets = []target{{against: []string{c.entrants[1].name}, speedup: 1.0 / 3}}
	return c, nil
}}

var chainGrowthRow = row{"chain-growth", func(_ context.Context, b *bench) (contest, error) {
	c := contest{unit: seconds}
	for _, n := range []int{b.size(4, 10_000), b.size(2, 1000)} {
		c.entrants = append(c.entrants, entrant{fmt.Sprint(n, " units"), "as scale/deep: each unit past the hundredth adds a file",
			func(ctx context.Context, dir string) (float64, error) {
				used, err := viaAPI("deep")(ctx, b, dir, n)
				return used.cpu, err
			}})
	}
	c.title = fmt.Sprintf("CPU time of %s in a chain, over that of %s", c.entrants[0].name, c.entrants[1].name)
	c.targets = []target{{against: []string{c.entrants[1].name}, speedup: 1.0 / maxGrowth}}
	return c, nil
}}
