package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var fleetRow = row{"fleet", func(ctx context.Context, b *bench) (contest, error) {
	if !b.peers {
		return contest{title: "not run, as it needs a Temporal server"}, nil
	}
	f := &fleet{units: b.size(2, 16), seconds: b.size(0, 10)}
	if err := f.prepare(ctx, b); err != nil {
		return contest{}, err
	}
	of := func(name string, workers int) entrant {
		return entrant{name, "one slot each; times all of `muster run`", func(ctx context.Context, dir string) (float64, error) {
			return f.trial(ctx, dir, workers)
		}}
	}
	return contest{
		title:    fmt.Sprintf("%d units that sleep %d s, each proved and landed, on Temporal's dev server", f.units, f.seconds),
		unit:     func(s float64) string { return fmt.Sprintf("%.1f s", s) },
		entrants: []entrant{of("8 workers", 8), of("1 worker", 1)},
		targets:  []target{{against: []string{"1 worker"}, speedup: 6.5}},
	}, nil
}}

// fleet is the real command and a real server, on this machine.
type fleet struct {
	units, seconds  int
	muster, address string
}

func (f *fleet) prepare(ctx context.Context, b *bench) error {
	temporal, err := program("temporal")
	if err != nil {
		return err
	}
	dir, err := b.dir()
	if err != nil {
		return err
	}
	f.muster = filepath.Join(dir, "muster")
	if _, err := command(ctx, "..", "go", "build", "-o", f.muster, "./cmd/muster"); err != nil {
		return err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	f.address = free.Addr().String()
	_, port, _ := net.SplitHostPort(f.address)
	if err := free.Close(); err != nil {
		return err
	}
	stop, err := daemon(ctx, "Server:", temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
		"--db-filename", filepath.Join(dir, "temporal.db"), "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	if err == nil {
		b.cleanups = append(b.cleanups, stop)
	}
	return err
}

func (f *fleet) trial(ctx context.Context, dir string, workers int) (took float64, err error) {
	type unit struct {
		ID      string   `json:"id"`
		Command string   `json:"command"`
		Proofs  []string `json:"proofs"`
	}
	var units []unit
	for i := range f.units {
		id := fmt.Sprint("u", i)
		units = append(units, unit{id, fmt.Sprintf("sleep %d; touch %s", f.seconds, id), []string{"test -f " + id}})
	}
	plan, err := json.Marshal(map[string][]unit{"units": units})
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "plan.json"), plan, 0o600)
	}
	if err == nil {
		_, err = command(ctx, dir, "bash", "-ec", `echo Sleep. >GOAL.md; git init -q repo; cd repo; touch README; git add .
			git -c user.name=Bench -c user.email=bench@example.com commit -qm Start`)
	}
	if err != nil {
		return 0, err
	}
	queue := []string{"--temporal", f.address, "--temporal-queue", filepath.Base(dir)}
	for i := range workers {
		stop, failed := daemon(ctx, "listening", f.muster, append([]string{"worker", "--slots", "1", "--state-dir", filepath.Join(dir, fmt.Sprint(i))}, queue...)...)
		if failed != nil {
			return 0, failed
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	return timed(func() error {
		_, err := command(ctx, dir, f.muster, append([]string{"run", "--goal", "GOAL.md", "--plan", "plan.json", "--repo", "repo",
			"--state-dir", "state", "--council", "rules", "--parallel", "16", "--yes"}, queue...)...)
		return err
	})
}

// daemon starts a program, and waits until it prints a line with ready in it.
func daemon(ctx context.Context, ready, path string, args ...string) (stop func() error, err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 20 * time.Second
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, err
	}
	stop = func() error {
		cancel()
		if err := cmd.Wait(); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	var said strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan(); {
		fmt.Fprintln(&said, lines.Text())
		if strings.Contains(lines.Text(), ready) {
			go io.Copy(io.Discard, out) //nolint:errcheck // it ends when Wait closes the pipe
			return stop, nil
		}
	}
	return nil, fmt.Errorf("%s ended before it was ready: %w\n%s", path, stop(), &said)
}
