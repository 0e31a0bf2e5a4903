package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var chainRow = row{"chain", func(ctx context.Context, b *bench) (contest, error) {
	const loop = "bare loop"
	n := b.size(20, 1000)
	spec := chained(n)
	peers, err := durablePeers(ctx, b, inChain, n)
	return contest{
		title: fmt.Sprintf("%d no-op tasks in a chain", n),
		unit:  seconds,
		entrants: append([]entrant{
			{"Muster", "syncs each task's end with the next one's start", func(ctx context.Context, dir string) (float64, error) {
				return timed(func() error { return runSwarm(ctx, dir, spec, 0, n, nothing) })
			}},
			{loop, "appends 300 bytes and syncs", func(_ context.Context, dir string) (float64, error) {
				return timed(func() error { return appendAndSync(filepath.Join(dir, "log"), n) })
			}},
		}, peers...),
		targets: []target{
			{against: []string{loop}, speedup: 0.8},
			{against: []string{dbosFullName}, speedup: 1.5},
		},
	}, err
}}

func appendAndSync(path string, n int) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	for i := 0; i < n && err == nil; i++ {
		err = appendLine(f)
	}
	return err
}

var line = strings.Repeat("x", 300)

func appendLine(f *os.File) error {
	if _, err := f.WriteString(line); err != nil {
		return err
	}
	return datasync(f)
}
