package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	var repo, models string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check git, the sandbox, keys, agents and the remote, and say how to fix each",
		Long: `Check git, the sandbox, keys, agents and the remote, and say how to fix each.

No model is called. The exit code is 5 if a run could not start, and otherwise 0.`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error { return a.doctor(ctx, repo, models) }),
	}
	cmd.Flags().StringVar(&repo, "repo", ".", "repository, as a `path` or URL")
	cmd.Flags().StringVar(&models, "models", "", "models `file` (default the built-in models)")
	return cmd
}

func (a *app) doctor(ctx context.Context, repo, modelsFile string) error {
	cfg, err := a.storeConfig(ctx)
	if err != nil {
		return err
	}
	if cfg.Models, err = readModels(modelsFile); err != nil {
		return err
	}
	cfg.Repo = repo
	if err := a.configure(ctx, &cfg); err != nil {
		return err
	}
	failed := func(c doctor.Check) bool { return c.Level == doctor.Fail }
	checks := slices.Concat(doctor.Machine(ctx, cfg), doctor.Workers(ctx, cfg.Env, cfg.Models))
	// Without git or a state dir, the repository could only repeat their failure.
	if !slices.ContainsFunc(checks, func(c doctor.Check) bool { return failed(c) && c.Name != "sandbox" }) {
		if checks = append(checks, doctor.Repository(ctx, "repository", cfg)); !failed(checks[len(checks)-1]) {
			checks = append(checks, a.checkRemote(ctx, cfg)...)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result := struct {
		Ready  bool           `json:"ready"`
		Checks []doctor.Check `json:"checks"`
	}{!slices.ContainsFunc(checks, failed), checks}
	err = a.print(result, func() {
		indent := "\n" + strings.Repeat(" ", 20)
		for _, c := range checks {
			if c.Fix != "" {
				c.Detail += "\nFix: " + c.Fix
			}
			a.out.Printf("%-7s %-11s %s", c.Level, c.Name, strings.ReplaceAll(c.Detail, "\n", indent))
		}
	})
	if err == nil && !result.Ready {
		return reported(errors.New("the machine is not ready"))
	}
	return err
}

// checkRemote checks what only --pr needs, so none of its findings is a failure.
func (a *app) checkRemote(ctx context.Context, cfg mission.Config) (checks []doctor.Check) {
	cfg.Base = "HEAD" // so that unpushed commits are not held against the remote
	if info, err := os.Stat(cfg.Repo); err == nil && info.IsDir() {
		if a.useRemote(ctx, &cfg) != nil {
			return []doctor.Check{{Name: "remote", Level: doctor.Absent, Detail: "none, so branches are delivered here, and --pr cannot be used"}}
		}
		if checks = append(checks, doctor.Repository(ctx, "remote", cfg)); checks[0].Level == doctor.Fail {
			checks[0].Level = doctor.Warn
			return checks
		}
	}
	if _, err := a.pullRequests(ctx, &cfg); err != nil {
		return append(checks, doctor.Check{Name: "--pr", Level: doctor.Absent, Detail: err.Error()})
	}
	return append(checks, doctor.Check{Name: "--pr", Level: doctor.OK, Detail: "there is a token for GitHub's API"})
}
