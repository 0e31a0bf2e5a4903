package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/rollout"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [RUN]", Short: "Show a run, and exactly what an approval would start"}
	a.broker.add(cmd)
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		if rollout.IsID(run) {
			return a.rolloutStatus(ctx, run)
		}
		report, err := runs.Status(ctx, run)
		if err != nil {
			return err
		}
		a.measureBase(ctx, runs, &report)
		r := runResult{Report: report}
		if r.Status != mission.Delivered && r.Status != mission.Running && r.Successor == "" {
			r.Resume = a.resumeCommand(run)
		}
		r.Next = a.unitSteps(report)
		return a.print(r, func() {
			a.out.Status(r.Report)
			a.printNext(a.out, r)
		})
	})
}

// measureBase tells an approver how far the base has moved. A repository that
// is out of reach does not hide the rest of the report.
func (a *app) measureBase(ctx context.Context, runs *mission.Runs, r *mission.Report) {
	if len(r.Parked) == 0 || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	moved, err := runs.BaseMoved(ctx, r.Run)
	if err != nil {
		r.Warnings = append(r.Warnings, "how far the base has moved is not known: "+err.Error())
		return
	}
	for i := range r.Parked {
		r.Parked[i].BaseMoved = &moved
	}
}

func (a *app) runsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "runs",
		Short: "List the runs, newest first",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error {
			runs, err := a.openRuns(ctx, "")
			if err != nil {
				return err
			}
			reports, err := runs.List(ctx)
			if err != nil {
				return err
			}
			return a.print(append([]mission.Report{}, reports...), func() {
				if len(reports) == 0 {
					a.log.Printf("There are no runs yet.")
					return
				}
				rows := [][]string{{"RUN", "STATUS", "STARTED", "COST", "REPOSITORY", "GOAL"}}
				for _, r := range reports {
					if r.Started.IsZero() {
						rows = append(rows, []string{r.Run, "unreadable", "", "", "", r.Error})
						continue
					}
					cost := r.Cost.String()
					if r.Unmetered {
						cost = "unmetered"
					}
					if r.Unmetered && r.Cost.Float() > 0 {
						cost = r.Cost.String() + " + unmetered"
					}
					if r.Successor != "" {
						r.Status = "closed"
					}
					rows = append(rows, []string{r.Run, string(r.Status), r.Started.Local().Format("2006-01-02 15:04"), cost, r.Repo, words.Title(r.Goal)})
				}
				a.out.Table("", rows)
			})
		}),
	}
}
