package cli

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

func (a *app) modelsCommand() *cobra.Command {
	var file, owner string
	cmd := &cobra.Command{
		Use:   "models",
		Short: "Show which model each tier gets and why, and what each has delivered",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error {
			models, err := setup.ReadModels(file)
			if err != nil {
				return err
			}
			history, err := a.readHistory(ctx, owner)
			if err != nil { // the picks do not depend on it
				a.log.Printf("The history is left out: %v", err)
			}
			return a.showModels(ctx, models, file == "", history)
		}),
	}
	cmd.PersistentFlags().StringVar(&file, "models", "", "models `file` (default the built-in models)")
	cmd.Flags().StringVar(&owner, "owner", "", "show the history of the owner with this `name`, as a broker knows it")
	cmd.AddCommand(&cobra.Command{
		Use:     "import PRICES",
		Short:   "Print a models file with the prices in a genai-prices data.json",
		Example: "  " + a.Name + " models import data.json > models.yaml",
		Args:    cobra.ExactArgs(1),
		RunE:    a.action(func(_ context.Context, _ *cobra.Command, args []string) error { return a.importPrices(file, args[0]) }),
	})
	return cmd
}

func (a *app) importPrices(modelsFile, pricesFile string) error {
	models, err := setup.ReadModels(modelsFile)
	if err != nil {
		return err
	}
	text, err := planfile.ReadText(pricesFile)
	if err != nil {
		return usage(err)
	}
	prices, err := tier.ParsePriceList([]byte(text))
	if err != nil {
		return usagef("%s: %w", pricesFile, err)
	}
	models, unlisted := prices.Apply(models, time.Now())
	for _, id := range unlisted {
		a.log.Printf("%s has no price for %s, which is left as it was.", pricesFile, id)
	}
	return a.print(models, func() {
		for _, m := range models {
			entry, _ := json.Marshal(m) // plain fields cannot fail
			a.out.Printf("- %s", entry)
		}
	})
}

func (a *app) showModels(ctx context.Context, models tier.Registry, builtin bool, history tier.History) error {
	usable := providers.Available(ctx, model.EnvKeys(os.Environ()), "", models)
	missing := []string{}
	for _, m := range models {
		if _, ok := usable.Find(m.ID); !ok && !slices.Contains(missing, first(model.KeyVariables(m))) {
			missing = append(missing, first(model.KeyVariables(m)))
		}
	}
	shown := models
	if builtin && len(usable) > 0 {
		shown = usable
	}
	result := struct {
		Picks       []tier.Pick   `json:"picks"`
		Models      tier.Registry `json:"models"`
		Usable      bool          `json:"usable"`
		MissingKeys []string      `json:"missing_keys"`
		History     tier.History  `json:"history"`
	}{shown.Explain(), shown, len(usable) > 0, missing, history}
	return a.print(result, func() {
		perMillion := func(price tier.USD) string {
			if !price.IsSet() {
				return "-"
			}
			return price.Times(1000).String()
		}
		rows := [][]string{{"TIER", "MODEL", "PROVIDER", "IN/1M", "OUT/1M"}}
		for _, p := range result.Picks {
			rows = append(rows, []string{string(p.Tier), p.Model.ID, p.Model.Provider, perMillion(p.Model.InputPer1k), perMillion(p.Model.OutputPer1k)})
		}
		a.out.Table("", rows)
		a.out.Heading("Why")
		for _, p := range result.Picks {
			a.out.Printf("  %s  %s", p.Tier, p.Why)
		}
		a.showHistory(history)
		if builtin {
			a.out.Printf("\nThese are the built-in models, at their prices of %s.", tier.BuiltinDate)
		}
		if len(usable) == 0 {
			a.out.Printf("None of them can be used yet.")
		}
		for _, name := range missing {
			a.out.Printf("%s is not set.", name)
		}
	})
}

// readHistory opens no ledger, since the history is always in the state dir.
func (a *app) readHistory(ctx context.Context, owner string) (tier.History, error) {
	dir, err := a.state()
	if err != nil {
		return nil, err
	}
	cfg := mission.FromEnv()
	cfg.StateDir = dir
	cfg.Owner = owner
	if err := a.configure(ctx, &cfg); err != nil {
		return nil, err
	}
	runs, err := mission.Open(cfg)
	if err != nil {
		return nil, err
	}
	return runs.History()
}

func (a *app) showHistory(history tier.History) {
	if len(history) == 0 {
		return
	}
	rows := [][]string{{"MODEL", "PROOF", "ATTEMPTS", "DELIVERED", "COST", "COST/DELIVERED"}}
	for _, t := range history {
		proof := "weak"
		if t.StrongProof {
			proof = "strong"
		}
		each := "-"
		if cost := t.CostPerDelivered(); cost.IsSet() {
			each = cost.String()
		}
		rows = append(rows, []string{t.Model, proof, strconv.Itoa(t.Attempts), strconv.Itoa(t.Delivered), t.Cost.String(), each})
	}
	a.out.Heading("History")
	a.out.Table("  ", rows)
}
