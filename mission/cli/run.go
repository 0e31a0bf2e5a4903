package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/pullrequest"
	"github.com/muster/muster/mission/setup"
)

type runFlags struct {
	missionFlags
	fleet                 setup.Fleet
	plan, notify          string
	yes, dryRun, wait, pr bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --goal FILE --plan FILE",
		Short: "Run a plan, or resume a run",
		Long: `Run a plan, and deliver the branch muster/<run>.

Exit codes: 0 delivered, 1 failed, 2 bad input, 3 parked, 4 refused,
5 failure of infrastructure, 130 interrupted.`,
		Example: fmt.Sprintf("  %s run --goal GOAL.md --plan plan.yaml\n  %[1]s run --resume latest", a.Name),
		Args:    cobra.NoArgs,
		RunE:    a.action(func(ctx context.Context, cmd *cobra.Command, _ []string) error { return a.run(ctx, cmd, &f) }),
	}
	if a.Plan != nil {
		cmd.Use = "run --goal FILE"
		cmd.Example = ""
	}
	flags := cmd.Flags()
	flags.StringVar(&f.plan, "plan", "", "the plan: a Go, YAML or JSON `file`")
	a.addMissionFlags(cmd, &f.missionFlags)
	flags.StringVar(&f.resume, "resume", "", "go on with this `run`; with no --goal or --plan, with the flags that it last had")
	flags.BoolVarP(&f.yes, "yes", "y", false, "start without asking; this approves no parked work")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would run, and stop")
	flags.BoolVar(&f.wait, "wait", false, "wait for decisions on parked work instead of ending")
	flags.BoolVar(&f.pr, "pr", false, "open or update a pull request on GitHub")
	flags.StringVar(&f.notify, "notify", "", "post each T2 unit's diff to this webhook `URL` (default $"+setup.NotifyVar+")")
	addFleetFlags(cmd, &f.fleet, "run the jobs on the workers of the Temporal server at this `host:port`")
	_ = cmd.MarkFlagFilename("plan", "go", "yaml", "yml", "json")
	_ = cmd.RegisterFlagCompletionFunc("resume", a.complete)
	return cmd
}

// runResult is what `run` and `status` print as JSON.
type runResult struct {
	mission.Report
	// PullRequest is the pull request's URL.
	PullRequest string `json:"pull_request,omitempty"`
	// Resume is the command that goes on with a run that is not finished.
	Resume string `json:"resume,omitempty"`
}

func (a *app) run(ctx context.Context, cmd *cobra.Command, f *runFlags) error {
	if err := a.recallFlags(ctx, cmd, f); err != nil {
		return err
	}
	plan, err := a.loadPlan(ctx, f.plan)
	if err != nil {
		return err
	}
	progress := termview.NewProgress(a.log, os.Environ())
	defer progress.Close()
	cfg, err := a.runConfig(ctx, cmd, f, progress)
	if err != nil {
		return err
	}
	cfg.PlanDigest = plan.digest
	if err := a.configure(ctx, &cfg); err != nil {
		return err
	}
	if err := checkBase(ctx, cfg, f.base); err != nil {
		return err
	}
	var pulls *pullrequest.Publisher
	if f.pr {
		pulls, err = pullrequest.Prepare(ctx, &cfg)
		if err != nil {
			return err
		}
		if pulls.Remote != "" {
			a.log.Printf("With --pr the run starts from %s on %s, not from the checkout.", cmp.Or(cfg.Base, "the default branch"), pulls.Remote)
		}
	}
	if a.json && a.source != "" {
		// What a plan file prints must not come between a reader and the JSON.
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = os.Stderr
	}
	if f.dryRun {
		preview, err := mission.DryRun(ctx, cfg, plan.run)
		if err != nil {
			return explain(plan.locate(err), cfg)
		}
		return a.print(preview, func() { a.out.Preview(preview, true) })
	}

	stopping := context.AfterFunc(ctx, func() { progress.Printf("Stopping. Press Ctrl-C again to exit at once.") })
	report, err := mission.Run(ctx, cfg, plan.run)
	stopping()
	progress.Close()
	err = explain(plan.locate(err), cfg)
	if report.Run == "" {
		return err
	}
	result := runResult{Report: report}
	if report.Status != mission.Delivered {
		result.Resume = a.fullResume(cmd, report.Run)
	}
	return a.finish(ctx, cfg, result, err, pulls)
}

// runConfig sets up a run, and has it report to the terminal.
func (a *app) runConfig(ctx context.Context, cmd *cobra.Command, f *runFlags, progress *termview.Progress) (mission.Config, error) {
	o := a.setupOptions(f.missionFlags)
	o.Notify = f.notify
	if !f.dryRun {
		o.Fleet = f.fleet
	}
	o.Waiting = func(message string) {
		progress.Printf("%s To start one: %s worker --temporal %s", message, a.Name, f.fleet.Address)
	}
	cfg, err := a.missionConfig(ctx, f.missionFlags, o)
	if err != nil {
		return cfg, err
	}
	cfg.Wait = f.wait
	cfg.Confirm = confirmer(progress, cmd.InOrStdin(), f.yes)
	cfg.Activity = progress.Activity
	cfg.Observe = a.observer(cmd, progress, f.wait)
	post := cfg.Notify
	cfg.Notify = func(ctx context.Context, n mission.Notice) error {
		progress.Printf("For review: %s, proved by `%s`\n%s", n.Unit, words.Exact(strings.Join(n.Proofs, "`, `")),
			words.Exact(strings.TrimRight(words.Clip(n.Diff, 4000), "\n")))
		if post == nil {
			return nil
		}
		return post(ctx, n)
	}
	return cfg, nil
}

// publish adds the pull request to r, and returns the run's error, given what it was.
func publish(ctx context.Context, pulls *pullrequest.Publisher, r *runResult, runErr error, resume string) error {
	published, err := pulls.Publish(ctx, r.Report)
	r.PullRequest = published.URL
	switch {
	case err == nil:
		return runErr
	case runErr != nil:
		r.Warnings = append(r.Warnings, err.Error())
		return runErr
	}
	r.Status = mission.Failed
	r.Origin = fault.Infra
	r.Error = "the branch is delivered, but has no pull request yet: " + err.Error()
	r.Resume = resume
	return err
}

// finish opens the pull request, prints how a run ended, and returns the error
// that sets the exit code.
func (a *app) finish(ctx context.Context, cfg mission.Config, r runResult, err error, pulls *pullrequest.Publisher) error {
	if errors.Is(err, mission.ErrInvalid) {
		if !a.json {
			return err
		}
		r.Status = invalidStatus
		r.Origin = fault.OriginOf(err)
		r.Error = err.Error()
		a.log.Printf("%s: %v", a.Name, err)
		return errors.Join(writeJSON(a.out.W, r), reported(err))
	}
	if pulls != nil && r.Branch != "" && ctx.Err() == nil {
		err = publish(ctx, pulls, &r, err, a.resumeCommand(r.Run))
	}
	if runs, openErr := mission.Open(cfg); openErr == nil {
		a.measureBase(ctx, runs, &r.Report)
	}
	if r.Status == mission.Interrupted {
		err = errInterrupted
	}
	if printErr := a.print(r, func() {
		a.log.Printf("")
		a.out.Summary(r.Report)
		a.printNext(a.out, r)
	}); printErr != nil {
		return printErr
	}
	if a.json && err != nil {
		a.log.Printf("Run %s: %s. %s", r.Run, r.Status, words.Line(r.Error, 1000))
		a.printNext(a.log, r)
	}
	return reported(err)
}

// explain adds to an error what only the command line can advise.
func explain(err error, cfg mission.Config) error {
	if fault.CauseOf(err) == fault.NoModel && len(cfg.Models) == 0 {
		return fmt.Errorf("%w\nNo model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, log in to Claude Code or Codex, or give --models or --agent", err)
	}
	return err
}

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

func confirmer(progress *termview.Progress, in io.Reader, yes bool) func(context.Context, mission.Preview) (bool, error) {
	answers := bufio.NewReader(in)
	return func(ctx context.Context, p mission.Preview) (ok bool, err error) {
		if yes {
			if changes := termview.Uncommitted(p.Uncommitted); changes != "" {
				progress.Printf("The run will not see %s.", changes)
			}
			for _, warning := range p.Warnings {
				progress.Printf("Warning: %s", warning)
			}
			return true, nil
		}
		if file, isFile := in.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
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
