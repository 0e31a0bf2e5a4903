package providers_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// The test's own clock starts at 2000-01-01 00:00 UTC.
func TestAFinalFailureSaysWhetherAndHowLongToWait(t *testing.T) {
	const daily = `{"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}`
	failed := func(code, message string) string {
		return `data: {"type":"response.failed","response":{"error":{"code":"` + code + `","message":"` + message + `"}}}`
	}
	for name, c := range map[string]struct {
		provider string
		status   int
		header   http.Header
		body     string
		tries    int
		cause    fault.Cause
		ends     time.Duration
		origin   fault.Origin
	}{
		"down":        {provider: tier.OpenAI, status: 503, tries: 5, cause: fault.Outage},
		"busy":        {provider: tier.OpenAI, status: 429, header: http.Header{"Retry-After": {"2"}}, tries: 8, cause: fault.Outage},
		"bad key":     {provider: tier.OpenAI, status: 401, tries: 1},
		"Retry-After": {provider: tier.OpenAI, status: 429, header: http.Header{"Retry-After": {"7200"}}, tries: 1, cause: fault.UsageLimit, ends: 2 * time.Hour},
		"OpenAI's headers": {provider: tier.OpenAI, status: 429, tries: 1, cause: fault.UsageLimit, ends: 90 * time.Minute, header: http.Header{
			"X-Ratelimit-Remaining-Requests": {"0"}, "X-Ratelimit-Reset-Requests": {"1h30m0s"}, "X-Ratelimit-Remaining-Tokens": {"9"}, "X-Ratelimit-Reset-Tokens": {"9h"}}},
		"OpenAI's stream": {provider: tier.OpenAI, status: 200, body: failed("rate_limit_exceeded", "Please try again in 1h2m3s."),
			tries: 1, cause: fault.UsageLimit, ends: time.Hour + 2*time.Minute + 3*time.Second},
		"OpenAI's empty account": {provider: tier.OpenAI, status: 429, tries: 1, cause: fault.UsageLimit,
			body: `{"error":{"type":"insufficient_quota","code":"a_new_code","message":"No credits."}}`},
		"OpenAI's empty account, in a stream": {provider: tier.OpenAI, status: 200, body: failed("credit_balance_exhausted", "No credits."), tries: 1, cause: fault.UsageLimit},
		"OpenAI's policy":                     {provider: tier.OpenAI, status: 200, body: failed("cyber_policy", "Flagged."), tries: 1, origin: fault.Model},
		"Anthropic's headers": {provider: tier.Anthropic, status: 429, tries: 1, cause: fault.UsageLimit, ends: 3 * time.Hour, header: http.Header{
			"Anthropic-Ratelimit-Requests-Remaining": {"0"}, "Anthropic-Ratelimit-Requests-Reset": {"2000-01-01T03:00:00Z"}}},
		"Anthropic's spending limit": {provider: tier.Anthropic, status: 400, tries: 1, cause: fault.UsageLimit, ends: 31 * 24 * time.Hour,
			body: `{"error":{"message":"You have reached your specified API usage limits. You will regain access on 2000-02-01 at 00:00 UTC.","details":{"error_code":"x"}}}`},
		"Google's delay": {provider: tier.Gemini, status: 429, tries: 1, cause: fault.UsageLimit, ends: 5 * time.Hour,
			body: `{"error":{"message":"Quota","details":[` + daily + `,{"retryDelay":"18000s"}]}}`},
		"Google's day": {provider: tier.Gemini, status: 429, tries: 1, cause: fault.UsageLimit, ends: 8 * time.Hour,
			body: `{"error":{"message":"Quota","details":[` + daily + `,{"retryDelay":"3s"}]}}`},
		"Google's quota of 0": {provider: tier.Gemini, status: 429, tries: 1,
			body: `{"error":{"message":"Quota exceeded for metric: requests, limit: 0, model: m","details":[` + daily + `,{"retryDelay":"25s"}]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var tries int
				adapter := adapters[c.provider](model.Connection{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
					tries++
					resp := canned(c.status, c.body)
					if c.header != nil {
						resp.Header = c.header
					}
					return resp, nil
				})})
				source := model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) { return adapter, nil })
				var ends time.Time
				if c.ends > 0 {
					ends = time.Now().Add(c.ends)
				}
				_, err := model.NewClient(source, "").Metered(nil).Generate(t.Context(), hello)
				if c.origin == "" {
					require.ErrorIs(t, err, model.ErrUnavailable)
				} else {
					require.Equal(t, c.origin, fault.OriginOf(err))
				}
				assert.Equal(t, c.tries, tries)
				assert.Equal(t, c.cause, fault.CauseOf(err))
				assert.Equal(t, ends.UTC(), fault.ResumeAt(err).UTC())
			})
		})
	}
}

func TestAnAnswerThatCouldContinueIsOneRequest(t *testing.T) {
	var requests int
	provider := adapters[tier.Gemini](model.Connection{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
		requests++
		require.Equal(t, 1, requests)
		return canned(200, `{"candidates":[{"content":{"parts":[{"text":"So far"}]},"finishReason":"CONTINUATION","continuationToken":"bW9yZQ=="}],`+
			`"usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":7}}`), nil
	})})
	resp, err := provider.Generate(t.Context(), hello)
	require.NoError(t, err)
	assert.Equal(t, model.StopLength, resp.Stop)
	assert.Equal(t, &tier.Usage{Input: 5, Output: 7}, resp.Usage)
}
