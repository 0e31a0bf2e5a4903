package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/event"
)

// observer shows a run's events, and saves its flags once it has a folder.
func (a *app) observer(cmd *cobra.Command, progress *termview.Progress, wait bool) func(mission.Event) {
	return func(e mission.Event) {
		fresh := progress.Fresh(e)
		if fresh && e.Type == (event.Opened{}).Type() {
			if err := a.saveFlags(cmd, e.Run); err != nil {
				progress.Printf("A resume will need this run's flags again: %v", err)
			}
			progress.Printf("Run %s", e.Run)
		}
		progress.Observe(e)
		if fresh && wait && e.Type == (event.TaskParked{}).Type() {
			wait = false
			progress.Printf("To decide, from another terminal: %s", a.command("status", e.Run))
		}
	}
}

// answers returns where the confirmation is read: standard input, or the terminal
// if the plan or the task came that way and a person is watching.
func (a *app) answers(cmd *cobra.Command, f *runFlags) io.Reader {
	if f.stdinRead && isTerminal(cmd.ErrOrStderr()) {
		if tty, err := os.Open("/dev/tty"); err == nil {
			a.closers = append(a.closers, func() { _ = tty.Close() })
			return tty
		}
	}
	return cmd.InOrStdin()
}

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

func confirmer(progress *termview.Progress, in io.Reader, yes bool) func(context.Context, mission.Preview) (bool, error) {
	answers := bufio.NewReader(in)
	return func(ctx context.Context, p mission.Preview) (ok bool, err error) {
		if yes {
			if p.Amends != "" && p.Mission != "" {
				progress.Aside(func(s termview.Screen) {
					s.Printf("Amending %s:", p.Amends)
					s.Fates(p)
				})
			}
			if p.Snapshot != nil {
				progress.Aside(func(s termview.Screen) { s.Snapshot(p, false) })
			}
			if changes := termview.Uncommitted(p.Uncommitted); changes != "" {
				progress.Printf("The run will not see %s.", changes)
			}
			for _, warning := range p.Warnings {
				progress.Printf("Warning: %s", warning)
			}
			return true, nil
		}
		if !isTerminal(in) {
			return false, usagef("there is no terminal to confirm the run on: see what it would do with --dry-run, then give --yes")
		}
		progress.Aside(func(s termview.Screen) {
			s.Preview(p, false)
			fmt.Fprint(s.W, "\nRun it? [y/N] ")
			// A read of a terminal cannot be cancelled, so Ctrl-C leaves it behind.
			answer := make(chan string, 1)
			go func() {
				line, _ := answers.ReadString('\n')
				answer <- strings.ToLower(strings.TrimSpace(line))
			}()
			select {
			case word := <-answer:
				ok = word == "y" || word == "yes"
			case <-ctx.Done():
				err = ctx.Err()
			}
			s.Printf("")
		})
		return ok, err
	}
}
