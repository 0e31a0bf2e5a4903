package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "diff [RUN [UNIT]]", Short: "Print what a run delivered, or what one unit changed"}
	a.broker.add(cmd)
	return a.onRun(cmd, 1, func(ctx context.Context, runs *mission.Runs, run string, rest []string) error {
		diff, err := runs.Diff(ctx, run, first(rest))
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
