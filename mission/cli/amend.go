package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/pullrequest"
)

func (a *app) amendCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "amend RUN",
		Short: "Run a new plan, goal, contract or base, keeping the branch and the work that still holds",
		Long: `Stop and close a run, and run its successor, which keeps the branch, the pull
request, the spending and all work that still holds.

A flag that is not given is the old run's, and its files are read again. The output
and the exit codes are those of run.`,
		Example: fmt.Sprintf("  %s amend latest --plan plan.yaml\n  %[1]s amend latest --base main\n  %[1]s amend latest --review", a.Name),
	}
	a.addRunFlags(cmd, &f)
	cmd.Flag("base").Usage = "`ref` to rebase on (default the commit that the run started from)"
	cmd.Flags().BoolVar(&f.review, "review", false, "make units of the pull request's unresolved comments, and answer them")
	cmd.Flags().StringArrayVar(&f.drop, "drop", nil, "drop this `unit`, which an earlier --review added")
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		f.amend = run
		if err := a.recallAmended(ctx, runs, cmd, &f); err != nil {
			return err
		}
		if f.review {
			if err := cmd.Flags().Set("pr", "true"); err != nil {
				return err
			}
		}
		return a.run(ctx, cmd, &f)
	})
}

// recallAmended gives the flags that were not given the values of the run that is amended.
func (a *app) recallAmended(ctx context.Context, runs *mission.Runs, cmd *cobra.Command, f *runFlags) error {
	old, err := runs.Status(ctx, f.amend)
	if err != nil {
		return err
	}
	if saved, ok := a.readFlags(f.amend); ok {
		return a.recallFlags(cmd, f, f.amend, saved)
	}
	switch {
	case f.goal == "" || f.plan == "" && a.Plan == nil:
		return usagef("this state dir does not have the flags of run %s: give its --goal and --plan", f.amend)
	case old.Contract != "" && !cmd.Flag("contract").Changed:
		return usagef("this state dir does not have the flags of run %s: give its --contract, or --contract '' for none", f.amend)
	}
	return nil
}

// readReview shows what the reviewers of the amended run ask for, and returns that as units.
func (a *app) readReview(ctx context.Context, cfg mission.Config, pulls *pullrequest.Publisher) ([]mission.Unit, error) {
	runs, err := mission.Open(cfg)
	if err != nil {
		return nil, err
	}
	old, err := runs.Status(ctx, cfg.Amend.Run)
	if err != nil {
		return nil, err
	}
	old.Branch = cmp.Or(old.Branch, old.Inherits)
	review, err := pulls.Review(ctx, old)
	if err != nil {
		return nil, err
	}
	for _, left := range review.LeftOut {
		a.log.Printf("Left out: %s on %s, as %s: %s", left.Author, left.Where, left.Reason, left.Excerpt)
	}
	for _, request := range review.Requests {
		a.log.Printf("%s: %s on %s: %s", request.Unit.ID, request.Author, request.Where, request.Excerpt)
	}
	if len(review.Requests) == 0 {
		return nil, usagef("%s has no unresolved comment to act on, so run %s stays as it is", review.URL, old.Run)
	}
	return review.Units(), nil
}
