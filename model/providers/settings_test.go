package providers_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func TestEffortIsSentOnlyIfStated(t *testing.T) {
	paths := map[string]string{
		tier.Anthropic: "output_config.effort", tier.OpenAI: "reasoning.effort",
		tier.OpenAICompatible: "reasoning_effort", tier.Gemini: "generationConfig.thinkingConfig.thinkingLevel",
	}
	eachAdapter(t, modeltest.Turns(modeltest.Say("hi")), func(t *testing.T, r *rig) {
		r.turn(t)
		assert.NotRegexp(t, `effort|thinking|"reasoning"|output_config`, string(r.last().Body))
		r.req.Model.Effort = "low"
		r.turn(t)
		assert.Regexp(t, "(?i)^low$", gjson.GetBytes(r.last().Body, paths[r.req.Model.Provider]).String())
	})
}

func TestClaudeOverChatCompletionsIsCachedAndPricedSo(t *testing.T) {
	usage := tier.Usage{CacheWrite: 4000, Output: 1000}
	server := modeltest.Start(t, modeltest.Turns(modeltest.Reply{Text: "hi", Usage: &usage}))
	for id, want := range map[string]struct {
		cache string
		cost  float64
	}{"anthropic/claude-sonnet-5.5": {"ephemeral", 0.007}, "qwen3": {"", 0.006}} {
		r := rig{server, adapters[tier.OpenAICompatible](model.Connection{}), hello}
		r.req.Model = server.Model(id, tier.T1)
		resp := r.turn(t)
		assert.Equal(t, want.cache, gjson.GetBytes(r.last().Body, "cache_control.type").String())
		assert.Equal(t, tier.Dollars(want.cost), r.req.Model.Cost(*resp.Usage))
	}
}
