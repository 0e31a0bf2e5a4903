package cli

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/mission/internal/words"
)

func (a *app) approveCommand() *cobra.Command {
	var d mission.Decision
	cmd := &cobra.Command{Use: "approve RUN --task-id ID", Short: "Let one parked task start, once"}
	cmd.Flags().BoolVar(&d.Done, "done", false, "an uncertain task has had its effect: run only its proofs")
	return a.decision(cmd, &d, "approved", (*mission.Runs).Approve)
}

func (a *app) rejectCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reject RUN --task-id ID", Short: "Refuse one parked task, for good in this run"}
	return a.decision(cmd, new(mission.Decision), "rejected", (*mission.Runs).Reject)
}

func (a *app) decision(cmd *cobra.Command, d *mission.Decision, verb string, decide func(*mission.Runs, context.Context, string, mission.Decision) error) *cobra.Command {
	flags := cmd.Flags()
	var tasks []string
	flags.StringArrayVar(&tasks, "task-id", nil, "the parked task's or unit's `id`")
	flags.StringVar(&d.Reason, "reason", "", "why, as `text` for the record")
	flags.StringVar(&d.Digest, "digest", "", "decide only if the task is still parked under this `digest`, as status showed it")
	addByFlag(cmd, &d.By)
	_ = cmd.MarkFlagRequired("task-id")
	_ = cmd.RegisterFlagCompletionFunc("task-id", a.complete)
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		if len(tasks) > 1 {
			return usagef("a decision is for one task: give one --task-id, and repeat the command for the others")
		}
		d.Task = first(tasks)
		d.By = cmp.Or(d.By, userName())
		before, err := runs.Status(ctx, run)
		if err != nil {
			return err
		}
		parked := findParked(before, d.Task)
		// If the task parks again meanwhile, what is printed is not what would be decided.
		d.Digest = cmp.Or(d.Digest, parked.Digest)
		if err := decide(runs, ctx, run, *d); err != nil {
			return err
		}
		result := decisionResult{Run: run, Repo: before.Repo, Task: d.Task, Command: parked.Command, Decision: verb, By: d.By}
		return a.print(result, func() {
			a.out.Printf("%s %s in run %s.", strings.ToUpper(verb[:1])+verb[1:], d.Task, run)
			a.out.Printf("  repository %s", words.Exact(before.Repo))
			if parked.Command != "" {
				a.out.Printf("  command    %s", words.Exact(parked.Command))
			}
			if r, err := runs.Status(ctx, run); err == nil && r.Status == mission.Running {
				a.out.Printf("The run is live, and will act on it.")
			} else {
				a.out.Printf("To go on: %s", a.resumeCommand(run))
			}
		})
	})
}

// decisionResult is what `approve` and `reject` print as JSON.
type decisionResult struct {
	Run      string `json:"run"`
	Repo     string `json:"repo"`
	Task     string `json:"task_id"`
	Command  string `json:"command,omitempty"`
	Decision string `json:"decision"`
	By       string `json:"by"`
}

// findParked returns the last parked unit that name can mean, or the zero value.
func findParked(r mission.Report, name string) mission.ParkedUnit {
	for _, p := range slices.Backward(r.Parked) {
		if unit := ids.Task(p.Task).Unit(); name == p.Task || name == string(unit) || name == unit.Name() {
			return p
		}
	}
	return mission.ParkedUnit{}
}

func userName() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), "unknown")
}

func (a *app) proposeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "propose RUN", Short: "Close a run, and make a new one that keeps its work and parks its rejected tasks again"}
	a.broker.add(cmd)
	return a.onRun(cmd, 0, func(ctx context.Context, runs *mission.Runs, run string, _ []string) error {
		next, err := runs.Propose(ctx, run)
		if err != nil {
			return err
		}
		if saved, ok := a.readFlags(run); ok {
			if err := a.writeFlags(next, saved); err != nil {
				a.log.Printf("A resume will need the run's flags again: %v", err)
			}
		}
		return a.print(map[string]string{"run": next}, func() {
			a.out.Printf("Run %s follows %s, which is closed.\nTo start it: %s", next, run, a.resumeCommand(next))
		})
	})
}
