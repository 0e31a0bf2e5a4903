package providers_test

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// TestCassettes replays real traffic, recorded by the charmbracelet/fantasy
// project. Each answer is checked against a second, plain reading of the
// recording, and each request of ours against the one that the service accepted.
func TestCassettes(t *testing.T) {
	root := testenv.Data(t, "cassettes")
	files, err := filepath.Glob(filepath.Join(root, "*", "*", "*.yaml"))
	require.NoError(t, err)
	require.Len(t, files, 62)
	for _, file := range files {
		t.Run(strings.TrimPrefix(file, root+"/"), func(t *testing.T) { replay(t, file) })
	}
}

func replay(t *testing.T, file string) {
	var cassette struct {
		Interactions []struct {
			Request  struct{ URL, Body string }
			Response struct{ Body string }
		}
	}
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &cassette))
	require.NotEmpty(t, cassette.Interactions)

	// The scripted server is used only to read requests in neutral terms.
	reader := modeltest.Start(t, modeltest.Turns(modeltest.Reply{}))
	read := func(url, body string) modeltest.Request {
		reader.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, url, strings.NewReader(body)))
		return reader.Requests()[len(reader.Requests())-1]
	}
	req := model.Request{Model: tier.Model{ID: "m"}}
	var calls []model.ToolCall
	var reasoning []string
	for _, recorded := range cassette.Interactions {
		theirs := read(recorded.Request.URL, recorded.Request.Body)
		next := theirs.Messages[len(theirs.Messages)-1]
		next.Results = slices.Clone(next.Results)
		require.Len(t, next.Results, len(calls))
		for i, call := range calls {
			next.Results[i].ID = call.ID
		}
		req.System, req.Messages = theirs.System, append(req.Messages, next)

		var ours modeltest.Request
		resp, err := adapters[theirs.Protocol](model.Connection{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			body, err := io.ReadAll(r.Body)
			ours = read(r.URL.String(), string(body))
			return canned(http.StatusOK, recorded.Response.Body), err
		})}).Generate(t.Context(), req)
		require.NoError(t, err)

		assert.Equal(t, theirs.System, ours.System)
		assert.Equal(t, neutral(t, theirs), neutral(t, ours))
		// What they sent back, and all that the service itself asked to have back.
		assert.Subset(t, carried(string(ours.Body)), append(carried(recorded.Request.Body), reasoning...))

		want := plainReading(theirs.Protocol, recorded.Response.Body)
		assert.Equal(t, want.text, resp.Message.Text)
		require.NotNil(t, resp.Usage)
		assert.Equal(t, want.usage, *resp.Usage)
		require.Len(t, resp.Message.Calls, len(want.names))
		require.NotEmpty(t, want.text+want.args, "the plain reading found nothing")
		args := json.NewDecoder(strings.NewReader(want.args))
		for i, call := range resp.Message.Calls {
			var one json.RawMessage
			require.NoError(t, args.Decode(&one))
			assert.Equal(t, want.names[i], call.Name)
			assert.JSONEq(t, string(one), string(call.Args))
		}
		assert.Equal(t, map[bool]model.Stop{true: model.StopTools, false: model.StopEnd}[len(want.names) > 0], resp.Stop)
		req.Messages, calls, reasoning = append(req.Messages, resp.Message), resp.Message.Calls, want.sealed
	}
}

// neutral removes from a history what each client chooses for itself: the
// layout of arguments, and for Gemini the ids and the key that holds a result.
func neutral(t *testing.T, r modeltest.Request) []model.Message {
	for _, m := range r.Messages {
		for i, call := range m.Calls {
			var args map[string]any
			require.NoError(t, json.Unmarshal(call.Args, &args))
			m.Calls[i].Args, _ = json.Marshal(args)
			if r.Protocol == tier.Gemini {
				m.Calls[i].ID = ""
			}
		}
		for i := range m.Results {
			if r.Protocol == tier.Gemini {
				m.Results[i].ID = ""
			}
		}
	}
	return r.Messages
}

// carried returns the reasoning and signatures anywhere in a request's history.
func carried(body string) []string {
	found := map[string]bool{}
	var walk func(key, value gjson.Result) bool
	walk = func(key, value gjson.Result) bool {
		if value.IsObject() || value.IsArray() {
			value.ForEach(walk)
		} else if value.Str != "" && slices.Contains([]string{"thinking", "signature", "thoughtSignature", "encrypted_content", "reasoning_content"}, key.Str) {
			found[value.Str] = true
		}
		return true
	}
	gjson.Get(body, "[messages,input,contents]").ForEach(walk)
	return slices.Collect(maps.Keys(found))
}

// reading is what an answer holds. args is every call's arguments, end to end.
type reading struct {
	text, args    string
	names, sealed []string
	usage         tier.Usage
}

// plainReading picks values out of an answer by path, with none of the adapters' code.
func plainReading(protocol, body string) (r reading) {
	chunks := []string{body}
	if !gjson.Valid(body) {
		chunks = nil
		for line := range strings.Lines(body) {
			if data, ok := strings.CutPrefix(line, "data: "); ok {
				chunks = append(chunks, data)
			}
		}
	}
	all := func(paths ...string) (values []string) {
		for _, chunk := range chunks {
			for _, path := range paths {
				for _, v := range gjson.Get(chunk, "["+path+"].@flatten:{\"deep\":true}").Array() {
					if v.String() != "" {
						values = append(values, v.String())
					}
				}
			}
		}
		return values
	}
	joined := func(paths ...string) string { return strings.Join(all(paths...), "") }
	count := func(paths ...string) int64 {
		values := append([]string{"0"}, all(paths...)...)
		return gjson.Parse(values[len(values)-1]).Int()
	}
	switch protocol {
	case tier.Anthropic:
		r.text, r.args = joined("content.#.text", "delta.text"), joined("content.#.input", "delta.partial_json")
		r.names, r.sealed = all("content.#.name", "content_block.name"), all("content.#.signature", "delta.signature")
		r.usage = tier.Usage{Input: count("usage.input_tokens"), Output: count("usage.output_tokens"),
			CacheRead: count("usage.cache_read_input_tokens"), CacheWrite: count("usage.cache_creation_input_tokens")}
		return r
	case tier.OpenAI:
		r.text, r.args = joined("output.#.content.#.text", "item.content.#.text"), joined("output.#.arguments", "item.arguments")
		r.names, r.sealed = all("output.#.name", "response.output.#.name"), all("output.#.encrypted_content", "response.output.#.encrypted_content")
		r.usage = tier.Usage{Input: count("usage.input_tokens", "response.usage.input_tokens"), Output: count("usage.output_tokens", "response.usage.output_tokens"),
			CacheRead: count("usage.input_tokens_details.cached_tokens", "response.usage.input_tokens_details.cached_tokens")}
	case tier.OpenAICompatible:
		r.text = joined("choices.0.message.content", "choices.0.delta.content")
		r.args = joined("choices.0.message.tool_calls.#.function.arguments", "choices.0.delta.tool_calls.#.function.arguments")
		r.names = all("choices.0.message.tool_calls.#.function.name", "choices.0.delta.tool_calls.#.function.name")
		r.usage = tier.Usage{Input: count("usage.prompt_tokens"), Output: count("usage.completion_tokens"), CacheRead: count("usage.prompt_tokens_details.cached_tokens")}
	case tier.Gemini:
		const parts = "candidates.0.content.parts.#."
		r.text = joined("candidates.0.content.parts.#(thought==~false)#.text")
		r.args, r.names, r.sealed = joined(parts+"functionCall.args"), all(parts+"functionCall.name"), all(parts+"thoughtSignature")
		r.usage = tier.Usage{Input: count("usageMetadata.promptTokenCount"), CacheRead: count("usageMetadata.cachedContentTokenCount")}
		r.usage.Output = count("usageMetadata.totalTokenCount") - r.usage.Input
	}
	r.usage.Input -= r.usage.CacheRead
	return r
}
