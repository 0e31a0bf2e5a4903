package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/ids"
)

func (a *app) answerCommand() *cobra.Command {
	var by string
	cmd := &cobra.Command{Use: "answer RUN UNIT TEXT", Short: "Answer the question of a unit's agent; TEXT is read from standard input if it is -"}
	addByFlag(cmd, &by)
	return a.onRun(cmd, 2, func(ctx context.Context, runs *mission.Runs, run string, rest []string) error {
		if len(rest) < 2 {
			return usagef("give the unit and your answer, in quotes: %s", a.command("answer", run, "UNIT", "TEXT"))
		}
		answer := mission.Answer{Unit: rest[0], Text: rest[1], By: cmp.Or(by, userName())}
		if answer.Text == "-" {
			text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), mission.MaxPromptBytes+1))
			if err != nil {
				return err
			}
			answer.Text = string(text)
		}
		if err := runs.Answer(ctx, run, answer); err != nil {
			return err
		}
		return a.printSteered(ctx, runs, steerResult{Run: run, Unit: answer.Unit, Decision: "answered", By: answer.By})
	})
}

func (a *app) retryCommand() *cobra.Command {
	var t mission.Retry
	cmd := &cobra.Command{Use: "retry RUN UNIT", Short: "Give a unit fresh attempts, or your own commits"}
	flags := cmd.Flags()
	flags.StringVar(&t.Hint, "hint", "", "tell its agent this `text`")
	flags.StringVar(&t.Model, "model", "", "use the model with this `id` from now on")
	flags.StringVar(&t.From, "from", "", "take the commits of this `ref` as its change, with no agent")
	addByFlag(cmd, &t.By)
	a.broker.add(cmd)
	return a.onRun(cmd, 1, func(ctx context.Context, runs *mission.Runs, run string, rest []string) error {
		if len(rest) == 0 {
			return usagef("name the unit to retry")
		}
		if flags.Changed("from") && t.From == "" {
			return usagef("--from is empty: name a branch, a tag or a commit")
		}
		t.Unit = rest[0]
		t.By = cmp.Or(t.By, userName())
		if err := runs.Retry(ctx, run, t); err != nil {
			return err
		}
		return a.printSteered(ctx, runs, steerResult{Run: run, Unit: t.Unit, Decision: "retried", By: t.By})
	})
}

func addByFlag(cmd *cobra.Command, by *string) {
	cmd.Flags().StringVar(by, "by", "", "the `name` to record (default your user name)")
}

// steerResult is what `answer` and `retry` print as JSON.
type steerResult struct {
	Run      string `json:"run"`
	Unit     string `json:"unit"`
	Decision string `json:"decision"`
	By       string `json:"by"`
	// Next is the command that acts on it. A live run needs none.
	Next string `json:"next,omitempty"`
}

func (a *app) printSteered(ctx context.Context, runs *mission.Runs, result steerResult) error {
	r, err := runs.Status(ctx, result.Run)
	if err != nil {
		return err
	}
	last := ids.Mission(r.Missions[len(r.Missions)-1].ID)
	unit := last.Resolve(result.Unit)
	inLast := slices.ContainsFunc(r.Units, func(u mission.UnitReport) bool { return u.UnitID() == unit && u.Mission == string(last) })
	switch {
	case !inLast: // the later missions must be carried along
		result.Next = a.command("amend", result.Run)
	case r.Status != mission.Running:
		result.Next = a.resumeCommand(result.Run)
	}
	return a.print(result, func() {
		a.out.Printf("%s %s in run %s.", strings.ToUpper(result.Decision[:1])+result.Decision[1:], result.Unit, result.Run)
		if result.Next == "" {
			a.out.Printf("The run is live, and will act on it.")
		} else {
			a.out.Printf("To go on: %s", result.Next)
		}
	})
}
