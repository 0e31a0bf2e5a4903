package tier_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/tier"
)

func TestUSDIsExact(t *testing.T) {
	assert.Equal(t, tier.Dollars(0.3), tier.Dollars(0.1).Add(tier.Dollars(0.2)))
	assert.Equal(t, tier.Dollars(-1), tier.Dollars(1).Sub(tier.Dollars(2)))
	assert.Equal(t, tier.Dollars(1e-9), tier.Dollars(1e-15), "a tiny price is not free")
	assert.False(t, tier.Dollars(math.NaN()).IsSet())

	most := tier.Dollars(math.Inf(1))
	assert.Equal(t, most, most.Add(most))
	assert.Equal(t, most, tier.Dollars(5).Times(math.MaxInt64))
	assert.Equal(t, tier.Dollars(math.Inf(-1)), tier.Dollars(-1).Sub(most))
}

func TestUSDText(t *testing.T) {
	for in, want := range map[string]string{
		"10": "$10.00", " $0.25": "$0.25", ".5": "$0.50", "0": "$0.00", "0.01234": "$0.0123", "1e-7": "$0.0000001", "1.99999": "$2.00",
	} {
		got, err := tier.ParseUSD(in)
		require.NoError(t, err, in)
		assert.Equal(t, want, got.String(), in)
	}
	for _, in := range []string{"", "ten", "-1", "NaN", "Inf", "1/3", "0x10", "1e999999999", "1,5"} {
		_, err := tier.ParseUSD(in)
		assert.Error(t, err, in)
	}
}

func TestUSDSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := tier.Dollars(1e-9).Times(rapid.Int64().Draw(t, "nano"))
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var got tier.USD
		require.NoError(t, json.Unmarshal(data, &got))
		require.Equal(t, want, got)
	})
}

func TestAStatedZeroDiffersFromNoPrice(t *testing.T) {
	const entry = `{"id":"m","input_per_1k":0}`
	var m tier.Model
	require.NoError(t, json.Unmarshal([]byte(entry), &m))
	assert.True(t, m.InputPer1k.IsSet())
	assert.False(t, m.Priced())
	assert.False(t, m.Cost(tier.Usage{Input: 5}).IsSet())
	data, err := json.Marshal(m)
	require.NoError(t, err)
	assert.JSONEq(t, entry, string(data))
}
