package main

import (
	"context"
	"fmt"

	"github.com/muster/muster/mission"
)

var compileRow = row{"compile", func(_ context.Context, b *bench) (contest, error) {
	opts := mission.Options{Units: graph(diamonds).units(b.size(100, mission.MaxUnits))}
	return contest{
		title: fmt.Sprintf("Compile of %d units", len(opts.Units)),
		unit:  seconds,
		entrants: []entrant{{"Muster", "a chain of diamonds: checks, tasks and hash", func(context.Context, string) (float64, error) {
			return timed(func() error {
				_, err := mission.Compile("mission-1", opts, nil)
				return err
			})
		}}},
		targets: []target{{limit: 2}},
	}, nil
}}

var compileMemoryRow = row{"compile-memory", func(_ context.Context, b *bench) (contest, error) {
	n := b.size(100, mission.MaxUnits)
	return contest{
		title: fmt.Sprintf("memory for Compile of %d units", n),
		unit:  mebibytes,
		entrants: []entrant{{"Muster", "the peak resident size of a whole process, options included", func(ctx context.Context, dir string) (float64, error) {
			used, err := inChild(ctx, project(dir), "compile", n)
			return used.memory, err
		}}},
		targets: []target{{limit: 500 << 20}},
	}, nil
}}
