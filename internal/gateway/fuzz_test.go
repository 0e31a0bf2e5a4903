package gateway

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/tier"
)

func FuzzUsage(f *testing.F) {
	f.Add([]byte(`data: {"type":"message_start","message":{"usage":{"input_tokens":5,"cache_creation_input_tokens":9,"cache_creation":{"ephemeral_1h_input_tokens":4}}}}
data: {"type":"message_delta","usage":{"output_tokens":7}}`))
	f.Add([]byte(`data: {"type":"response.completed","response":{"usage":{"input_tokens":5,"output_tokens":-1,"input_tokens_details":{"cached_tokens":9}}}}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		for _, provider := range []string{tier.Anthropic, tier.OpenAI} {
			api, _ := apiOf(provider)
			var got usageReader
			for line := range bytes.Lines(stream) {
				got.line(api, line)
			}
			u := got.usage
			require.GreaterOrEqual(t, min(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.CacheWrite1h), int64(0))
			require.False(t, got.final && u == tier.Usage{}, "nothing is free")
		}
	})
}

func FuzzAdmit(f *testing.F) {
	f.Add([]byte(`{"model":"m","max_tokens":1e9,"max_tokens":64000,"thinking":{"budget_tokens":64000},"messages":[{"content":[null,{"type":"image"}]}]}`))
	f.Add([]byte(`null`))
	models := tier.Registry{{ID: "m", InputPer1k: tier.Dollars(1), OutputPer1k: tier.Dollars(1)}}
	api, _ := apiOf(tier.Anthropic)
	f.Fuzz(func(t *testing.T, body []byte) {
		req, err := admit(api, models, body)
		if err != nil {
			return
		}
		var sent object
		var limit int64
		require.NoError(t, json.Unmarshal(req.body, &sent))
		require.NoError(t, json.Unmarshal(sent["max_tokens"], &limit))
		require.Equal(t, "m", sent.text("model"))
		require.True(t, limit > 0 && limit <= MaxOutputTokens)
		require.Positive(t, req.worst.Cmp(req.model.Cost(tier.Usage{Input: int64(len(req.body)), Output: limit})))
	})
}
