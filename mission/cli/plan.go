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
	"github.com/muster/muster/mission/cli/internal/planner"
	"github.com/muster/muster/mission/cli/internal/scaffold"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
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
	cfg, err := a.missionConfig(ctx, f.missionFlags)
	if err == nil {
		err = f.check()
	}
	if err != nil {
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
		} else if ok {
			progress.Printf("The agent is studying the repository.")
		}
		return ok, err
	}
	if err := a.configure(ctx, &cfg); err != nil {
		return err
	}
	p := &planner.Planner{Config: cfg, Agent: mission.AgentOptions{Tier: t}, Printf: progress.Printf}
	report, err := mission.Run(ctx, cfg, p.Plan)
	progress.Close()
	if p.YAML == nil {
		return explain(err, cfg)
	}
	// A draft that was paid for is kept, though never in place of a file.
	if err != nil {
		if f.force = false; f.save(p) == nil {
			a.log.Printf("The last draft is in %s, to mend by hand.", f.out)
		}
		return err
	}
	if err := f.save(p); err != nil {
		a.log.Printf("%s", p.YAML)
		return fmt.Errorf("saving the plan, which is printed above: %w", err)
	}
	return a.printPlan(cmd, f, p.Options, report)
}

func (f *planFlags) save(p *planner.Planner) error {
	text := scaffold.SchemaHint + "# An agent wrote this plan. Read its proofs: they decide what counts as done.\n"
	if p.Problem != nil {
		text += "# It does not run yet: " + words.Line(p.Problem.Error(), 1000) + "\n"
	}
	write := scaffold.Create
	if f.force {
		write = func(path string, text []byte) error { return os.WriteFile(path, text, 0o666) }
	}
	if err := write(f.out, append([]byte(text+"\n"), p.YAML...)); err != nil {
		return err
	}
	schema, err := scaffold.Schema()
	if err != nil {
		return err
	}
	return scaffold.Write(filepath.Dir(f.out), []scaffold.File{schema})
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
