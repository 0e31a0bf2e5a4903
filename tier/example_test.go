package tier_test

import (
	"fmt"

	"github.com/muster/muster/tier"
)

func ExamplePickCheapest() {
	models := tier.Registry{
		{ID: "large", Tier: tier.T1, InputPer1k: tier.Dollars(0.002), OutputPer1k: tier.Dollars(0.01)},
		{ID: "small", Tier: tier.T1, InputPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0.005)},
		{ID: "unpriced", Tier: tier.T1},
	}
	m, err := tier.PickCheapest(models, tier.T1)
	fmt.Println(m.ID, m.Cost(tier.Usage{Input: 12_000, Output: 500}), err)
	// Output: small $0.0145 <nil>
}

func ExampleRegistry_Explain() {
	for _, pick := range tier.Builtin().Explain()[:2] {
		fmt.Printf("%s %s: %s\n", pick.Tier, pick.Model.ID, pick.Why)
	}
	// Output:
	// T0 claude-haiku-5-5: the same price as gpt-6-luna, and listed first
	// T1 gemini-3.8-flash: the cheapest T1 model: $9.00 for a million tokens in and a million out, against $12.00 for claude-sonnet-5-5
}
