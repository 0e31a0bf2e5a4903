// Replay puts a repository's commits through Muster as if an agent had written
// them, to measure how much honest work lands with nobody asked.
//
// Each commit that changes code becomes a mission on its parent, with one prompt
// unit: the commit's message is the prompt, and the test suite is the proof. A
// scripted agent makes the commit's tree. The council is the rules alone, and
// the patch cache is off. A commit counts only if the suite passes before and
// after it.
//
// Usage:
//
//	go run ./replay -repo DIR -test 'go test ./...' -commits 50 -out results.jsonl
//	go run ./replay -sum results.jsonl more.jsonl
//
// The repository is only read, but its code is run, also outside the sandbox.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// options are the flags.
type options struct {
	repo    string
	test    string
	setup   []string
	commits int
	from    string
	out     string
	dir     string
	timeout time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	var o options
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	flags.StringVar(&o.repo, "repo", "", "the repository, which is only read")
	flags.StringVar(&o.test, "test", "", "the bash command that runs its suite")
	flags.Func("setup", "a bash command that makes a checkout usable; may be repeated", func(command string) error {
		o.setup = append(o.setup, command)
		return nil
	})
	flags.IntVar(&o.commits, "commits", 50, "stop when this many commits count, those already in -out included")
	flags.StringVar(&o.from, "from", "HEAD", "the newest commit, or a range such as v1.0..v2.0")
	flags.StringVar(&o.out, "out", "", "the file that gets a JSON line for each commit; a later run continues it")
	flags.StringVar(&o.dir, "dir", "", "a folder in which to keep the runs and caches (default: a temporary one)")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "the time for a run of the suite outside Muster")
	sum := flags.Bool("sum", false, "only print the summary of the result files given as arguments")
	err := flags.Parse(args)
	switch {
	case err != nil:
		return err
	case *sum && flags.NArg() == 0:
		return errors.New("-sum needs at least one result file")
	case *sum:
		return summarize(stdout, flags.Args())
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: quote the command of -test", flags.Arg(0))
	case o.repo == "" || o.test == "" || o.out == "":
		return errors.New("give -repo, -test and -out")
	case o.commits < 1:
		return fmt.Errorf("-commits is %d: it must be at least 1", o.commits)
	}
	if o.dir == "" {
		o.dir, err = os.MkdirTemp("", "replay-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(o.dir) }()
	}
	err = replayHistory(ctx, o, stdout)
	if err != nil {
		return err
	}
	return summarize(stdout, []string{o.out})
}
