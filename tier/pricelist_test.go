package tier_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/tier"
)

const priceList = `[
 {"id": "google", "models": [
  {"match": {"and": [{"starts_with": "g-"}, {"ends_with": "-pro"}]}, "context_window": 9000, "prices": [
   {"prices": {"input_mtok": 9, "output_mtok": 9}},
   {"constraint": {"start_date": "2026-03-01"}, "prices": {"input_mtok": {"base": 1, "tiers": [{"start": 200, "price": 2}]}, "output_mtok": 3}},
   {"constraint": {"start_date": "2026-03-02"}, "prices": {"input_mtok": 7, "output_mtok": 7}}]},
  {"match": {"equals": "blank"}, "prices": {}},
  {"match": {"equals": "fee"}, "prices": {"input_mtok": 1, "output_mtok": 1, "requests_kcount": 5}}]},
 {"id": "aws", "fallback_model_providers": ["google"], "models": [{"match": {"equals": "dear"}, "prices": {"input_mtok": 8, "output_mtok": 8}}]},
 {"id": "hourly", "api_pattern": "https://api\\.example\\.com", "models": [
  {"match": {"or": [{"regex": "(?!"}, {"contains": "Chat"}]}, "prices": [
   {"prices": {"input_mtok": 2, "output_mtok": 4}},
   {"constraint": {"start_time": "00:00:00Z", "end_time": "23:00:00Z"}, "prices": {"input_mtok": 1, "output_mtok": 2}}]}]}]`

func TestPriceList(t *testing.T) {
	list, err := tier.ParsePriceList([]byte(priceList))
	require.NoError(t, err)
	models := tier.Registry{
		{ID: "g-1-pro", Provider: tier.Gemini, CacheReadPer1k: tier.Dollars(5)},
		{ID: "my-chat", Provider: tier.OpenAICompatible, BaseURL: "https://api.example.com/v1"},
		{ID: "g-1-pro", Provider: tier.Gemini, Local: true},
		{ID: "blank", Provider: tier.Gemini}, {ID: "fee", Provider: tier.Gemini}, {ID: "g-1", Provider: tier.Gemini},
	}
	got, unlisted := list.Apply(models, time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC))
	assert.Equal(t, tier.Model{ID: "g-1-pro", Provider: tier.Gemini, ContextTokens: 9000, InputPer1k: tier.Dollars(0.001),
		OutputPer1k: tier.Dollars(0.003), Long: tier.LongContext{Above: 200, InputPer1k: tier.Dollars(0.002)}}, got[0])
	assert.Equal(t, tier.Dollars(0.004), got[1].OutputPer1k, "the dearest hour counts")
	assert.Equal(t, models[2:], got[2:])
	assert.Equal(t, []string{"blank", "fee", "g-1"}, unlisted)
	assert.False(t, models[0].Priced(), "the input is not changed")
}

func TestAModelOnACloudHasThatCloudsPrice(t *testing.T) {
	list, err := tier.ParsePriceList([]byte(priceList))
	require.NoError(t, err)
	got, _ := list.Apply(tier.Registry{{ID: "dear", Provider: tier.Anthropic, Cloud: tier.Bedrock}, {ID: "g-1-pro", Cloud: tier.Bedrock}}, time.Time{})
	assert.Equal(t, tier.Dollars(0.008), got[0].InputPer1k)
	assert.Equal(t, tier.Dollars(0.009), got[1].InputPer1k, "the list says to use the maker's")
}

func TestPriceListRefusesOtherFiles(t *testing.T) {
	for _, data := range []string{``, `{}`, `[]`, `[{"id":"a model"}]`,
		`[{"models":[{"prices":{"input_mtok":-1}}]}]`, `[{"models":[{"prices":{"input_mtok":"free"}}]}]`} {
		_, err := tier.ParsePriceList([]byte(data))
		assert.ErrorContains(t, err, "not a genai-prices list", data)
	}
}
