package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/mission/scaffold"
)

func (a *app) doCommand() *cobra.Command {
	var t scaffold.Task
	f := runFlags{task: &t}
	cmd := &cobra.Command{
		Use:   `do "TASK" [--proof CMD]...`,
		Short: "Have an agent do one task, with no file to write",
		Long: `Have an agent do one task, and deliver a branch on which the proofs and the
project's own tests pass. TASK is read from standard input if it is -.

Setup and guards are found as init finds them. With no --proof the guards judge,
and the agent is asked for a test that shows its work. The output and the exit
codes are those of run.`,
		Example: fmt.Sprintf("  %s do \"Accept IEC units in ParseSize\"\n  %[1]s do \"Fix the crash on empty input\" --proof 'go test ./size -run TestEmpty' --uncommitted", a.Name),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef(`give the task as one argument, in quotes: %s do "Accept IEC units in ParseSize"`, a.Name)
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(ctx context.Context, cmd *cobra.Command, args []string) error {
			if err := a.settleTask(ctx, cmd, &f, args[0]); err != nil {
				return err
			}
			err := a.run(ctx, cmd, &f)
			if fault.CauseOf(err) == fault.Baseline {
				a.log.Printf("\nTo do the task under another guard, add --guard CMD. With a --proof, --guard '' sets none.")
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&t.Proofs, "proof", nil, "a `command` that passes once the task is done (default the guards)")
	flags.StringArrayVar(&t.Guards, "guard", nil, "a `command` that must stay passing, in place of those that are found; '' for none")
	flags.StringArrayVar(&t.Setup, "setup", nil, "a `command` that makes a checkout usable, in place of those that are found; '' for none")
	a.addRunFlags(cmd, &f)
	flags.StringVar(&f.resume, "resume", "", "go on with this `run` of the same task")
	_ = cmd.RegisterFlagCompletionFunc("resume", a.complete)
	cmd.Flag("goal").Usage += " (default the task)"
	cmd.Flag("plan").Hidden = true
	return cmd
}

// settleTask completes f.task from the command's argument.
func (a *app) settleTask(ctx context.Context, cmd *cobra.Command, f *runFlags, arg string) (err error) {
	if f.plan != "" {
		return usagef("`do` makes its own plan: to run yours, use `%s run --goal FILE --plan FILE`", a.Name)
	}
	// The task is read as a file's text is, since a resume finds it in one.
	if arg == stdinName {
		f.stdinRead = true
		f.task.Text, err = planfile.ReadTextFrom("standard input", cmd.InOrStdin())
	} else {
		f.task.Text, err = planfile.ReadTextFrom("the task", strings.NewReader(arg))
	}
	if err != nil {
		return usage(err)
	}
	if strings.TrimSpace(f.task.Text) == "" {
		return usagef("the task is empty: say what should be done")
	}
	isEmpty := func(command string) bool { return command == "" }
	f.task.Guards = slices.DeleteFunc(f.task.Guards, isEmpty)
	f.task.Setup = slices.DeleteFunc(f.task.Setup, isEmpty)
	if f.goal == "" {
		f.goalText = f.task.Text
		a.keepAsFile("goal", "GOAL.md", f.goalText)
	}
	return a.settleResume(ctx, cmd, f)
}

// taskPlan returns the plan of a task on the base of cfg. It goes through its text,
// so that it is the very plan that a resume or an amendment will read.
func (a *app) taskPlan(ctx context.Context, cfg mission.Config, t scaffold.Task) (loadedPlan, error) {
	opts, err := t.Options(ctx, cfg)
	if err != nil {
		return loadedPlan{}, err
	}
	var text strings.Builder
	if err := writeJSON(&text, opts); err != nil {
		return loadedPlan{}, err
	}
	p, err := planfile.ParsePlan("the task's plan", text.String())
	a.keepAsFile("plan", "plan.json", text.String())
	return loadedPlan{p.Options.Plan(), p.Digest, withoutPlaces}, usage(err)
}

// withoutPlaces rewrites the [mission.Mistakes] in err for a person who wrote no plan.
func withoutPlaces(err error) error {
	mistakes, ok := errors.AsType[mission.Mistakes](err)
	if !ok {
		return err
	}
	var messages []string
	for _, m := range mistakes {
		messages = append(messages, m.Message)
	}
	return marked{errors.New(strings.Join(messages, "\n")), err}
}
