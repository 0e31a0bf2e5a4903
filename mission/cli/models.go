package cli

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

func (a *app) modelsCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "models",
		Short: "Show which model each tier gets, and why",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ *cobra.Command, _ []string) error {
			models, err := setup.ReadModels(file)
			if err != nil {
				return err
			}
			return a.showModels(ctx, models, file == "")
		}),
	}
	cmd.PersistentFlags().StringVar(&file, "models", "", "models `file` (default the built-in models)")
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

func (a *app) showModels(ctx context.Context, models tier.Registry, builtin bool) error {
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
	}{shown.Explain(), shown, len(usable) > 0, missing}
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
