// Bench times Muster beside its peers, and prints a Markdown table of the ratios
// against the targets. Each entrant's spread, and what it syncs, go to standard error.
//
//	go run . [-tiny] [-peers=false] [-only NAME,...]
//	go run . -repo DIR -setup COMMAND -test COMMAND
//
// With -tags nopeers the peers' libraries are not compiled.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
)

// rows are in the table's order: what a user waits for, then the parts. Those in
// slowRows run only when they are named.
var (
	rows = []row{
		oneUnitRow, manyUnitsRow, setupRunsRow, proofRunsRow, smallMissionRow, largeMissionRow, unitGrowthRow, chainGrowthRow,
		chainRow, fanoutRow, resumeRow, largeResumeRow, commandsRow, largeUnitRow, smallUnitRow,
		graphRow, compileRow, compileMemoryRow, memoryRow, statusRow, startRow, gatedMissionRow, pushRow, fleetRow,
	}
	slowRows = []string{chainGrowthRow.name, gatedMissionRow.name, pushRow.name, fleetRow.name}
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var b bench
	var names, usual []string
	for _, r := range rows {
		names = append(names, r.name)
		if !slices.Contains(slowRows, r.name) {
			usual = append(usual, r.name)
		}
	}
	only := strings.Join(usual, ",")
	names = append(names, "scale")
	for _, s := range scaleSet {
		names = append(names, "scale/"+s.name)
	}
	flag.BoolVar(&b.tiny, "tiny", false, "run each row once at a tiny size, only to see that it works")
	flag.BoolVar(&b.peers, "peers", true, "run the peers too")
	flag.BoolVar(&b.huge, "huge", false, "take the scale set to 10,000 units")
	flag.IntVar(&b.repeats, "rounds", 5, "how many runs each median is of")
	flag.StringVar(&only, "only", only, "the rows to run, with commas between: "+strings.Join(names, ", "))
	parent := flag.String("dir", os.TempDir(), "a directory on the disk to measure")
	profile := flag.String("cpuprofile", "", "write a CPU profile of this process to the file")
	var repo userRepo
	flag.StringVar(&repo.path, "repo", "", "in place of the rows, time missions on this repository; its code also runs outside the sandbox")
	flag.StringVar(&repo.test, "test", "", "with -repo: the bash command that runs its suite")
	flag.Func("setup", "with -repo: a bash command that makes a checkout usable; may be repeated", func(command string) error {
		repo.setup = append(repo.setup, command)
		return nil
	})
	flag.StringVar(&repo.edit, "edit", defaultEdit, "with -repo: the bash command that is a unit's work")
	flag.Parse()
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	switch args := flag.Args(); {
	case len(args) > 1 && args[0] == measureCommand:
		return measured(ctx, args[1:])
	case len(args) == 3 && args[0] == childCommand && workloads[args[1]] != nil:
		return child(ctx, args[1:])
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; choose rows with -only", args[0])
	case b.repeats < 1:
		return errors.New("-rounds must be at least 1")
	}
	chosen := strings.Split(only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no row %q; the rows are %s", name, strings.Join(names, ", "))
		}
	}
	b.root, err = os.MkdirTemp(*parent, "muster-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.root)) }()

	fmt.Fprintf(os.Stderr, "%s %s/%s, %d CPUs, medians of %d, in %s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds(), *parent)
	if repo.path != "" {
		return b.runRepo(ctx, repo)
	}
	// A row that fails does not cost the table its other rows.
	var table []string
	for _, r := range rows {
		if slices.Contains(chosen, r.name) && ctx.Err() == nil {
			line, failed := b.runRow(ctx, r)
			if failed != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", r.name, failed))
			} else if line != "" {
				table = append(table, line)
			}
		}
	}
	if len(table) > 0 {
		fmt.Printf("\n| row | work | Muster | beside | against the target |\n|---|---|--:|---|---|\n%s\n\n", strings.Join(table, "\n"))
	}
	return errors.Join(err, b.runScale(ctx, chosen), ctx.Err())
}
