package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/pullrequest"
	"github.com/muster/muster/mission/scaffold"
	"github.com/muster/muster/mission/setup"
)

type runFlags struct {
	missionFlags
	fleet                 setup.Fleet
	plan, notify, route   string
	branch                string
	outageWait            time.Duration
	yes, dryRun, wait, pr bool
	uncommitted           bool
	// events is where the events go as JSON Lines: a file, or - for standard output.
	events string
	// stdinRead says that standard input has been used up, for the plan or the task.
	stdinRead bool
	// task is for do, which has no plan until the base is settled.
	task *scaffold.Task
	// rollout is for run.
	rollout rolloutFlags
	// These are for amend.
	amend  string
	review bool
	drop   []string
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --goal FILE --plan FILE",
		Short: "Run a plan, or resume a run",
		Long: `Run a plan, and deliver a branch: muster/<run>, or that of --branch.

Exit codes: 0 delivered, 1 failed, 2 bad input, 3 parked, 4 refused,
5 failure of infrastructure, 130 interrupted.`,
		Example: fmt.Sprintf("  %s run --goal GOAL.md --plan plan.yaml\n  %[1]s run --resume latest", a.Name),
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, cmd *cobra.Command, _ []string) error {
			if err := a.settleRollout(ctx, cmd, &f); err != nil {
				return err
			}
			if err := a.settleResume(ctx, cmd, &f); err != nil {
				return err
			}
			return a.run(ctx, cmd, &f)
		}),
	}
	if a.Plan != nil {
		cmd.Use = "run --goal FILE"
		cmd.Example = ""
	}
	a.addRunFlags(cmd, &f)
	f.rollout.add(cmd)
	cmd.Flags().StringVar(&f.resume, "resume", "", "go on with this `run`; with no --goal or --plan, with the flags that it last had")
	_ = cmd.RegisterFlagCompletionFunc("resume", a.complete)
	return cmd
}

// addRunFlags adds the flags that run and amend share.
func (a *app) addRunFlags(cmd *cobra.Command, f *runFlags) {
	flags := cmd.Flags()
	flags.StringVar(&f.plan, "plan", "", "the plan: a Go, YAML or JSON `file`, or - for standard input")
	a.addMissionFlags(cmd, &f.missionFlags)
	flags.BoolVar(&f.uncommitted, "uncommitted", false, "start from the working tree as it is, with its untracked files")
	flags.StringVar(&f.branch, "branch", "", "`name` of the branch, which must be new (default muster/<run>)")
	flags.StringVar(&f.route, "route", string(mission.RouteCheapest), "`order` of a unit's models: cheapest, or learned from your history")
	flags.DurationVar(&f.outageWait, "outage-wait", mission.DefaultOutageWait, "`time` to wait for a model that goes down and has no fallback")
	flags.BoolVarP(&f.yes, "yes", "y", false, "start without asking; this approves no parked work")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show what would run, and stop")
	flags.BoolVar(&f.wait, "wait", false, "wait for answers, decisions and the end of a usage limit, instead of ending")
	flags.BoolVar(&f.pr, "pr", false, "open or update a pull request on GitHub, or a merge request on GitLab")
	flags.StringVar(&f.notify, "notify", "", "post each question, park and T2 diff to this webhook `URL` (default $"+setup.NotifyVar+")")
	flags.StringVar(&f.events, "events", "", "write the events as JSON Lines to this `file`, or - for standard output")
	addFleetFlags(cmd, &f.fleet, "run the jobs on the workers of the Temporal server at this `host:port`")
	choices(cmd, "route", string(mission.RouteCheapest), string(mission.RouteLearned))
	_ = cmd.MarkFlagFilename("plan", "go", "yaml", "yml", "json")
}

// runResult is what `run` and `status` print as JSON.
type runResult struct {
	mission.Report
	// PullRequest is the pull request's URL.
	PullRequest string `json:"pull_request,omitempty"`
	// Resume is the command that goes on with a run that is not finished.
	Resume string `json:"resume,omitempty"`
	// Next has a step for each unit that needs one.
	Next []unitStep `json:"next,omitempty"`
	// Answered are the review threads that have just been told of their commits.
	Answered []pullrequest.Answer `json:"answered,omitempty"`
}

func (a *app) run(ctx context.Context, cmd *cobra.Command, f *runFlags) error {
	events, err := a.openEvents(f)
	if err != nil {
		return err
	}
	plan, err := a.planOf(ctx, cmd, f)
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
	cfg.Observe = alsoTo(events, cfg.Observe)
	if (a.json || f.events == "-") && a.source != "" {
		// What a plan file prints must not come between a reader and the JSON.
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = os.Stderr
	}
	if f.isRollout() {
		return a.rollOut(ctx, cmd, f, cfg, plan, progress)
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
	if f.task != nil {
		plan, err = a.taskPlan(ctx, cfg, *f.task)
		if err != nil {
			return err
		}
		cfg.PlanDigest = plan.digest
	}
	if cfg.Amend != nil {
		cfg.Amend.Drop = f.drop
	}
	if f.review {
		cfg.Amend.Add, err = a.readReview(ctx, cfg, pulls)
		if err != nil {
			return err
		}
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
	if errors.Is(err, mission.ErrAmended) { // its next steps and its pull request are the successor's now
		printErr := a.print(result, func() {
			a.out.Printf("Run %s: stopped, as an amendment is taking it over. To follow that: %s", report.Run, a.command("status", report.Run))
		})
		return cmp.Or(printErr, reported(errInterrupted))
	}
	if report.Status != mission.Delivered {
		result.Resume = a.fullResume(cmd, report.Run)
	}
	return a.finish(ctx, cfg, result, err, pulls)
}

// runConfig sets up a run, and has it report to the terminal.
func (a *app) runConfig(ctx context.Context, cmd *cobra.Command, f *runFlags, progress *termview.Progress) (mission.Config, error) {
	o := a.setupOptions(f.missionFlags)
	o.Notify = f.notify
	o.Amend = f.amend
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
	cfg.Uncommitted = f.uncommitted
	if f.events != "" && f.events != "-" {
		cfg.OwnFiles = []string{f.events}
	}
	if cmd.Flags().Changed("branch") && f.branch == "" {
		return cfg, usagef("--branch is empty: give a name, or leave it out")
	}
	cfg.Branch = f.branch
	cfg.Wait = f.wait
	cfg.Route = mission.Route(f.route)
	cfg.OutageWait = cmp.Or(f.outageWait, -1)
	cfg.Confirm = confirmer(progress, a.answers(cmd, f), f.yes)
	if !f.isRollout() { // the view is of one run
		cfg.Activity = progress.Activity
		cfg.Observe = a.observer(cmd, progress, f.wait)
	}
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
	lacks := "has no pull request yet"
	if err == nil {
		lacks = "its review is not answered yet"
		r.Answered, err = pulls.Answer(ctx, r.Report)
	}
	switch {
	case err == nil:
		return runErr
	case runErr != nil:
		r.Warnings = append(r.Warnings, err.Error())
		return runErr
	}
	r.Status = mission.Failed
	r.Origin = fault.Infra
	r.Error = "the branch is delivered, but " + lacks + ": " + err.Error()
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
	r.Next = a.unitSteps(r.Report)
	if printErr := a.print(r, func() {
		a.log.Printf("")
		a.out.Summary(r.Report)
		for _, answer := range r.Answered {
			a.out.Printf("Answered %s with %s", answer.URL, cmp.Or(words.Short(answer.Commit), "no change"))
		}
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
		return fmt.Errorf("%w\nNo model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; or CLAUDE_CODE_OAUTH_TOKEN, from `claude setup-token`; or log in to Codex; or give --models or --agent", err)
	}
	return err
}
