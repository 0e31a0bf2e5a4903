package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster/muster/swarm"
)

var commandsRow = row{"commands", func(_ context.Context, b *bench) (contest, error) {
	n := b.size(10, 1000)
	spec := independent(n)
	bash, err := exec.LookPath("bash")
	if err != nil {
		return contest{}, err
	}
	runBash := func(ctx context.Context, _ swarm.Attempt) (swarm.Outcome, error) {
		cmd := exec.CommandContext(ctx, bash, "-c", "true")
		cmd.Stdin = os.Stdin
		cmd.Stdout = os.Stdout
		cmd.Stderr = os.Stderr
		return swarm.Outcome{}, cmd.Run()
	}
	bare := func(name, notes string, record bool) entrant {
		return entrant{name, notes, func(ctx context.Context, dir string) (float64, error) {
			log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
			if err != nil {
				return 0, err
			}
			defer log.Close()
			half := func() (err error) {
				for i := 0; i < n/2 && err == nil; i++ {
					if record {
						err = appendLine(log)
					}
					if err == nil {
						_, err = runBash(ctx, swarm.Attempt{})
					}
				}
				return err
			}
			return timed(func() error {
				other := make(chan error)
				go func() { other <- half() }()
				return errors.Join(half(), <-other)
			})
		}}
	}
	c := contest{
		title: fmt.Sprintf("%d tasks of bash -c true, two at a time", n),
		unit:  seconds,
		entrants: []entrant{{"Muster", "syncs every start and end", func(ctx context.Context, dir string) (float64, error) {
			return timed(func() error { return runSwarm(ctx, dir, spec, 2, n, runBash) })
		}}, bare("bare os/exec", "the same calls from two goroutines; records nothing", false),
			bare("os/exec and sync", "the same, and each goroutine appends and syncs before a call", true)},
	}
	if !b.peers {
		return c, nil
	}
	path, err := program("make")
	var ids []string
	for _, task := range spec.Tasks {
		ids = append(ids, task.ID)
	}
	makefile := fmt.Sprintf(".PHONY: all %[1]s\nall: %[1]s\n%[1]s:\n\t@%s -c true\n", strings.Join(ids, " "), bash)
	c.entrants = append(c.entrants, entrant{"make", "-j2, no shell in between; records nothing", func(ctx context.Context, dir string) (float64, error) {
		if err := os.WriteFile(filepath.Join(dir, "Makefile"), []byte(makefile), 0o600); err != nil {
			return 0, err
		}
		return timed(func() error {
			_, err := command(ctx, dir, path, "-j2", "--no-builtin-rules")
			return err
		})
	}})
	return c, err
}}
