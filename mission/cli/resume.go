package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/ledger/postgres"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/workspace"
)

// savedFlags are the flags that a run last had, kept beside it so that
// `run --resume RUN` needs no others. They hold no secret.
type savedFlags struct {
	Version int                 `json:"version"`
	Flags   map[string][]string `json:"flags"`
	// Notified is set if it had a webhook, whose URL is not kept.
	Notified bool `json:"notified,omitempty"`
}

const savedFlagsVersion = 1

func (a *app) flagsFile(run string) (string, error) {
	state, err := a.state()
	if err != nil {
		return "", err
	}
	dir, err := mission.Config{StateDir: state}.RunDir(run)
	return filepath.Join(dir, "flags.json"), err
}

func valuesOf(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

func (a *app) saveFlags(cmd *cobra.Command, run string) error {
	saved := a.flagsToSave(cmd)
	if err := a.fileUnfiled(run, saved); err != nil {
		return err
	}
	return a.writeFlags(run, saved)
}

func (a *app) flagsToSave(cmd *cobra.Command) savedFlags {
	saved := savedFlags{Version: savedFlagsVersion, Flags: map[string][]string{}}
	saved.Notified = cmd.Flag("notify").Changed && cmd.Flag("notify").Value.String() != setup.NoWebhook
	if filepath.IsAbs(a.source) {
		saved.Flags["plan"] = []string{a.source}
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch values := valuesOf(f); f.Name {
		case "goal", "contract", "plan", "models", "agent-file", "temporal-ca", "temporal-cert", "temporal-key":
			for i, path := range values {
				if abs, err := filepath.Abs(path); err == nil && path != "" {
					values[i] = abs
				}
			}
			saved.Flags[f.Name] = values
		case "repo":
			// The run knows its repository, but under --pr not the checkout that has its untracked files.
			if dir, err := filepath.Abs(values[0]); err == nil && isDir(dir) {
				saved.Flags[f.Name] = []string{dir}
			}
		case "branch", "agent", "agent-env", "council", "sandbox", "parallel", "route", "outage-wait", "wait", "no-cache", "broker", "project", "pr", "temporal", "temporal-namespace", "temporal-queue", "temporal-tls":
			saved.Flags[f.Name] = values
		}
	})
	return saved
}

func (a *app) writeFlags(run string, saved savedFlags) error {
	path, err := a.flagsFile(run)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(saved, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(path, append(data, '\n'))
}

// readFlags reports false if the run was made elsewhere, or the file is damaged.
func (a *app) readFlags(run string) (saved savedFlags, ok bool) {
	path, err := a.flagsFile(run)
	if err != nil {
		return saved, false
	}
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &saved) == nil && saved.Version == savedFlagsVersion
	return saved, ok
}

// settleResume settles which run --resume names. If it came with neither goal
// nor plan, the flags that were not given take the values that the run had.
func (a *app) settleResume(ctx context.Context, cmd *cobra.Command, f *runFlags) error {
	if cmd.Flag("resume").Changed && f.resume == "" {
		return usagef("--resume is empty: name a run, or say `latest`")
	}
	bare := f.goal == "" && f.plan == ""
	if f.resume == "" || f.resume != latest && !bare {
		return nil
	}
	runs, err := a.openRuns(ctx, "")
	if err != nil {
		return err
	}
	f.resume, err = resolve(ctx, runs, f.resume, cmp.Or(f.repo, "."), true)
	if err != nil || !bare {
		return err
	}
	saved, ok := a.readFlags(f.resume)
	if f.task != nil { // it gives these again, so that another task is a mismatch
		delete(saved.Flags, "goal")
		delete(saved.Flags, "plan")
	} else if !ok {
		if _, err := runs.Status(ctx, f.resume); err != nil && !f.isRollout() {
			return err
		}
		return usagef("this state dir does not have the flags of run %s: give its --goal and --plan again", f.resume)
	}
	// Only an amendment takes these over.
	delete(saved.Flags, "wait")
	delete(saved.Flags, "no-cache")
	return a.recallFlags(cmd, f, f.resume, saved)
}

// recallFlags gives the flags that were not given the values that a run had.
func (a *app) recallFlags(cmd *cobra.Command, f *runFlags, run string, saved savedFlags) error {
	if a.Plan != nil && os.Getenv(builtVar) == "" && filepath.Ext(first(saved.Flags["plan"])) == ".go" {
		delete(saved.Flags, "plan") // this program is the plan
	}
	if f.workers.agent != "" && f.workers.agent != first(saved.Flags["agent"]) {
		// What was handed to one agent is not for another.
		delete(saved.Flags, "agent-env")
		delete(saved.Flags, "agent-file")
	}
	for name, values := range saved.Flags {
		if flag := cmd.Flag(name); flag == nil || flag.Changed {
			continue
		}
		for _, value := range values {
			if err := cmd.Flags().Set(name, value); err != nil {
				return usage(err)
			}
		}
	}
	if saved.Notified && f.notify == "" && os.Getenv(setup.NotifyVar) == "" {
		return usagef("run %s posted to a webhook, whose URL is not stored: give --notify again, or --notify none", run)
	}
	return nil
}

// checkBase refuses a resume whose --base is no longer where the run started.
func checkBase(ctx context.Context, cfg mission.Config, base string) error {
	if cfg.Resume == "" || base == "" {
		return nil
	}
	runs, err := mission.Open(cfg)
	if err != nil {
		return err
	}
	err = runs.CheckBase(ctx, cfg.Resume, base)
	if errors.Is(err, mission.ErrInvalid) && !errors.Is(err, mission.ErrUnknownRun) {
		return fmt.Errorf("--base: %w. Drop --base to go on from the stored base, or use `amend %s --base`", err, cfg.Resume)
	}
	return err
}

// resumeCommand returns the shortest command that resumes a stored run.
func (a *app) resumeCommand(run string) string {
	saved, ok := a.readFlags(run)
	switch {
	case !ok && a.Plan != nil:
		return a.command("run", "--resume", run, "--goal", "GOAL")
	case !ok:
		return a.command("run", "--resume", run, "--goal", "GOAL", "--plan", "PLAN")
	case saved.Notified:
		return a.command("run", "--resume", run) + ` --notify "$` + setup.NotifyVar + `"`
	}
	return a.command("run", "--resume", run)
}

// fullResume returns the command that resumes a run with the flags of this
// one, less their secrets.
func (a *app) fullResume(cmd *cobra.Command, run string) string {
	words := []string{"run", "--resume", run}
	notify := ""
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		switch {
		case !f.Changed || slices.Contains([]string{"resume", "base", "budget", "no-cache", "state-dir", "ledger", "review", "drop"}, f.Name):
		case slices.Contains([]string{"uncommitted", "proof", "guard", "setup"}, f.Name): // the run has what came of these
		case len(a.unfiled) > 0 && (f.Name == "goal" || f.Name == "plan"): // with neither, the saved ones are taken
		case f.Name == "notify" && f.Value.String() != setup.NoWebhook:
			notify = ` --notify "$` + setup.NotifyVar + `"`
		case f.Name == "repo":
			if clean, err := workspace.CleanURL(f.Value.String()); err == nil {
				words = append(words, "--repo", clean)
			}
		case f.Value.Type() == "bool":
			if f.Value.String() == "true" {
				words = append(words, "--"+f.Name)
			}
		default:
			for _, value := range valuesOf(f) {
				words = append(words, "--"+f.Name, value)
			}
		}
	})
	return a.command(words...) + notify
}

// storeFlags are the flags by which another command finds the same runs.
func (a *app) storeFlags() (words []string) {
	if a.stateDir != "" {
		words = append(words, "--state-dir", a.stateDir)
	}
	if a.ledger != "" {
		words = append(words, "--ledger", postgres.CleanURL(a.ledger))
	}
	return words
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
