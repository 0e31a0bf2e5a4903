package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
)

func (a *app) eventsCommand() *cobra.Command {
	var follow bool
	var after uint64
	cmd := &cobra.Command{Use: "events [RUN]", Short: "Print a run's events as JSON Lines"}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run ends")
	cmd.Flags().Uint64Var(&after, "after", 0, "leave out the events up to this `seq`")
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		if a.json {
			return usagef("`events` prints a JSON value on each line, where --json promises just one: drop --json")
		}
		events := runs.Events
		if follow {
			events = runs.Follow
		}
		out := mission.NewEventWriter(a.out.W)
		for e, err := range events(ctx, run, after) {
			if err == nil {
				out.Observe(e)
			}
			if err := cmp.Or(err, out.Err()); err != nil {
				return err
			}
		}
		return nil
	})
}

// openEvents opens what --events names, and returns nil without it. If that is
// standard output, the command's result goes to standard error from now on.
func (a *app) openEvents(f *runFlags) (*mission.EventWriter, error) {
	switch {
	case f.events == "" || f.dryRun:
		return nil, nil
	case f.events == "-" && a.json:
		return nil, usagef("--events - and --json both want standard output: give --events a file")
	case f.events == "-":
		events := mission.NewEventWriter(a.out.W)
		a.out = a.log
		return events, nil
	}
	file, err := os.OpenFile(f.events, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, usagef("--events: %v", err)
	}
	events := mission.NewEventWriter(file)
	a.closers = append(a.closers, func() {
		// The ledger has them, so this does not fail the run.
		if err := cmp.Or(events.Err(), file.Close()); err != nil {
			a.log.Printf("%s lacks some events, which `%s events` prints: %v", f.events, a.Name, err)
		}
	})
	return events, nil
}

// alsoTo returns an observer that hands each event to events, if there is such a writer, and then to observe.
func alsoTo(events *mission.EventWriter, observe func(mission.Event)) func(mission.Event) {
	if events == nil {
		return observe
	}
	return func(e mission.Event) {
		events.Observe(e)
		if observe != nil {
			observe(e)
		}
	}
}
