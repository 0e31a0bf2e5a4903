package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// usedProject has a YAML plan of 20 units, which has run once. Its first unit prints the time.
func usedProject(ctx context.Context, b *bench) (p project, muster string, err error) {
	muster, err = b.muster(ctx)
	if err != nil {
		return "", "", err
	}
	p, err = b.project(ctx, 200)
	if err != nil {
		return "", "", err
	}
	units := graph(diamonds).units(b.size(2, 20))
	units[0].Command = "echo $EPOCHREALTIME; " + units[0].Command
	err = p.writeYAML(units)
	if err == nil {
		_, err = command(ctx, string(p), muster, runArgs("plan.yaml")...)
	}
	return p, muster, err
}

var statusRow = row{"status", func(ctx context.Context, b *bench) (contest, error) {
	p, muster, err := usedProject(ctx, b)
	return contest{
		title: "`muster status`",
		unit:  seconds,
		entrants: []entrant{{"Muster", "the whole process, on a run of 20 units", func(ctx context.Context, _ string) (float64, error) {
			return timed(func() error {
				_, err := command(ctx, string(p), muster, "status", "--state-dir", "state")
				return err
			})
		}}},
		targets: []target{{limit: 0.05}},
	}, err
}}

var startRow = row{"start", func(ctx context.Context, b *bench) (contest, error) {
	p, muster, err := usedProject(ctx, b)
	trial := func(ctx context.Context, _ string) (float64, error) {
		began := float64(time.Now().UnixMicro()) / 1e6
		if _, err := command(ctx, string(p), muster, runArgs("plan.yaml")...); err != nil {
			return 0, err
		}
		out, err := command(ctx, string(p), muster, "logs", "latest", "unit-0", "--json", "--state-dir", "state")
		if err != nil {
			return 0, err
		}
		var logs []struct{ Text string }
		if err := json.Unmarshal([]byte(out), &logs); err != nil || len(logs) == 0 {
			return 0, fmt.Errorf("the first worker left no log: %s", out)
		}
		_, printed, _ := strings.Cut(strings.TrimSpace(logs[0].Text), "\n")
		at, err := strconv.ParseFloat(strings.Replace(printed, ",", ".", 1), 64)
		return at - began, err
	}
	return contest{
		title:    "`muster run` up to its first worker, with a warm YAML plan",
		unit:     seconds,
		entrants: []entrant{{"Muster", "until the worker reads the clock in its sandbox; 20 units, 200 files", trial}},
		targets:  []target{{limit: 0.3}},
	}, err
}}
