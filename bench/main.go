// Bench times Muster beside its peers, and prints the ratios against the targets.
//
//	go run . [-tiny] [-peers=false] [-only NAME]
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
	"slices"
	"strings"
	"syscall"
)

// rows lists every row, each of which has a file of its own.
var rows = []row{chainRow, fanoutRow, resumeRow, largeResumeRow, commandsRow, memoryRow, fleetRow}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	flag.BoolVar(&b.tiny, "tiny", false, "run each row once at a tiny size, only to see that it works")
	flag.BoolVar(&b.peers, "peers", true, "run the peers too")
	only := flag.String("only", "", "run one row: "+strings.Join(names, ", "))
	parent := flag.String("dir", os.TempDir(), "a directory on the disk to measure")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose a row with -only", flag.Arg(0))
	}
	if *only != "" && !slices.Contains(names, *only) {
		return fmt.Errorf("there is no row %q; the rows are %s", *only, strings.Join(names, ", "))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.root, err = os.MkdirTemp(*parent, "muster-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.root)) }()

	fmt.Printf("%s %s/%s, %d CPUs, medians of %d, in %s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds(), *parent)
	for _, r := range rows {
		if *only != "" && r.name != *only {
			continue
		}
		if err := b.runRow(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	return nil
}
