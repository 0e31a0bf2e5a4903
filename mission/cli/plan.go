package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/planner"
	"github.com/muster/muster/mission/scaffold"
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
)

type planFlags struct {
	missionFlags
	out, tier  string
	yes, force bool
}

func (a *app) planCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use:   "plan --goal FILE",
		Short: "Have an agent write a plan for a goal",
		Long: `Have a read-only agent study the repository and write a YAML plan for review.

Each draft's setup, guards and proofs are run on the base, in the sandbox, and
what is wrong goes back to the agent. No unit's work is done.`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, cmd *cobra.Command, _ []string) error { return a.plan(ctx, cmd, &f) }),
	}
	a.addMissionFlags(cmd, &f.missionFlags)
	flags := cmd.Flags()
	flags.Lookup("budget").Usage = "most to spend, in `USD` (default 10)"
	flags.StringVarP(&f.out, "out", "o", scaffold.YAMLPlan, "`file` to write")
	flags.BoolVar(&f.force, "force", false, "replace that file if it exists")
	flags.StringVar(&f.tier, "tier", string(tier.T3), "the `tier` whose model writes the plan")
	flags.BoolVarP(&f.yes, "yes", "y", false, "start without asking")
	return cmd
}

// check finds what is wrong with the flags before any money is spent.
func (f *planFlags) check() error {
	_, exists := os.Lstat(f.out)
	folder, err := os.Stat(filepath.Dir(f.out))
	switch {
	case !slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(f.out)):
		return usagef("--out is %q: the plan is YAML, so its name must end in .yaml", f.out)
	case exists == nil && !f.force:
		return usagef("%s exists: give --force to replace it, or --out for another file", f.out)
	case err != nil || !folder.IsDir():
		return usagef("--out: there is no folder %s", filepath.Dir(f.out))
	}
	return nil
}

func (a *app) plan(ctx context.Context, cmd *cobra.Command, f *planFlags) error {
	t, err := tier.Parse(f.tier)
	if err != nil {
		return usagef("--tier: %w", err)
	}
	o := a.setupOptions(f.missionFlags)
	o.Notify = setup.NoWebhook // no unit lands
	cfg, err := a.missionConfig(ctx, f.missionFlags, o)
	if err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return err
	}
	progress := termview.NewProgress(a.log, cfg.Env)
	defer progress.Close()
	confirm := confirmer(progress, cmd.InOrStdin(), f.yes)
	cfg.Observe = progress.Observe
	cfg.Confirm = func(ctx context.Context, p mission.Preview) (bool, error) {
		p.Question = "Write a plan for: " + words.Title(cfg.Goal) + "\nIts setup, guards and proofs are then tried on the base."
		ok, err := confirm(ctx, p)
		if errors.Is(err, mission.ErrInvalid) {
			return false, usagef("there is no terminal to confirm on: give --yes to have the plan written, for at most %s", p.MaxCost)
		}
		if ok {
			progress.Printf("The agent is studying the repository.")
		}
		return ok, err
	}
	if err := a.configure(ctx, &cfg); err != nil {
		return err
	}
	draft, err := planner.Write(ctx, cfg, planner.Options{Tier: t, Progress: func(line string) { progress.Printf("%s", line) }})
	progress.Close()
	if draft.YAML == nil {
		return explain(err, cfg)
	}
	if err != nil {
		// A draft that was paid for is kept, though never in place of a file.
		if draft.Save(f.out, false) == nil {
			a.log.Printf("The last draft is in %s, to mend by hand.", f.out)
		}
		return err
	}
	if err := draft.Save(f.out, f.force); err != nil {
		a.log.Printf("%s", draft.YAML)
		return fmt.Errorf("saving the plan, which is printed above: %w", err)
	}
	return a.printPlan(cmd, f, draft.Options, draft.Report)
}

func (a *app) printPlan(cmd *cobra.Command, f *planFlags, opts mission.Options, r mission.Report) error {
	argv := []string{"run", "--plan", f.out}
	for _, name := range []string{"goal", "contract", "base", "models", "agent", "agent-env", "agent-file", "council", "sandbox", "broker", "project"} {
		if flag := cmd.Flag(name); flag.Changed {
			for _, value := range valuesOf(flag) {
				argv = append(argv, "--"+name, value)
			}
		}
	}
	if repo, err := workspace.CleanURL(f.repo); f.repo != "" && err == nil {
		argv = append(argv, "--repo", repo)
	}
	result := struct {
		Plan      string   `json:"plan"`
		Units     int      `json:"units"`
		Run       string   `json:"run"`
		Cost      tier.USD `json:"cost_usd"`
		Unmetered bool     `json:"unmetered,omitempty"`
		Next      string   `json:"next"`
	}{f.out, len(opts.Units), r.Run, r.Cost, r.Unmetered, a.command(argv...)}
	return a.print(result, func() {
		a.out.Printf("Wrote %s: %s. Cost: %s.\n", f.out, words.Count(len(opts.Units), "unit"), words.Spending(r))
		rows := [][]string{{"UNIT", "NEEDS", "PROOFS"}}
		for _, u := range opts.Units {
			rows = append(rows, []string{u.ID, strings.Join(u.Needs, ", "), words.Exact(strings.Join(u.Proofs, "; "))})
		}
		a.out.Table("  ", rows)
		a.out.Heading("Next")
		a.out.Printf("  Read it, then:     %s", result.Next)
	})
}
