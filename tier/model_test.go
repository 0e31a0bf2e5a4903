package tier_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/tier"
)

func TestLongContextStartsPastTheThreshold(t *testing.T) {
	haiku, ok := tier.Builtin().Find("claude-haiku-5-5")
	require.True(t, ok)
	assert.Equal(t, tier.Dollars(0.006), haiku.Cost(tier.Usage{Input: 50_000, CacheRead: 50_000, Output: 1000}))
	assert.Equal(t, tier.Dollars(0.03000005), haiku.Cost(tier.Usage{Input: 50_000, CacheRead: 50_001, Output: 1000}))
}

func TestUnstatedCachePricesAreNotFree(t *testing.T) {
	m := tier.Model{InputPer1k: tier.Dollars(4), OutputPer1k: tier.Dollars(0)}
	cached := tier.Usage{CacheRead: 1000, CacheWrite: 1000, CacheWrite1h: 1000}
	assert.Equal(t, tier.Dollars(4+4+4), m.Cost(cached))
	m.Provider = tier.Anthropic
	assert.Equal(t, tier.Dollars(4+5+8), m.Cost(cached))
	assert.Equal(t, tier.Dollars(0), m.Cost(tier.Usage{Input: -1000}))
}

func TestMaxCostBoundsEveryUsage(t *testing.T) {
	price := rapid.Map(rapid.Int64Range(0, 1e7), tier.Dollars(1e-9).Times)
	optional := rapid.OneOf(price, rapid.Just(tier.USD{}))
	count := rapid.Int64Range(0, 100_000)
	rapid.Check(t, func(t *rapid.T) {
		m := tier.Model{Provider: rapid.SampledFrom([]string{tier.Anthropic, tier.OpenAI}).Draw(t, "provider"),
			InputPer1k: price.Draw(t, "in"), OutputPer1k: price.Draw(t, "out"),
			CacheReadPer1k: optional.Draw(t, "read"), CacheWritePer1k: optional.Draw(t, "write"),
			Long: tier.LongContext{Above: count.Draw(t, "above"), InputPer1k: optional.Draw(t, "long in"), OutputPer1k: optional.Draw(t, "long out")}}
		u := tier.Usage{Input: count.Draw(t, "i"), Output: count.Draw(t, "o"), CacheRead: count.Draw(t, "r"),
			CacheWrite: count.Draw(t, "w"), CacheWrite1h: count.Draw(t, "h")}
		bound := m.MaxCost(u.Prompt()+count.Draw(t, "slack"), u.Output, u.CacheWrite1h > 0)
		require.LessOrEqual(t, m.Cost(u).Cmp(bound), 0)
	})
}
