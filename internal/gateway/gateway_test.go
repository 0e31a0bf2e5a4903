package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gateway"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

const realKey = "sk-the-real-key"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var paths = map[string]string{tier.Anthropic: "/v1/messages", tier.OpenAI: "/v1/responses"}

// rig is a gateway in front of a scripted model. It is also the gateway's meter.
type rig struct {
	t        *testing.T
	gate     *gateway.Gateway
	server   *modeltest.Server
	model    tier.Model
	refusal  error
	settling error

	mu       sync.Mutex
	reserved []tier.USD
	charges  []model.Charge
	stopped  error
}

func start(t *testing.T, provider string, script modeltest.Script, change ...func(*rig, *gateway.Config)) *rig {
	r := &rig{t: t, server: modeltest.Start(t, script)}
	r.model = r.server.Model("small", tier.T1)
	r.model.Provider, r.model.CacheReadPer1k = provider, tier.Dollars(0.0001)
	large := r.model
	large.ID, large.OutputPer1k = "large", tier.Dollars(1)
	cfg := gateway.Config{
		Model: r.model, Others: tier.Registry{large, {ID: "unpriced"}}, BaseURL: r.model.BaseURL, Meter: r,
		Key: func(context.Context) (string, error) { return realKey, nil },
		Stop: func(err error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.stopped = err
		},
	}
	for _, f := range change {
		f(r, &cfg)
	}
	var err error
	r.gate, err = gateway.Start(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(r.gate.Close)
	return r
}

func (r *rig) Reserve(_ context.Context, _ tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reserved = append(r.reserved, worst)
	return func(c model.Charge) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.charges = append(r.charges, c)
		return r.settling
	}, r.refusal
}

func (r *rig) open(method, path, key, body string) *http.Response {
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.gate.URL+path, strings.NewReader(body))
	require.NoError(r.t, err)
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Anthropic-Beta", "b1")
	req.Header.Set("OpenAI-Project", "other")
	resp, err := http.DefaultClient.Do(req)
	require.NoError(r.t, err)
	return resp
}

func (r *rig) send(method, path, key, body string) (int, string) {
	resp := r.open(method, path, key, body)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(r.t, err)
	return resp.StatusCode, string(text)
}

func (r *rig) post(body string) (int, string) {
	return r.send(http.MethodPost, paths[r.model.Provider], r.gate.Key, body)
}

const plain = `{"model":"small","stream":true}`

func TestRequestsArePaidAtThePriceOfTheirModel(t *testing.T) {
	usage := tier.Usage{Input: 100, Output: 2000, CacheRead: 300, CacheWrite: 40}
	for provider := range paths {
		for _, stream := range []bool{true, false} {
			r := start(t, provider, modeltest.Sequence(modeltest.Reply{Text: "Hi.", Usage: &usage}))
			for _, id := range []string{"small", "large"} {
				status, text := r.post(fmt.Sprintf(`{"model":%q,"stream":%t,"max_tokens":999999,"thinking":{"budget_tokens":500000}}`, id, stream))
				require.Equal(t, http.StatusOK, status, text)
				assert.Contains(t, text, `"usage"`)
			}
			r.gate.Close()

			require.Len(t, r.charges, 2)
			assert.Equal(t, model.Charge{Cost: r.model.Cost(usage), Usage: usage}, r.charges[0])
			assert.InDelta(t, 2, r.charges[1].Cost.Float(), 0.001)
			assert.InDelta(t, 32, r.reserved[1].Float(), 0.01)
			sent := r.server.Requests()[0]
			assert.Equal(t, gateway.MaxOutputTokens, sent.MaxTokens)
			assert.Contains(t, string(sent.Body), `"budget_tokens":31999`)
			assert.Equal(t, realKey, sent.Key)
			assert.Equal(t, "b1", sent.Header.Get("Anthropic-Beta"))
			assert.NotRegexp(t, r.gate.Key+"|other", fmt.Sprint(sent.Header))
		}
	}
}

func TestOnlyInferenceIsServed(t *testing.T) {
	r := start(t, tier.Anthropic, modeltest.Sequence(modeltest.Say("Hi.")))
	for _, c := range []struct {
		method, path, key string
		want              int
	}{
		{"POST", "/v1/messages", "", 401},
		{"POST", "/v1/messages", realKey, 401},
		{"GET", "/v1/messages", r.gate.Key, 404},
		{"POST", "/v1/messages/batches", r.gate.Key, 404},
		{"POST", "/v1/messages/../files", r.gate.Key, 404},
		{"POST", "/v1/responses", r.gate.Key, 404},
	} {
		status, _ := r.send(c.method, c.path, c.key, plain)
		assert.Equal(t, c.want, status, c)
	}
	assert.Empty(t, r.server.Requests())
}

func TestWhatCannotBePricedIsRefused(t *testing.T) {
	for provider, bodies := range map[string][]string{
		tier.Anthropic: {
			`"model":"unknown"`, `"model":"unpriced"`, `"model":"unknown","Model":"small"`, `"model":1`,
			`"speed":"fast"`, `"mcp_servers":[{}]`, `"context_management":{"edits":[{"type":"compact_20260112"}]}`,
			`"tools":[{"name":"Bash"},{"type":"web_search_20250305"}]`,
			`"messages":[{"content":[{"type":"tool_result","content":[{"type":"container_upload"}]}]}]`,
			`"messages":` + strings.Repeat(`[{"content":`, 20) + `""` + strings.Repeat(`}]`, 20),
		},
		tier.OpenAI: {
			`"service_tier":"priority"`, `"previous_response_id":"r"`, `"background":true`, `"input":[{"type":"item_reference"}]`,
			`"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"image_generation"}]}]}]`,
		},
	} {
		r := start(t, provider, modeltest.Sequence(modeltest.Say("Hi.")))
		for _, fields := range append(bodies, `"`) {
			status, text := r.post(`{"model":"small",` + fields + `}`)
			assert.Equal(t, http.StatusBadRequest, status, fields)
			assert.Contains(t, text, "Muster's gateway: ")
		}
		assert.Empty(t, r.server.Requests())
	}
	_, err := gateway.Start(t.Context(), gateway.Config{Model: tier.Model{ID: "m", Provider: tier.OpenAI}, Meter: &rig{}})
	require.ErrorContains(t, err, "no price")
}

func TestAToolsOwnArgumentsAreNotMistakenForContent(t *testing.T) {
	r := start(t, tier.Anthropic, modeltest.Sequence(modeltest.Say("Hi.")))
	status, text := r.post(`{"model":"small","max_tokens":5,"messages":[{"content":[{"type":"tool_use","input":{"type":"document"}},{"type":"image"}]}]}`)
	require.Equal(t, http.StatusOK, status, text)
	r.gate.Close()
	assert.Equal(t, 5, r.server.Requests()[0].MaxTokens)
	assert.Greater(t, r.reserved[0].Float(), 0.016, "an image has an allowance")
}

func TestAFileIsReplacedByANote(t *testing.T) {
	for provider, content := range map[string]string{
		tier.Anthropic: `"messages":[{"content":[{"type":"tool_result","content":[{"type":"text","text":"kept"},{"type":"document","source":{"data":"JVBER"}}]}]}]`,
		tier.OpenAI:    `"input":[{"content":[{"type":"input_text","text":"kept"},{"type":"input_file","file_data":"JVBER"}]}]`,
	} {
		r := start(t, provider, modeltest.Sequence(modeltest.Say("Hi.")))
		status, text := r.post(`{"model":"small",` + content + `}`)
		require.Equal(t, http.StatusOK, status, text)
		sent := r.server.Requests()[0]
		assert.True(t, sent.Contains("kept") && sent.Contains("pdftotext"), "%s", sent.Body)
		assert.NotContains(t, string(sent.Body), "JVBER")
	}
}

func TestARefusalInsideAStreamIsFree(t *testing.T) {
	for code, want := range map[string]struct {
		says     string
		requests int
		stop     fault.Cause
	}{
		"rate_limit_exceeded":      {"response.completed", 2, ""},
		"context_length_exceeded":  {"response.failed", 1, ""},
		"credit_balance_exhausted": {"add credit", 1, fault.UsageLimit},
	} {
		r := start(t, tier.OpenAI, modeltest.Sequence(modeltest.Say("Hi.")), func(r *rig, cfg *gateway.Config) {
			var refused atomic.Bool
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if refused.Swap(true) {
					r.server.ServeHTTP(w, req)
					return
				}
				fmt.Fprintf(w, "event: response.created\ndata: %s\n\ndata: %s\n\n", `{"type":"response.created","response":{}}`,
					`{"type":"response.failed","response":{"usage":null,"error":{"code":"`+code+`","message":"Please try again in 1ms."}}}`)
			}))
			t.Cleanup(front.Close)
			cfg.BaseURL = front.URL
		})
		_, text := r.post(plain)
		r.gate.Close()
		assert.Contains(t, text, want.says)
		assert.LessOrEqual(t, strings.Count(text, "event: response.created"), 1, code)
		require.Len(t, r.charges, want.requests, code)
		assert.Equal(t, model.Charge{Cost: tier.Dollars(0)}, r.charges[0], code)
		assert.Equal(t, want.stop, fault.CauseOf(r.stopped), code)
	}
}

func TestAMeterThatSaysNoStopsTheAgent(t *testing.T) {
	r := start(t, tier.OpenAI, modeltest.Sequence(modeltest.Say("Hi.")), func(r *rig, _ *gateway.Config) {
		r.refusal = fault.Wrap(fault.Policy, model.ErrBudget)
	})
	status, _ := r.post(plain)
	r.gate.Close()
	assert.Equal(t, http.StatusBadRequest, status)
	require.ErrorIs(t, r.stopped, model.ErrBudget)
	assert.Equal(t, fault.Policy, fault.OriginOf(r.stopped))
	assert.Empty(t, r.server.Requests())

	full := errors.New("disk full")
	r = start(t, tier.OpenAI, modeltest.Sequence(modeltest.Say("Hi.")), func(r *rig, _ *gateway.Config) { r.settling = full })
	r.post(plain)
	r.gate.Close()
	require.ErrorIs(t, r.stopped, full)
}

func TestUpstreamErrorsAreFreeAndHideTheKey(t *testing.T) {
	for status, stops := range map[int]bool{400: false, 401: true, 403: true, 404: true} {
		r := start(t, tier.Anthropic, modeltest.Sequence(modeltest.Fail(status, "bad key "+realKey)))
		_, text := r.post(plain)
		r.gate.Close()
		assert.Contains(t, text, "bad key [redacted]")
		assert.Equal(t, stops, errors.Is(r.stopped, model.ErrUnavailable), status)
		assert.NotContains(t, fmt.Sprint(r.stopped), realKey)
		assert.Equal(t, []model.Charge{{Cost: tier.Dollars(0)}}, r.charges)
	}
}

func TestRateLimitsAreRetriedHere(t *testing.T) {
	r := start(t, tier.OpenAI, modeltest.Sequence(modeltest.Reply{Status: 429, RetryAfter: time.Millisecond}, modeltest.Reply{Status: 503, RetryAfter: time.Millisecond}, modeltest.Say("Hi.")))
	status, _ := r.post(plain)
	r.gate.Close()
	assert.Equal(t, http.StatusOK, status)
	assert.Len(t, r.charges, 3)
	require.NoError(t, r.stopped)
}

func TestAReplyWithoutUsageCostsItsWorstCase(t *testing.T) {
	for provider := range paths {
		r := start(t, provider, modeltest.Sequence(
			modeltest.Reply{Text: "a", Break: modeltest.Cut},
			modeltest.Reply{Text: "a", NoUsage: true},
			modeltest.Reply{Text: "a", Break: modeltest.StreamError, Error: realKey},
		))
		for range 5 {
			_, text := r.post(plain)
			assert.NotContains(t, text, realKey)
		}
		r.gate.Close()
		require.Len(t, r.charges, 5)
		for i, c := range r.charges {
			assert.Equal(t, r.reserved[i], c.Cost)
		}
		require.ErrorContains(t, r.stopped, "3 replies in a row broke off")
	}
}

func TestCloseSettlesAStalledStream(t *testing.T) {
	r := start(t, tier.Anthropic, modeltest.Sequence(modeltest.Reply{Text: "a", Break: modeltest.Stall}))
	resp := r.open(http.MethodPost, "/v1/messages", r.gate.Key, plain)
	defer resp.Body.Close()
	_, err := resp.Body.Read(make([]byte, 1))
	require.NoError(t, err, "events pass through before the stream ends")
	r.gate.Close()
	assert.Equal(t, []model.Charge{{Cost: r.reserved[0]}}, r.charges)
	require.NoError(t, r.stopped)
}

func TestASilentUpstreamIsGivenUpOn(t *testing.T) {
	silent := func(r modeltest.Request) modeltest.Reply {
		<-r.Context().Done()
		return modeltest.Reply{}
	}
	r := start(t, tier.OpenAI, silent, func(_ *rig, cfg *gateway.Config) { cfg.Stall = 20 * time.Millisecond })
	r.post(plain)
	r.gate.Close()
	require.ErrorIs(t, r.stopped, model.ErrUnavailable)
	assert.ErrorContains(t, r.stopped, "nothing came for 20ms")
}

func TestTheKeyDoesNotFollowARedirect(t *testing.T) {
	r := start(t, tier.Anthropic, modeltest.Sequence(modeltest.Say("Hi.")), func(r *rig, cfg *gateway.Config) {
		front := httptest.NewServer(http.RedirectHandler(r.server.URL+"/v1/messages", http.StatusTemporaryRedirect))
		t.Cleanup(front.Close)
		cfg.BaseURL = front.URL
	})
	r.post(plain)
	r.gate.Close()
	assert.Empty(t, r.server.Requests())
	require.ErrorIs(t, r.stopped, model.ErrUnavailable)
}
