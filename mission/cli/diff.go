package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff [RUN [UNIT]]", Short: "Print what a run delivered, or what one unit changed"}
	var branch bool
	var try int
	cmd.Flags().BoolVar(&branch, "branch", false, "put the unit's change on a branch to fix by hand, and print its name")
	cmd.Flags().IntVar(&try, "try", 0, "print the change of the unit's try with this `number`, as status lists them")
	cmd.MarkFlagsMutuallyExclusive("branch", "try")
	a.broker.add(cmd)
	return a.onRun(cmd, 1, func(ctx context.Context, runs *mission.Runs, run string, rest []string) error {
		var diff string
		var err error
		switch tries := cmd.Flag("try").Changed; {
		case (branch || tries) && len(rest) == 0:
			return usagef("name the run and the unit")
		case branch:
			return a.branchToFix(ctx, runs, run, rest[0])
		case tries:
			diff, err = runs.DiffOfTry(ctx, run, rest[0], try)
		default:
			diff, err = runs.Diff(ctx, run, first(rest))
		}
		switch {
		case err != nil:
			return err
		case a.json:
			return writeJSON(a.out.W, map[string]string{"run": run, "unit": first(rest), "diff": diff})
		case diff == "":
			a.log.Printf("Nothing changed.")
		case a.out.IsTTY:
			a.out.Diff(diff)
		default:
			// A file or a pipe gets every byte, so that the diff applies.
			_, err = io.WriteString(a.out.W, diff)
		}
		return err
	})
}

func (a *app) branchToFix(ctx context.Context, runs *mission.Runs, run, unit string) error {
	branch, err := runs.Branch(ctx, run, unit)
	if err != nil {
		return err
	}
	return a.print(map[string]string{"run": run, "unit": unit, "branch": branch}, func() {
		a.out.Printf("%s", branch)
		a.log.Printf("Commit your fix on that branch, push it if the repository is a remote one, and then: %s", a.command("retry", run, unit, "--from", branch))
	})
}
