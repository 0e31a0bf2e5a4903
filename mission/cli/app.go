package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/mission/rollout"
	"github.com/muster/muster/mission/setup"
)

// app is what all commands share.
type app struct {
	Config
	// source is the file that called Main, if one did.
	source string

	stateDir, ledger string
	json             bool
	broker           brokerFlags

	// out is for results, and log for progress and questions. Both are set
	// once a command has started.
	out, log termview.Screen
	closers  []func()
	unfiled  []unfiled
}

// action makes a command's RunE. What f opens through a is closed after it.
func (a *app) action(f func(ctx context.Context, cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.out = termview.NewScreen(cmd.OutOrStdout(), os.Getenv)
		a.log = termview.NewScreen(cmd.ErrOrStderr(), os.Getenv)
		defer func() {
			for _, f := range a.closers {
				f()
			}
			a.closers = nil
			a.unfiled = nil
		}()
		return f(cmd.Context(), cmd, args)
	}
}

// print gives a command's result: value under --json, and otherwise what text prints.
func (a *app) print(value any, text func()) error {
	if a.json {
		return writeJSON(a.out.W, value)
	}
	text()
	return nil
}

func writeJSON(w io.Writer, value any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(value)
}

// state returns the absolute path of the state directory.
func (a *app) state() (string, error) {
	return setup.StateDirFromEnv(setup.Options{StateDir: a.stateDir})
}

// storeConfig returns what every command needs: where runs are kept, and how
// their repositories are reached.
func (a *app) storeConfig(ctx context.Context) (mission.Config, error) {
	cfg, release, err := setup.StorageFromEnv(ctx, a.setupOptions(missionFlags{}))
	if err == nil {
		a.closers = append(a.closers, release)
	}
	return cfg, err
}

func (a *app) configure(ctx context.Context, cfg *mission.Config) error {
	if a.Configure == nil {
		return nil
	}
	return a.Configure(ctx, cfg)
}

// openRuns opens the stored runs. sandbox matters only to a command that runs proofs.
func (a *app) openRuns(ctx context.Context, sandbox string) (*mission.Runs, error) {
	cfg, err := a.storeConfig(ctx)
	if err != nil {
		return nil, err
	}
	cfg.Sandbox = sandbox
	if err := a.configure(ctx, &cfg); err != nil {
		return nil, err
	}
	return mission.Open(cfg)
}

// onRun completes a command whose first argument is a run, with at most more
// after it. A command that only reads takes the latest run if none is named.
func (a *app) onRun(cmd *cobra.Command, more int, f func(ctx context.Context, runs *mission.Runs, run string, rest []string) error) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && !onlyReads(cmd) {
			return usagef("name a run, or say `latest`")
		}
		return cobra.MaximumNArgs(1+more)(cmd, args)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > min(more, 1) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(cmd, args, typed)
	}
	cmd.RunE = a.action(func(ctx context.Context, cmd *cobra.Command, args []string) error {
		sandbox, _ := cmd.Flags().GetString("sandbox")
		runs, err := a.openRuns(ctx, sandbox)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			args = []string{latest}
		}
		rerun, _ := cmd.Flags().GetBool("rerun")
		run, err := resolve(ctx, runs, args[0], ".", rerun || !onlyReads(cmd))
		if err != nil {
			return err
		}
		if rollout.IsID(run) && cmd.Name() != "status" {
			return usagef("%s is a rollout, and `%s` takes one run: `%s` lists its runs", run, cmd.Name(), a.command("status", run))
		}
		return f(ctx, runs, run, args[1:])
	})
	return cmd
}

func onlyReads(cmd *cobra.Command) bool { return strings.Contains(cmd.Use, "[RUN") }

// latest names the newest run of the repository at hand, or else of all.
const latest = "latest"

// resolve returns the run that name means in place, a folder or a URL. For a
// command that acts on the run, it does not guess between repositories.
func resolve(ctx context.Context, runs *mission.Runs, name, place string, acts bool) (string, error) {
	if name != latest {
		return name, nil
	}
	found, err := runs.LatestIn(ctx, place)
	if err == nil && acts && len(found.OtherRepos) > 0 {
		return "", usagef("`latest` could mean a run of %s or of %s: go to the repository that you mean, or name the run (the newest of all is %s; `runs` lists them)",
			found.Repo, found.OtherRepos[0], found.Run)
	}
	return found.Run, err
}

// complete offers the names of runs, and after one the names of its units.
func (a *app) complete(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	_ = a.action(func(ctx context.Context, _ *cobra.Command, args []string) error {
		runs, err := a.openRuns(ctx, "")
		if err != nil {
			return err
		}
		if len(args) == 0 {
			reports, err := runs.List(ctx)
			names = []string{latest}
			for _, r := range reports {
				names = append(names, r.Run+"\t"+string(r.Status)+": "+words.Title(r.Goal))
			}
			return err
		}
		run, err := resolve(ctx, runs, args[0], ".", false)
		if err != nil {
			return err
		}
		r, err := runs.Status(ctx, run)
		for _, u := range r.Units {
			if cmd.Flag("task-id") == nil || u.Status == mission.Parked {
				names = append(names, words.Name(r, u)+"\t"+string(u.Status))
			}
		}
		return err
	})(cmd, args)
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// choices completes a flag from a fixed list.
func choices(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func first(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
