package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// row is one kind of work. plan prepares whatever all rounds share.
type row struct {
	name string
	plan func(context.Context, *bench) (contest, error)
}

// contest is a row at a given size. The first entrant is Muster.
type contest struct {
	title    string
	unit     unit
	entrants []entrant
	targets  []target
}

// entrant is one way to do the work. Its trial gets an empty directory, and
// returns what it measured, in the contest's unit. Less is better.
type entrant struct {
	name  string
	notes string // what it syncs, and what else a reader must know
	trial func(ctx context.Context, dir string) (float64, error)
}

// target sets Muster against the best of the named entrants, whose figure over
// Muster's must reach speedup. With no names, Muster's must not pass limit.
type target struct {
	against []string
	speedup float64
	limit   float64
}

// unit prints a measurement.
type unit func(float64) string

func seconds(s float64) string {
	switch {
	case s >= 1:
		return fmt.Sprintf("%.2f s", s)
	case s >= 0.1:
		return fmt.Sprintf("%.0f ms", s*1000)
	}
	return fmt.Sprintf("%.1f ms", s*1000)
}

func mebibytes(bytes float64) string { return fmt.Sprintf("%.0f MiB", bytes/(1<<20)) }

// timed returns how many seconds f takes.
func timed(f func() error) (float64, error) {
	runtime.GC()
	began := time.Now()
	err := f()
	return time.Since(began).Seconds(), err
}

// bench is the settings, and what the current row has to clean up.
type bench struct {
	tiny, peers, huge bool
	repeats           int
	root              string
	cleanups          []func() error
}

func (b *bench) size(tiny, full int) int {
	if b.tiny {
		return tiny
	}
	return full
}

func (b *bench) rounds() int { return b.size(1, b.repeats) }

// dir returns an empty directory that lasts as long as the row.
func (b *bench) dir() (string, error) {
	dir, err := os.MkdirTemp(b.root, "")
	b.cleanups = append(b.cleanups, func() error { return os.RemoveAll(dir) })
	return dir, err
}

func (b *bench) cleanUp() (err error) {
	for _, cleanup := range slices.Backward(b.cleanups) {
		err = errors.Join(err, cleanup())
	}
	b.cleanups = nil
	return err
}

// runRow returns the row's line of the table, if it had entrants.
func (b *bench) runRow(ctx context.Context, r row) (line string, err error) {
	began := time.Now()
	defer func() { err = errors.Join(err, b.cleanUp()) }()
	c, err := r.plan(ctx, b)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "\n%s: %s\n", r.name, c.title)
	if len(c.entrants) == 0 {
		return "", nil
	}
	// Entrants take turns, so that a change in the machine's mood hits them all.
	samples := make([][]float64, len(c.entrants))
	for range b.rounds() {
		for i, e := range c.entrants {
			dir, err := b.dir()
			if err != nil {
				return "", err
			}
			sample, err := e.trial(ctx, dir)
			if err != nil {
				return "", fmt.Errorf("%s: %w", e.name, err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	medians, err := c.printSpread(samples)
	cells := c.cells(medians, b.tiny)
	fmt.Fprintf(os.Stderr, "  %s (the row took %.0f s)\n", cells[len(cells)-1], time.Since(began).Seconds())
	return fmt.Sprintf("| `%s` | %s |", r.name, strings.Join(cells, " | ")), err
}

func (c contest) printSpread(samples [][]float64) (medians map[string]float64, err error) {
	medians = map[string]float64{}
	table := tabwriter.NewWriter(os.Stderr, 0, 0, 2, ' ', 0)
	for i, e := range c.entrants {
		s := slices.Sorted(slices.Values(samples[i]))
		medians[e.name] = s[len(s)/2]
		fmt.Fprintf(table, "  %s\t%s\t(%s to %s)\t%s\n", e.name, c.unit(s[len(s)/2]), c.unit(s[0]), c.unit(s[len(s)-1]), e.notes)
	}
	return medians, table.Flush()
}

// cells returns the work, Muster's figure, the others' and the verdicts.
func (c contest) cells(medians map[string]float64, tiny bool) []string {
	muster := medians[c.entrants[0].name]
	var others, verdicts []string
	for _, e := range c.entrants[1:] {
		others = append(others, e.name+": "+c.unit(medians[e.name]))
	}
	for _, t := range c.targets {
		text, met := t.judge(muster, medians, c.unit)
		switch {
		case tiny || met == nil:
			verdicts = append(verdicts, "not judged: "+text)
		case *met:
			verdicts = append(verdicts, "met: "+text)
		default:
			verdicts = append(verdicts, "**missed**: "+text)
		}
	}
	return []string{c.title, c.unit(muster), strings.Join(others, "; "), strings.Join(verdicts, "; ")}
}

// judge returns no verdict unless all of the target's entrants ran.
func (t target) judge(muster float64, medians map[string]float64, unit unit) (text string, met *bool) {
	if len(t.against) == 0 {
		return "at most " + unit(t.limit), new(muster <= t.limit)
	}
	best := t.against[0]
	for _, name := range t.against {
		if _, ran := medians[name]; !ran {
			return name + " did not run", nil
		}
		if medians[name] < medians[best] {
			best = name
		}
	}
	ratio := medians[best] / muster
	text = fmt.Sprintf("%.2f times the speed of %s, target %.3g", ratio, best, t.speedup)
	if t.speedup < 1 {
		text = fmt.Sprintf("%.2f times the time of %s, target %.3g", 1/ratio, best, 1/t.speedup)
	}
	return text, new(ratio >= t.speedup)
}
