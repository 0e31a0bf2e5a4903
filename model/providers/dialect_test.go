package providers_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

func TestARejectedParameterIsRemembered(t *testing.T) {
	for _, c := range []struct{ provider, parameter, complaint string }{
		{tier.OpenAICompatible, "max_tokens", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."},
		{tier.OpenAICompatible, "stream_options", "Unknown field stream_options"},
		{tier.OpenAICompatible, "cache_control", "Unknown field cache_control"},
		{tier.OpenAI, "include", "Encrypted content is not supported with this model."},
		{tier.Anthropic, "cache_control", "cache_control: Extra inputs are not permitted"},
	} {
		server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
			if bytes.Contains(r.Body, fmt.Appendf(nil, "%q", c.parameter)) {
				return modeltest.Fail(400, c.complaint)
			}
			return modeltest.Say("hi")
		})
		r := rig{server, model.NewClient(providers.New(model.EnvKeys(nil)), "").Metered(nil), hello}
		r.req.Model = server.Model("claude", tier.T1)
		r.req.Model.Provider = c.provider
		r.turn(t)
		r.turn(t)
		assert.Len(t, server.Requests(), 3, c.parameter)
		assert.Equal(t, model.DefaultMaxTokens, r.last().MaxTokens)
	}
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") }

func deltas(delta ...string) string {
	for i, d := range delta {
		delta[i] = `{"choices":[{"delta":` + d + `}]}`
	}
	return events(append(delta, "[DONE]")...)
}

func TestChatDialects(t *testing.T) {
	for name, c := range map[string]struct{ body, raw string }{
		"a plain body with nothing optional": {
			`{"error": null, "choices": [{"message": {"content": [{"type":"text","text":"hi"}], "tool_calls": [
				{"function": {"name": "a", "arguments": {"n": 1}}}, {"function": {"name": "b"}}]}}]}`,
			`{"role":"assistant","content":"hi","tool_calls":[
				{"id":"call_local_1_0","type":"function","function":{"name":"a","arguments":"{\"n\":1}"}},
				{"id":"call_local_1_1","type":"function","function":{"name":"b","arguments":"{}"}}]}`},
		"every call has index 0, and one is broken": {
			deltas(`{"tool_calls":[{"index":0,"id":"x","function":{"name":"a","arguments":"{}"},"extra_content":{"sig":"s"}}]}`,
				`{"tool_calls":[{"index":0,"id":"y","function":{"name":"b","arguments":"{"}}]}`),
			`{"role":"assistant","content":"","tool_calls":[
				{"id":"x","type":"function","function":{"name":"a","arguments":"{}"},"extra_content":{"sig":"s"}},
				{"id":"y","type":"function","function":{"name":"b","arguments":"{}"}}]}`},
		"signed reasoning in pieces": {
			deltas(`{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","index":0,"text":"a","signature":""}]}`,
				`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"b"}]}`,
				`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"s"},{"type":"reasoning.encrypted","data":"e"}]}`,
				`{"content":"hi"}`),
			`{"role":"assistant","content":"hi","reasoning":"ab","reasoning_details":[
				{"type":"reasoning.text","index":0,"text":"ab","signature":"s"},{"type":"reasoning.encrypted","data":"e"}]}`},
	} {
		resp, err := answering(tier.OpenAICompatible, 200, c.body).Generate(t.Context(), hello)
		require.NoError(t, err, name)
		assert.JSONEq(t, c.raw, string(resp.Message.Raw), name)
	}
}

func TestCommentaryIsNotTheAnswer(t *testing.T) {
	const output = `[{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"Let me see."}]},
		{"type":"message","phase":"final_answer","content":[{"type":"output_text","text":"{}"}]}]`
	resp, err := answering(tier.OpenAI, 200, `{"output":`+output+`}`).Generate(t.Context(), hello)
	require.NoError(t, err)
	assert.Equal(t, "{}", resp.Message.Text)
	assert.JSONEq(t, output, string(resp.Message.Raw))
}

func TestABlockedGeminiPromptIsARefusal(t *testing.T) {
	resp, err := answering(tier.Gemini, 200, events(`{"promptFeedback":{"blockReason":"OTHER"}}`)).Generate(t.Context(), hello)
	require.NoError(t, err)
	assert.Equal(t, model.StopRefused, resp.Stop)
}
