package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) gcCommand() *cobra.Command {
	var olderThan string
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Free old checkouts, logs and caches, but nothing that a live or resumable run needs",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error {
			age, err := parseAge(olderThan)
			if err != nil {
				return err
			}
			runs, err := a.openRuns(ctx, "")
			if err != nil {
				return err
			}
			builder, err := a.planBuilder()
			if err != nil {
				return err
			}
			freed, runsErr := runs.GC(ctx, age)
			programs, plansErr := builder.Trim(0, age)
			if err := errors.Join(runsErr, plansErr); err != nil {
				return err
			}
			freed += programs
			return a.print(map[string]int64{"freed_bytes": freed}, func() { a.out.Printf("Freed %.1f MiB.", float64(freed)/(1<<20)) })
		}),
	}
	cmd.Flags().StringVar(&olderThan, "older-than", "7d", "free only what has been unused for this `time`, such as 12h, 30d or 0")
	a.broker.add(cmd)
	return cmd
}

func parseAge(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return 0, usagef("--older-than is %q: write a time such as 12h, 30d or 0", text)
	}
	return age, nil
}
