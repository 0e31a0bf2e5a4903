package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/swarm"
)

var largeResumeRow = row{"large-resume", func(ctx context.Context, b *bench) (contest, error) {
	n := b.size(200, 100_000)
	c := contest{
		title:   fmt.Sprintf("resume with all of %d tasks done", n),
		unit:    seconds,
		targets: []target{{against: []string{"ninja"}, speedup: 1}},
	}
	finished := []func(context.Context, string, int) (entrant, error){finishedSwarm}
	if b.peers {
		finished = append(finished, finishedNinja)
	}
	for _, prepare := range finished {
		dir, err := b.dir()
		if err != nil {
			return c, err
		}
		e, err := prepare(ctx, dir, n)
		if err != nil {
			return c, err
		}
		c.entrants = append(c.entrants, e)
	}
	return c, nil
}}

func finishedSwarm(ctx context.Context, dir string, n int) (entrant, error) {
	spec := independent(n)
	stored, err := spec.Canonical()
	if err != nil {
		return entrant{}, err
	}
	return entrant{"Muster", "parses the spec, verifies the whole log, syncs one record", func(ctx context.Context, _ string) (float64, error) {
		return timed(func() error {
			spec, err := swarm.ParseSpec(stored)
			if err != nil {
				return err
			}
			return runSwarm(ctx, dir, spec, 0, 0, nothing)
		})
	}}, runSwarm(ctx, dir, spec, 1000, n, nothing)
}

// finishedNinja writes the outputs itself. As generator edges they need no
// build log, which spares ninja a read.
func finishedNinja(_ context.Context, dir string, n int) (entrant, error) {
	ninja, err := program("ninja")
	if err != nil {
		return entrant{}, err
	}
	var manifest strings.Builder
	manifest.WriteString("rule touch\n  command = touch $out\n  generator = 1\n")
	for _, task := range independent(n).Tasks {
		fmt.Fprintf(&manifest, "build %s: touch\n", task.ID)
		if err := os.WriteFile(filepath.Join(dir, task.ID), nil, 0o600); err != nil {
			return entrant{}, err
		}
	}
	return entrant{"ninja", "parses its manifest and stats each output; no build log, no sync", func(ctx context.Context, _ string) (float64, error) {
		return timed(func() error {
			out, err := command(ctx, dir, ninja)
			if err == nil && !strings.Contains(out, "no work to do") {
				err = fmt.Errorf("it had work to do: %.200s", out)
			}
			return err
		})
	}}, os.WriteFile(filepath.Join(dir, "build.ninja"), []byte(manifest.String()), 0o600)
}
