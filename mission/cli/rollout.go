package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/rollout"
)

// rolloutFlags make `run` run its plan on many repositories.
type rolloutFlags struct {
	list     string
	parallel int
}

func (f *rolloutFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.list, "repos", "", "run on each repository in this `file`, within one budget")
	cmd.Flags().IntVar(&f.parallel, "parallel-repos", 0, "with --repos, most repositories at once (default 4)")
}

func (f *runFlags) isRollout() bool { return f.rollout.list != "" || rollout.IsID(f.resume) }

// settleRollout refuses the flags that do not go with a rollout, and finds the latest if that is asked for.
func (a *app) settleRollout(ctx context.Context, cmd *cobra.Command, f *runFlags) error {
	switch {
	case cmd.Flag("repos").Changed && f.rollout.list == "":
		return usagef("--repos is empty: name a file with a repository on each line")
	case !f.isRollout() && cmd.Flag("parallel-repos").Changed:
		return usagef("--parallel-repos needs --repos; for the workers of one run, give --parallel")
	case !f.isRollout():
		return nil
	case f.repo != "" || f.project != "":
		return usagef("the list names the repositories: leave out --repo and --project")
	case f.resume == "" || rollout.IsID(f.resume):
		return nil
	case f.resume != latest:
		return usagef("%s is no rollout: to resume one repository's run, leave out --repos", f.resume)
	}
	cfg, err := a.rolloutStore(ctx)
	if err != nil {
		return err
	}
	f.resume, err = rollout.Latest(ctx, cfg)
	return err
}

func (a *app) rolloutStore(ctx context.Context) (mission.Config, error) {
	cfg, err := a.storeConfig(ctx)
	if err != nil {
		return cfg, err
	}
	err = a.configure(ctx, &cfg)
	return cfg, err
}

// rolloutResult is what `run --repos`, and `status` of a rollout, print as JSON.
type rolloutResult struct {
	rollout.Report
	// Resume is the command that goes on with the repositories that are not delivered.
	Resume string `json:"resume,omitempty"`
}

// rollOut is `run`, given its configuration, for many repositories.
func (a *app) rollOut(ctx context.Context, cmd *cobra.Command, f *runFlags, each mission.Config, plan loadedPlan, progress *termview.Progress) (err error) {
	cfg := rollout.Config{Mission: each, Resume: f.resume, Parallel: f.rollout.parallel, PullRequests: f.pr}
	if f.rollout.list != "" {
		cfg.Repos, err = rollout.ReadList(f.rollout.list)
		if err != nil {
			return usagef("--repos: %w", err)
		}
	}
	if f.dryRun {
		preview, err := rollout.DryRun(ctx, cfg, plan.run)
		if err != nil {
			return explain(plan.locate(err), each)
		}
		return a.print(preview, func() {
			a.out.Rollout(preview, true)
			a.out.Preview(preview.First, true)
		})
	}
	cfg.Confirm = func(ctx context.Context, p rollout.Preview) (bool, error) {
		if !f.yes {
			a.log.Rollout(p, false)
		}
		return each.Confirm(ctx, p.First)
	}
	a.followRollout(cmd, &cfg, progress)

	stopping := context.AfterFunc(ctx, func() { progress.Printf("Stopping. Press Ctrl-C again to exit at once.") })
	report, err := rollout.Run(ctx, cfg, plan.run)
	stopping()
	if report.Status == "" {
		return explain(plan.locate(err), each)
	}
	if ctx.Err() != nil {
		err = errInterrupted
	} else if report.Status == mission.Interrupted { // by the ledger, of which the table says nothing
		a.log.Printf("%s: %v", a.Name, err)
	}
	return cmp.Or(a.printRollout(report, f.rollout.list), reported(err))
}

// followRollout prints a line for each repository, and saves the flags of the rollout and of its runs.
func (a *app) followRollout(cmd *cobra.Command, cfg *rollout.Config, progress *termview.Progress) {
	save := func(id string) {
		if err := a.saveFlags(cmd, id); err != nil {
			progress.Printf("A resume of %s will need its flags again: %v", id, err)
		}
	}
	cfg.Started = func(r rollout.Report) {
		save(r.Rollout)
		progress.Printf("Rollout %s: %s. If it is stopped: %s", r.Rollout, termview.Tally(r), a.rolloutResume(r, cmd.Flag("repos").Value.String()))
	}
	cfg.Finished = func(r rollout.RepoReport) {
		progress.Printf("%s: %s, %s", r.Repo, r.Status, words.Line(termview.Outcome(r), 200))
	}
	observe := cfg.Mission.Observe // a tool's own
	cfg.Mission.Observe = func(e mission.Event) {
		if !e.Replayed && e.Type == (event.Opened{}).Type() {
			save(e.Run)
		}
		if observe != nil {
			observe(e)
		}
	}
}

func (a *app) rolloutResume(r rollout.Report, list string) string {
	command := a.resumeCommand(r.Rollout)
	if r.NeedsList {
		command += " " + shellWords("--repos", cmp.Or(list, "FILE"))
	}
	return command
}

func (a *app) rolloutStatus(ctx context.Context, id string) error {
	cfg, err := a.rolloutStore(ctx)
	if err != nil {
		return err
	}
	report, err := rollout.Status(ctx, cfg, id)
	if err != nil {
		return err
	}
	return a.printRollout(report, "")
}

func (a *app) printRollout(report rollout.Report, list string) error {
	r := rolloutResult{Report: report}
	if r.Status != mission.Delivered && r.Status != mission.Running {
		r.Resume = a.rolloutResume(report, list)
	}
	return a.print(r, func() {
		a.out.RolloutTable(report)
		if r.Resume == "" {
			return
		}
		a.out.Heading("Next")
		a.out.Printf("  %-18s %s", "Look at one:", a.command("status", "RUN"))
		has := func(cause fault.Cause) bool {
			return slices.ContainsFunc(r.Repos, func(row rollout.RepoReport) bool { return row.Cause == cause })
		}
		if has(fault.Baseline) { // a resume stays on the commit that was refused
			a.out.Printf("  %-18s %s", "Mend one's base:", a.command("amend", "RUN", "--base", "BRANCH"))
		}
		if has(fault.Budget) {
			a.out.Printf("  %-18s %s --budget %s", "Raise the budget:", r.Resume, raisedBudget(r.Budget))
		} else {
			a.out.Printf("  %-18s %s", "Resume the rest:", r.Resume)
		}
	})
}
