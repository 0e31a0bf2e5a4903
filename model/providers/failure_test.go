package providers_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

func failureOf(t *testing.T, err error) *model.Error {
	t.Helper()
	e, ok := errors.AsType[*model.Error](err)
	require.True(t, ok, "not a *model.Error: %v", err)
	return e
}

// transportFunc answers in memory: nothing is dialled.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func canned(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

func answering(name string, status int, body string) model.Provider {
	return adapters[name](model.Connection{Transport: transportFunc(func(*http.Request) (*http.Response, error) { return canned(status, body), nil })})
}

var hello = model.Request{Model: tier.Model{ID: "m"}, Messages: []model.Message{{Role: model.User, Text: "hi"}}}

func TestHTTPErrors(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 429, 500, 503, 529} {
		reply := modeltest.Reply{Status: status, Error: "no\x1b[2J\nfor " + key, RetryAfter: 1500 * time.Millisecond}
		eachAdapter(t, modeltest.Turns(reply), func(t *testing.T, r *rig) {
			_, err := r.try(t.Context())
			assert.Equal(t, &model.Error{Status: status, Message: "no [2J for [redacted]", RetryAfter: reply.RetryAfter, Unbilled: true}, err)
			assert.Len(t, r.Requests(), 1, "the SDK does not retry")
		})
	}
}

func TestBrokenStreams(t *testing.T) {
	for how, says := range map[modeltest.Break]string{
		modeltest.Cut: "ended before the answer did", modeltest.StreamError: "500 Internal Server Error: lost [redacted]",
	} {
		eachAdapter(t, modeltest.Turns(modeltest.Reply{Text: "half", Calls: twoCalls, Break: how, Error: "lost " + key}), func(t *testing.T, r *rig) {
			resp, err := r.try(t.Context())
			assert.ErrorContains(t, err, says)
			assert.False(t, failureOf(t, err).Unbilled)
			assert.Zero(t, resp)
		})
	}
}

func TestStalls(t *testing.T) {
	silent := func(r modeltest.Request) modeltest.Reply {
		<-r.Context().Done()
		return modeltest.Reply{}
	}
	for _, script := range []modeltest.Script{silent, modeltest.Turns(modeltest.Reply{Text: "half", Break: modeltest.Stall})} {
		eachAdapter(t, script, func(t *testing.T, r *rig) {
			r.provider = adapters[r.req.Model.Provider](model.Connection{Stall: 50 * time.Millisecond})
			_, err := r.try(t.Context())
			assert.Contains(t, failureOf(t, err).Message, "stalled: nothing came for 50ms")
		})
	}
}

func TestCancelling(t *testing.T) {
	cancels := make(chan context.CancelFunc, 1)
	eachAdapter(t, func(modeltest.Request) modeltest.Reply {
		(<-cancels)()
		return modeltest.Reply{Break: modeltest.Stall}
	}, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		cancels <- cancel
		_, err := r.try(ctx)
		assert.Equal(t, context.Canceled, err)
	})
}

func TestARefusedConnectionCostsNothing(t *testing.T) {
	refusing := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }}
	for name, adapt := range adapters {
		_, err := adapt(model.Connection{Transport: refusing}).Generate(t.Context(), hello)
		assert.True(t, failureOf(t, err).Unbilled, name)
		assert.Regexp(t, "^cannot reach .*: connection refused$", err.Error())
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	eachAdapter(t, modeltest.Turns(modeltest.Say("hi")), func(t *testing.T, r *rig) {
		front := httptest.NewServer(http.RedirectHandler(r.URL+"/v1/messages", http.StatusTemporaryRedirect))
		defer front.Close()
		r.req.Model.BaseURL = front.URL
		_, err := r.try(t.Context())
		assert.ErrorContains(t, err, "check base_url")
		assert.Empty(t, r.Requests())
	})
}

func TestOddBodies(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, says string
	}{
		{200, `<!doctype html>`, "web page"},
		{200, ``, "ended before"},
		{200, `{}`, "broke off"},
		{200, `OK`, "broke off"},
		{200, `{"choices": [`, "not valid JSON"},
		{200, "event: message_start\ndata: {broken\n\n", "broke off"},
		{200, "\n {\"error\": {\"code\": 429, \"message\": \"busy\"}}", "429 Too Many Requests: busy"},
		{404, `{"error": "model 'm' not found"}`, "404 Not Found: model 'm' not found"},
		{400, `[{"error": {"code": 400, "message": "bad"}}]`, "400 Bad Request: bad"},
		{502, strings.Repeat("é", 1<<20), "éé…"},
	} {
		for name := range adapters {
			_, err := answering(name, c.status, c.body).Generate(t.Context(), hello)
			require.ErrorContains(t, err, c.says, "%s: %.40s", name, c.body)
			assert.Less(t, len(failureOf(t, err).Error()), 1100)
		}
	}
}

func TestEachVendorsErrorInAStream(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want model.Error
	}{
		tier.Anthropic: {"event: error\ndata: " + `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`,
			model.Error{Status: 529, Message: "Overloaded", Unbilled: true}},
		tier.OpenAI: {"data: " + `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded","message":"Slow"}}}`,
			model.Error{Status: 429, Message: "Slow (rate_limit_exceeded)", Unbilled: true}},
		tier.OpenAICompatible: {"data: " + `{"error":{"code":502,"message":"Provider error","metadata":{"raw":"upstream"}}}`,
			model.Error{Status: 502, Message: "Provider error (upstream)", Unbilled: true}},
		tier.Gemini: {"data: " + `{"error":{"code":429,"message":"Quota","details":[{"retryDelay":"37s"}]}}`,
			model.Error{Status: 429, Message: "Quota", RetryAfter: 37 * time.Second, Unbilled: true}},
	} {
		_, err := answering(name, 200, c.body).Generate(t.Context(), hello)
		assert.Equal(t, &c.want, err, name)
	}
}

func TestThroughTheClient(t *testing.T) {
	script := func(r modeltest.Request) modeltest.Reply {
		return []modeltest.Reply{
			{Status: 429, RetryAfter: time.Millisecond}, {Status: 500, RetryAfter: time.Millisecond}, {Text: "at last"},
			modeltest.Fail(400, "This model's maximum context length is 8192 tokens"), modeltest.Fail(401, "bad key "+r.Key),
		}[r.N-1]
	}
	eachAdapter(t, script, func(t *testing.T, r *rig) {
		r.req.Model.KeyEnv = "MY_KEY"
		r.provider = model.NewClient(providers.New(model.EnvKeys([]string{"MY_KEY=" + key})), "").Metered(nil)
		assert.Equal(t, "at last", r.turn(t).Message.Text)

		_, err := r.try(t.Context())
		assert.ErrorIs(t, err, model.ErrContext)

		_, err = r.try(t.Context())
		assert.EqualError(t, err, "model unavailable: m: 401 Unauthorized: bad key [redacted]; check that the key in MY_KEY is valid and may use this model")
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
	})
}

func TestEachRequestUsesItsOwnersCurrentKey(t *testing.T) {
	eachAdapter(t, modeltest.Turns(modeltest.Say("hi")), func(t *testing.T, r *rig) {
		var version string
		source := providers.New(model.KeysFunc(func(_ context.Context, owner string, _ tier.Model) (string, error) { return owner + version, nil }))
		for _, version = range []string{"1", "2"} {
			for _, owner := range []string{"a", "b"} {
				r.provider = model.NewClient(source, owner).Metered(nil)
				r.turn(t)
				assert.Equal(t, owner+version, r.last().Key)
			}
		}
	})
}

func TestUnusableModels(t *testing.T) {
	require.NoError(t, providers.Check(tier.Builtin()))
	for says, m := range map[string]tier.Model{
		"unknown provider":        {Provider: "ollama"},
		"would go to the vendor":  {Provider: tier.OpenAI, Local: true},
		"needs a base_url, such ": {Provider: tier.OpenAICompatible},
	} {
		assert.ErrorContains(t, providers.Check(tier.Registry{m}), says)
		_, err := providers.New(model.EnvKeys(nil)).Provider(t.Context(), "", m)
		assert.ErrorContains(t, err, says)
	}
}
