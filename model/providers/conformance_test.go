package providers_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/anthropic"
	"github.com/muster/muster/model/gemini"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/openai"
	"github.com/muster/muster/tier"
)

const key = "sk-test-0123456789"

var adapters = map[string]func(model.Connection) model.Provider{
	tier.OpenAICompatible: openai.Chat, tier.OpenAI: openai.Responses, tier.Anthropic: anthropic.New, tier.Gemini: gemini.New,
}

const schema = `{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`

// rig is one adapter in front of a scripted server.
type rig struct {
	*modeltest.Server
	provider model.Provider
	req      model.Request
}

func eachAdapter(t *testing.T, script modeltest.Script, test func(*testing.T, *rig)) {
	t.Helper()
	for name, adapt := range adapters {
		t.Run(name, func(t *testing.T) {
			r := &rig{Server: modeltest.Start(t, script), provider: adapt(model.Connection{Key: key})}
			r.req = model.Request{Model: r.Model("m", tier.T1), System: "Be brief.", Messages: []model.Message{{Role: model.User, Text: "Go <on> & \"on\""}}}
			r.req.Model.Provider = name
			test(t, r)
		})
	}
}

func (r *rig) try(ctx context.Context) (model.Response, error) {
	return r.provider.Generate(ctx, r.req)
}

// turn makes a request and adds its answer to the history, with a result for each call.
func (r *rig) turn(t *testing.T) model.Response {
	t.Helper()
	resp, err := r.try(t.Context())
	require.NoError(t, err)
	next := model.Message{Role: model.User, Text: "More."}
	for _, call := range resp.Message.Calls {
		next.Results = append(next.Results, model.ToolResult{ID: call.ID, Name: call.Name, Text: "result of " + call.ID})
	}
	r.req.Messages = append(r.req.Messages, resp.Message, next)
	return resp
}

func (r *rig) last() modeltest.Request { return r.Requests()[len(r.Requests())-1] }

func TestText(t *testing.T) {
	usage := tier.Usage{Input: 11, CacheRead: 500, Output: 7}
	for _, plain := range []bool{false, true} {
		eachAdapter(t, modeltest.Turns(modeltest.Reply{Text: "Olá, 世界\n\ndata: x", Reasoning: "hm", Usage: &usage, Plain: plain}), func(t *testing.T, r *rig) {
			resp := r.turn(t)
			assert.Equal(t, "Olá, 世界\n\ndata: x", resp.Message.Text)
			assert.Equal(t, model.Assistant, resp.Message.Role)
			assert.Equal(t, model.StopEnd, resp.Stop)
			assert.Equal(t, &usage, resp.Usage)

			sent := r.last()
			assert.Equal(t, []any{r.req.Model.Provider, "m", key, "Be brief.", model.DefaultMaxTokens, true},
				[]any{sent.Protocol, sent.Model, sent.Key, sent.System, sent.MaxTokens, sent.Stream})
			assert.Equal(t, r.req.Messages[:1], sent.Messages)
		})
	}
}

var twoCalls = []model.ToolCall{{ID: "a", Name: "read", Args: []byte(`{"path":"é.go"}`)}, {ID: "b", Name: "list", Args: []byte(`{}`)}}

func TestToolsAndReasoningGoBack(t *testing.T) {
	for _, plain := range []bool{false, true} {
		eachAdapter(t, modeltest.Turns(modeltest.Reply{Text: "Looking.", Reasoning: "secret plan", Calls: twoCalls, Plain: plain}), func(t *testing.T, r *rig) {
			r.req.Tools = []model.Tool{{Name: "read", Description: "Reads a file.", Schema: []byte(schema)}, {Name: "list"}}
			resp := r.turn(t)
			assert.Equal(t, model.StopTools, resp.Stop)
			assert.Equal(t, twoCalls, resp.Message.Calls)
			assert.Equal(t, []string{"read", "list"}, r.last().Tools)
			assert.Contains(t, string(r.last().Body), `"required":["path"]`)

			want := []model.Message{r.req.Messages[0], {Role: model.Assistant, Text: "Looking.", Calls: twoCalls}, r.req.Messages[2]}
			r.turn(t)
			assert.Equal(t, want, r.last().Messages)
			assert.Contains(t, string(r.last().Body), "secret plan")

			r.req.Messages = want
			r.turn(t)
			assert.Equal(t, want, r.last().Messages, "a history without Raw")
		})
	}
}

func TestAFailedToolIsMarked(t *testing.T) {
	eachAdapter(t, modeltest.Turns(modeltest.Call("read", struct{}{})), func(t *testing.T, r *rig) {
		r.turn(t)
		r.req.Messages[2].Results[0].IsError = true
		r.turn(t)
		result := r.last().Results()[0]
		assert.True(t, result.IsError || strings.HasPrefix(result.Text, "Error: "), result)
	})
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	script := func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Call("read", map[string]string{"path": fmt.Sprint(r.N)})
		reply.Reasoning = fmt.Sprint("step ", r.N)
		return reply
	}
	eachAdapter(t, script, func(t *testing.T, r *rig) {
		r.req.Tools = []model.Tool{{Name: "read", Schema: []byte(schema)}}
		var before map[string]json.RawMessage
		for range 20 {
			r.turn(t)
			var now map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(r.last().Body, &now))
			for field, old := range before {
				if field == "messages" || field == "input" || field == "contents" {
					require.True(t, strings.HasPrefix(string(now[field]), strings.TrimSuffix(string(old), "]")+","), "%s\n%s", old, now[field])
				} else {
					require.Equal(t, string(old), string(now[field]), field)
				}
			}
			before = now
		}
	})
}

func TestTypedOutput(t *testing.T) {
	eachAdapter(t, modeltest.Turns(modeltest.Say(`{"path":"a"}`)), func(t *testing.T, r *rig) {
		r.req.Schema = []byte(schema)
		assert.JSONEq(t, `{"path":"a"}`, r.turn(t).Message.Text)
		assert.JSONEq(t, schema, string(r.last().Schema))
	})
}

func TestARejectedSchemaMovesIntoThePrompt(t *testing.T) {
	script := func(r modeltest.Request) modeltest.Reply {
		if r.Schema != nil {
			return modeltest.Fail(http.StatusBadRequest, "Invalid schema")
		}
		return modeltest.Say("{}")
	}
	eachAdapter(t, script, func(t *testing.T, r *rig) {
		r.req.Schema = []byte(schema)
		r.turn(t)
		assert.Contains(t, r.last().System, schema)
	})
}

func TestACutOffOrRefusedTurnHasNoCalls(t *testing.T) {
	for _, stop := range []model.Stop{model.StopLength, model.StopRefused} {
		for _, text := range []string{"So far", ""} {
			eachAdapter(t, modeltest.Turns(modeltest.Reply{Text: text, Calls: twoCalls, Stop: stop}), func(t *testing.T, r *rig) {
				resp := r.turn(t)
				assert.Equal(t, stop, resp.Stop)
				assert.Equal(t, model.Message{Role: model.Assistant, Text: text}, resp.Message)
				assert.NotNil(t, resp.Usage)
				r.turn(t)
				assert.Equal(t, min(len(text), 1), r.last().Turn(), "an empty turn is left out of the history")
			})
		}
	}
}

func TestBrokenArguments(t *testing.T) {
	eachAdapter(t, modeltest.Turns(modeltest.Call("read", `{"path": "a`)), func(t *testing.T, r *rig) {
		if r.req.Model.Provider == tier.Gemini {
			resp, err := r.try(t.Context())
			assert.True(t, failureOf(t, err).Malformed)
			assert.NotNil(t, resp.Usage)
			return
		}
		var written string
		require.NoError(t, json.Unmarshal(r.turn(t).Message.Calls[0].Args, &written))
		assert.Equal(t, `{"path": "a`, written)
		r.turn(t)
		assert.Len(t, r.last().Results(), 1)
	})
}

func TestMissingUsageIsNotZero(t *testing.T) {
	eachAdapter(t, modeltest.Turns(modeltest.Reply{Text: "hi", NoUsage: true}), func(t *testing.T, r *rig) {
		assert.Nil(t, r.turn(t).Usage)
	})
}

func TestTheEnvironmentReachesNoRequest(t *testing.T) {
	elsewhere := modeltest.Start(t, modeltest.Turns(modeltest.Say("wrong server")))
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_API_KEY",
		"ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_GENAI_API_VERSION"} {
		t.Setenv(name, "leaked")
	}
	for _, vendor := range []string{"OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"} {
		t.Setenv(vendor+"_BASE_URL", elsewhere.URL)
		t.Setenv(vendor+"_CUSTOM_HEADERS", "X-Extra: leaked")
	}
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")

	for name, adapt := range adapters {
		for _, base := range []string{"", "https://example.com/proxy/v1"} {
			var sent *http.Request
			_, err := adapt(model.Connection{Transport: transportFunc(func(req *http.Request) (*http.Response, error) {
				sent = req
				return canned(http.StatusTeapot, ""), nil
			})}).Generate(t.Context(), model.Request{Model: tier.Model{ID: "m", BaseURL: base}, Messages: []model.Message{{Text: "hi"}}})
			require.Error(t, err)
			assert.NotContains(t, fmt.Sprint(sent.URL, sent.Header), "leaked", name)
			own := map[string][2]string{
				tier.OpenAICompatible: {"https://api.openai.com/v1", "/chat/completions"},
				tier.OpenAI:           {"https://api.openai.com/v1", "/responses"},
				tier.Anthropic:        {"https://api.anthropic.com/v1", "/messages"},
				tier.Gemini:           {"https://generativelanguage.googleapis.com/v1beta", "/models/m:streamGenerateContent?alt=sse"},
			}[name]
			assert.Equal(t, cmp.Or(base, own[0])+own[1], sent.URL.String())
		}
	}
}
