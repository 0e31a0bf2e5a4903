package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

func (a *app) verifyCommand() *cobra.Command {
	var rerun bool
	cmd := &cobra.Command{Use: "verify [RUN]", Short: "Check a run's ledgers, its specs' hashes and its delivered commit"}
	cmd.Flags().BoolVar(&rerun, "rerun", false, "run the proofs again on the delivered commit")
	addSandboxFlag(cmd, new(string))
	a.broker.add(cmd)
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		v, err := runs.Verify(ctx, run, rerun)
		if err != nil {
			return err
		}
		return a.print(v, func() {
			a.out.Printf("Run %s is intact: %s, %s and %s.", run, words.Count(v.Records, "record"), words.Count(v.Specs, "spec"), words.Count(v.Commits, "commit"))
			if rerun && v.Commit != "" {
				a.out.Printf("%s passed again on %s.", words.Count(v.Proofs, "proof"), words.Short(v.Commit))
			}
			for _, command := range v.Flaky {
				a.out.Printf("`%s` is flaky: it also failed there.", words.Line(command, 500))
			}
		})
	})
}
