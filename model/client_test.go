package model_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

var request = model.Request{Model: tier.Model{ID: "m", Provider: tier.OpenAI, InputPer1k: tier.Dollars(1), OutputPer1k: tier.Dollars(2)}}

// tab is a meter that records what it is asked.
type tab struct {
	reserved, settled     []tier.USD
	reserveErr, settleErr error
}

func (m *tab) Reserve(_ context.Context, _ tier.Model, worst tier.USD) (func(model.Charge) error, error) {
	m.reserved = append(m.reserved, worst)
	return func(c model.Charge) error {
		m.settled = append(m.settled, c.Cost)
		return m.settleErr
	}, m.reserveErr
}

func clientOf(p model.ProviderFunc) *model.Client {
	return model.NewClient(model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) { return p, nil }), "")
}

func always(resp model.Response, err error) *model.Client {
	return clientOf(func(context.Context, model.Request) (model.Response, error) { return resp, err })
}

func TestRetryPolicy(t *testing.T) {
	refused := func(status int, message string) model.Error {
		return model.Error{Status: status, Message: message, Unbilled: true}
	}
	for name, c := range map[string]struct {
		failure model.Error
		tries   int
		within  time.Duration // of the test's own clock
		origin  fault.Origin
		is      error
		says    string
	}{
		"bad request": {refused(400, "no"), 1, 0, fault.Infra, model.ErrUnavailable, "400 Bad Request: no"},
		"bad key":     {refused(401, "no"), 1, 0, fault.Infra, model.ErrUnavailable, "OPENAI_API_KEY"},
		"forbidden":   {refused(403, "no"), 1, 0, fault.Infra, model.ErrUnavailable, "may use this model"},
		"not found":   {refused(404, "no"), 1, 0, fault.Infra, model.ErrUnavailable, "id and base_url"},
		"no credit":   {refused(429, "(insufficient_quota)"), 1, 0, fault.Infra, model.ErrUnavailable, "add credit"},
		"rate limit":  {refused(429, "slow down"), 8, 3 * time.Minute, fault.Infra, model.ErrUnavailable, "tried 8 times"},
		"down":        {refused(503, "down"), 5, 8 * time.Second, fault.Infra, model.ErrUnavailable, "tried 5 times"},
		"unreachable": {refused(0, "refused"), 3, 2 * time.Second, fault.Infra, model.ErrUnavailable, "server is running"},
		"too long":    {refused(400, "prompt is too long"), 1, 0, fault.Model, model.ErrContext, "too long"},
		"in a stream": {model.Error{Status: 500}, 3, 2 * time.Second, fault.Infra, model.ErrUnavailable, "tried 3 times"},
		"malformed":   {model.Error{Malformed: true}, 3, 2 * time.Second, fault.Model, nil, "tried 3 times"},
		"long wait":   {model.Error{Status: 503, Unbilled: true, RetryAfter: 5 * time.Minute}, 5, 4 * time.Minute, fault.Infra, model.ErrUnavailable, "5m0s"},
		"next day":    {model.Error{Status: 429, Unbilled: true, RetryAfter: 24 * time.Hour}, 1, 0, fault.Infra, model.ErrUnavailable, "24h"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var meter tab
				start := time.Now()
				_, err := always(model.Response{}, &c.failure).Metered(&meter).Generate(t.Context(), request)
				require.ErrorContains(t, err, c.says)
				assert.Equal(t, c.origin, fault.OriginOf(err))
				for _, sentinel := range []error{model.ErrUnavailable, model.ErrContext} {
					assert.Equal(t, errors.Is(c.is, sentinel), errors.Is(err, sentinel), sentinel)
				}
				assert.LessOrEqual(t, time.Since(start), c.within)
				each := request.WorstCase()
				if c.failure.Unbilled {
					each = tier.Dollars(0)
				}
				assert.Equal(t, slices.Repeat([]tier.USD{each}, c.tries), meter.settled)
			})
		})
	}
}

func TestARateLimitHoldsBackOnlyItsEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		start, sent := time.Now(), map[string][]time.Duration{}
		provider := clientOf(func(_ context.Context, req model.Request) (model.Response, error) {
			mu.Lock()
			defer mu.Unlock()
			sent[req.Model.Provider] = append(sent[req.Model.Provider], time.Since(start))
			if req.Model.Provider == tier.OpenAI && time.Since(start) < 30*time.Second {
				return model.Response{}, &model.Error{Status: 429, Unbilled: true, RetryAfter: 30 * time.Second}
			}
			return model.Response{}, nil
		}).Metered(nil)
		var wg sync.WaitGroup
		for _, name := range append(slices.Repeat([]string{tier.OpenAI}, 32), tier.Gemini) {
			wg.Go(func() {
				_, err := provider.Generate(t.Context(), model.Request{Model: tier.Model{Provider: name}})
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		wg.Wait()
		assert.Equal(t, []time.Duration{0}, sent[tier.Gemini])
		require.Len(t, sent[tier.OpenAI], 33, "only the first request met the limit")
		assert.Equal(t, 30*time.Second, sent[tier.OpenAI][1])
		assert.Len(t, slices.Compact(sent[tier.OpenAI]), 33, "no two resume at the same moment")
	})
}

func TestCancellingEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := always(model.Response{}, &model.Error{Status: 429, RetryAfter: time.Minute}).Metered(nil).Generate(ctx, request)
		assert.Equal(t, context.DeadlineExceeded, err)
	})
}

func TestMetering(t *testing.T) {
	worst := []tier.USD{request.WorstCase()}
	t.Run("usage is settled", func(t *testing.T) {
		var meter tab
		_, err := clientOf(func(_ context.Context, req model.Request) (model.Response, error) {
			assert.Equal(t, worst, meter.reserved, "reserved before it is sent")
			assert.Equal(t, model.DefaultMaxTokens, req.MaxTokens)
			return model.Response{Usage: &tier.Usage{Input: 1000, Output: 1000}}, nil
		}).Metered(&meter).Generate(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, []tier.USD{tier.Dollars(3)}, meter.settled)
	})
	t.Run("missing usage costs the worst case", func(t *testing.T) {
		var meter tab
		_, err := always(model.Response{}, nil).Metered(&meter).Generate(t.Context(), request)
		require.NoError(t, err)
		assert.Equal(t, worst, meter.settled)
	})
	t.Run("a panic is settled", func(t *testing.T) {
		var meter tab
		_, err := clientOf(func(context.Context, model.Request) (model.Response, error) { panic("oops") }).Metered(&meter).Generate(t.Context(), request)
		require.ErrorIs(t, err, fault.ErrPanic)
		assert.Equal(t, worst, meter.settled)
	})
	t.Run("a failed settlement is reported", func(t *testing.T) {
		meter := tab{settleErr: errors.New("disk full")}
		_, err := always(model.Response{}, nil).Metered(&meter).Generate(t.Context(), request)
		assert.ErrorIs(t, err, meter.settleErr)
	})
	unsent := clientOf(func(context.Context, model.Request) (model.Response, error) {
		t.Error("the request was sent")
		return model.Response{}, nil
	})
	t.Run("a spent budget sends nothing", func(t *testing.T) {
		meter := tab{reserveErr: fault.Wrap(fault.Policy, model.ErrBudget)}
		_, err := unsent.Metered(&meter).Generate(t.Context(), request)
		assert.Equal(t, meter.reserveErr, err)
	})
	t.Run("no price sends nothing", func(t *testing.T) {
		_, err := unsent.Metered(&tab{}).Generate(t.Context(), model.Request{Model: tier.Model{ID: "m"}})
		assert.ErrorContains(t, err, "no price")
	})
}

func TestWorstCaseCoversATokenPerByte(t *testing.T) {
	text := strings.Repeat("é", 5000)
	req := request
	req.System, req.Schema, req.MaxTokens = text, []byte(text), 100
	req.Tools = []model.Tool{{Description: text, Schema: []byte(text)}}
	req.Messages = []model.Message{{Text: text}, {Raw: []byte(text)}, {Calls: []model.ToolCall{{Args: []byte(text)}}}, {Results: []model.ToolResult{{Text: text}}}}
	dearest := req.Model.Cost(tier.Usage{Input: int64(8 * len(text)), Output: 100}).Float()
	for _, worst := range []tier.USD{req.WorstCase(), model.WorstCase(req.Model, 8*len(text), 100)} {
		assert.Greater(t, worst.Float(), dearest)
		assert.Less(t, worst.Float(), dearest*1.05)
	}
}

func TestOutputLimitFitsTheModel(t *testing.T) {
	assert.Equal(t, 2048, model.Request{Model: tier.Model{ContextTokens: 8192}}.OutputLimit())
	assert.Equal(t, 4096, model.Request{Model: tier.Model{MaxOutputTokens: 4096}, MaxTokens: 50_000}.OutputLimit())
}

func TestAVendorsKeyGoesOnlyToTheVendor(t *testing.T) {
	keys := model.EnvKeys([]string{"OPENAI_API_KEY=old", "OPENAI_API_KEY=openai\n", "GEMINI_API_KEY=", "GOOGLE_API_KEY=google", "MINE=mine"})
	for want, m := range map[string]tier.Model{
		"openai": {Provider: tier.OpenAI},
		"google": {Provider: tier.Gemini},
		"mine":   {Provider: tier.OpenAI, KeyEnv: "MINE"},
		"":       {Provider: tier.OpenAI, BaseURL: "http://127.0.0.1/v1"},
	} {
		key, err := keys.Key(t.Context(), "", m)
		require.NoError(t, err)
		assert.Equal(t, want, key)
	}
	_, err := keys.Key(t.Context(), "", tier.Model{Provider: tier.Anthropic})
	require.ErrorIs(t, err, model.ErrNoKey)
	assert.ErrorContains(t, err, "set ANTHROPIC_API_KEY")
}
