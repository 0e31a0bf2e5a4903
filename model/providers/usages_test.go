package providers_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/tier"
)

// TestRecordedUsagesCostWhatTheyShould takes each usage block that genai-prices
// has priced through our adapter, our reading of its price list, and our sums.
func TestRecordedUsagesCostWhatTheyShould(t *testing.T) {
	data, err := os.ReadFile(testenv.Data(t, "prices", "data.json"))
	require.NoError(t, err)
	list, err := tier.ParsePriceList(data)
	require.NoError(t, err)
	data, err = os.ReadFile(testenv.Data(t, "prices", "usages.json"))
	require.NoError(t, err)
	var cases []struct {
		Model     string
		Body      struct{ Usage, UsageMetadata json.RawMessage }
		Extracted []struct {
			Usage      map[string]int64
			Extractors []struct {
				Provider string   `json:"provider_id"`
				Flavor   string   `json:"api_flavor"`
				Input    tier.USD `json:"input_price"`
				Output   tier.USD `json:"output_price"`
				Total    tier.USD `json:"total_price"`
			}
		}
	}
	require.NoError(t, json.Unmarshal(data, &cases))

	apis := map[string]struct{ adapter, vendor, body string }{
		"anthropic default": {tier.Anthropic, tier.Anthropic, `{"stop_reason":"end_turn","usage":%s%s}`},
		"openai chat":       {tier.OpenAICompatible, tier.OpenAI, `{"choices":[{"message":{}}],"usage":%s%s}`},
		"openai responses":  {tier.OpenAI, tier.OpenAI, `{"output":[],"usage":%s%s}`},
		"google default":    {tier.Gemini, tier.Gemini, `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":%s%s}`},
	}
	counts := map[string]int{}
	for _, c := range cases {
		for _, extracted := range c.Extracted {
			for _, e := range extracted.Extractors {
				api, ok := apis[e.Provider+" "+e.Flavor]
				if !ok || !e.Input.IsSet() {
					continue
				}
				if why := notText(extracted.Usage); why != "" {
					counts[why]++
					continue
				}
				counts[api.adapter]++
				resp, err := answering(api.adapter, 200, fmt.Sprintf(api.body, c.Body.Usage, c.Body.UsageMetadata)).Generate(t.Context(), hello)
				require.NoError(t, err)
				require.NotNil(t, resp.Usage)
				priced, unlisted := list.Apply(tier.Registry{{ID: c.Model, Provider: api.vendor}}, pricedOn)
				require.Empty(t, unlisted)
				assert.Equal(t, cmp.Or(e.Total, e.Input.Add(e.Output)), priced[0].Cost(*resp.Usage), "%s %s%s", c.Model, c.Body.Usage, c.Body.UsageMetadata)
			}
		}
	}
	assert.Equal(t, map[string]int{tier.Anthropic: 219, tier.OpenAI: 234, tier.OpenAICompatible: 181, tier.Gemini: 315,
		"left out: audio, image or video": 121, "left out: web search": 7, "left out: no tokens": 1}, counts)
}

// pricedOn is a day in the month that the price list was taken.
var pricedOn = time.Date(2026, 8, 15, 0, 0, 0, 0, time.UTC)

// notText says why a usage is of a kind that no request of ours can have.
func notText(usage map[string]int64) string {
	var tokens int64
	for _, name := range slices.Sorted(maps.Keys(usage)) {
		tokens += usage[name]
		for _, kind := range []string{"audio", "image", "video"} {
			if strings.Contains(name, kind) && usage[name] > 0 {
				return "left out: audio, image or video"
			}
		}
	}
	switch {
	case usage["web_searches"] > 0:
		return "left out: web search"
	case tokens == 0:
		return "left out: no tokens"
	}
	return ""
}
