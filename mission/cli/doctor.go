package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission/doctor"
	"github.com/muster/muster/mission/setup"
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
	cfg.Repo = repo
	cfg.Models, err = setup.ReadModels(modelsFile)
	if err != nil {
		return err
	}
	if err := a.configure(ctx, &cfg); err != nil {
		return err
	}
	report, err := doctor.Run(ctx, cfg)
	if err != nil {
		return err
	}
	err = a.print(report, func() {
		indent := "\n" + strings.Repeat(" ", 20)
		for _, c := range report.Checks {
			if c.Fix != "" {
				c.Detail += "\nFix: " + c.Fix
			}
			a.out.Printf("%-7s %-11s %s", c.Level, c.Name, strings.ReplaceAll(c.Detail, "\n", indent))
		}
	})
	if err == nil && !report.Ready {
		return reported(errors.New("the machine is not ready"))
	}
	return err
}
