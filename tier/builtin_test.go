package tier_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/tier"
)

func TestBuiltinModelsStateTheirOutputAndAreNotWithdrawn(t *testing.T) {
	for _, m := range tier.Builtin() {
		assert.GreaterOrEqual(t, m.MaxOutputTokens, 64_000, m.ID)
		assert.NotEqual(t, "gemini-3.1-flash-lite", m.ID)
	}
}

func TestAnUnknownEffortIsRefused(t *testing.T) {
	assert.ErrorContains(t, tier.Registry{{ID: "m", Tier: tier.T1, Effort: "hard"}}.Validate(), "use one of none, minimal, low")
}
