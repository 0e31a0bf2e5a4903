// Branded is a tool of its own on Muster's command line: it has every command of
// muster under another name, a built-in plan, a house rule, and one more command.
//
//	go run ./examples/branded run --goal GOAL.md --repo PATH
//	go run ./examples/branded spent
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli"
	"github.com/muster/muster/tier"
)

func main() {
	root := cli.New(cli.Config{
		Name: "tidy", Short: "Keep Go repositories tidy", Version: "1.0.0",
		Plan: mission.Options{
			Units: []mission.Unit{{ID: "format", Command: "gofmt -s -w .", Proofs: []string{`test -z "$(gofmt -s -l .)"`}}},
		}.Plan(),
		Configure: func(_ context.Context, cfg *mission.Config) error {
			cfg.Contract += "\nAdd no dependency."
			return nil
		},
	})
	root.AddCommand(&cobra.Command{Use: "spent", Short: "Say what all runs have cost", Args: cobra.NoArgs, RunE: spent})
	os.Exit(cli.Execute(root))
}

func spent(cmd *cobra.Command, _ []string) error {
	cfg := mission.FromEnv()
	if dir := cmd.Flag("state-dir"); dir.Changed {
		cfg.StateDir = dir.Value.String()
	}
	runs, err := mission.Open(cfg)
	if err != nil {
		return err
	}
	reports, err := runs.List(cmd.Context())
	if err != nil {
		return err
	}
	var total tier.USD
	for _, r := range reports {
		total = total.Add(r.Cost)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "runs: %d, spent: %s\n", len(reports), total)
	return nil
}
