package tier_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/tier"
)

func priced(id string, t tier.Tier, in, out float64) tier.Model {
	return tier.Model{ID: id, Tier: t, InputPer1k: tier.Dollars(in), OutputPer1k: tier.Dollars(out)}
}

func ids(r tier.Registry) (ids []string) {
	for _, m := range r {
		ids = append(ids, m.ID)
	}
	return ids
}

func TestParse(t *testing.T) {
	got, err := tier.Parse("t1")
	require.NoError(t, err)
	assert.Equal(t, tier.T1, got)
	_, err = tier.Parse("T5")
	assert.ErrorContains(t, err, `"T5": use T0`)
}

func TestRankingIsByPriceThenOrder(t *testing.T) {
	r := tier.Registry{{ID: "unpriced", Tier: tier.T1}, priced("dear", tier.T1, 0, 1), priced("first", tier.T1, 0.1, 0.2),
		priced("second", tier.T1, 0.3, 0), priced("other", tier.T0, 0, 0), {ID: "local", Tier: tier.T1, Local: true}}
	before := slices.Clone(r)
	assert.Equal(t, []string{"local", "first", "second", "dear", "unpriced"}, ids(r.Ranked(tier.T1)))
	assert.Equal(t, []string{"local"}, ids(r.LocalOnly()))
	assert.Equal(t, before, r)
}

func TestRouting(t *testing.T) {
	r := tier.Registry{priced("three", tier.T3, 1, 1), priced("one", tier.T1, 2, 2)}
	for from, want := range map[tier.Tier][2]string{
		tier.T0: {"one", "one"}, tier.T1: {"one", "three"}, tier.T2: {"three", "three"}, tier.T3: {"three", ""}, tier.T4: {"three", ""},
	} {
		routed, err := r.Route(from)
		require.NoError(t, err)
		above, _ := r.Above(from)
		assert.Equal(t, want, [2]string{routed.ID, above.ID}, from)
	}
	for _, missing := range []tier.Tier{tier.T0, tier.T4, "T9", ""} {
		_, err := tier.PickCheapest(r, missing)
		assert.ErrorIs(t, err, tier.ErrNoModel)
	}
	_, err := r[1:].Route(tier.T2)
	assert.ErrorIs(t, err, tier.ErrNoModel)

	assert.Equal(t, "T0 has no model; the only T1 model", r.Explain()[0].Why)
	assert.Equal(t, "T4 routes as T3; the only T3 model", r.Explain()[4].Why)
	assert.Contains(t, r[1:].Explain()[3].Why, "no model for tier T3")
}

func TestAnyOneProviderFillsTheBuiltinLadder(t *testing.T) {
	require.NoError(t, tier.Builtin().Validate())
	for _, provider := range []string{tier.Anthropic, tier.OpenAI, tier.Gemini} {
		own := slices.DeleteFunc(tier.Builtin(), func(m tier.Model) bool { return m.Provider != provider })
		for _, modelAtTier := range []tier.Tier{tier.T0, tier.T1, tier.T2, tier.T3} {
			m, err := tier.PickCheapest(own, modelAtTier)
			require.NoError(t, err)
			assert.True(t, m.Priced())
		}
	}
}

func TestValidateNamesTheEntry(t *testing.T) {
	for want, spoil := range map[string]func(*tier.Model){
		"no id":             func(m *tier.Model) { m.ID = "" },
		"control character": func(m *tier.Model) { m.ID = "a\x1b[2J" },
		"unknown tier":      func(m *tier.Model) { m.Tier = "T7" },
		"listed twice":      func(m *tier.Model) { m.ID = "a" },
		"other settings":    func(m *tier.Model) { m.ID, m.Tier, m.Local = "a", tier.T2, true },
		"price is negative": func(m *tier.Model) { m.CacheReadPer1k = tier.Dollars(-1) },
		"needs above":       func(m *tier.Model) { m.Long.InputPer1k = tier.Dollars(1) },
		"not the key":       func(m *tier.Model) { m.KeyEnv = "sk-secret" },
		"http or https":     func(m *tier.Model) { m.BaseURL = "localhost:11434" },
		"hold a password":   func(m *tier.Model) { m.BaseURL = "http://me:sk-secret@127.0.0.1/v1" },
	} {
		r := tier.Registry{priced("a", tier.T1, 1, 1), priced("b", tier.T1, 1, 1)}
		spoil(&r[1])
		err := r.Validate()
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "model 2")
		assert.NotContains(t, err.Error(), "sk-secret")
	}
}
