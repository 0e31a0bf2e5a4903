package model_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

func TestALimitThatCutsReasoningOffIsRaised(t *testing.T) {
	sonnet, _ := tier.Builtin().Find("claude-sonnet-5-5")
	small := sonnet
	small.ContextTokens = 32_000
	for name, c := range map[string]struct {
		req    model.Request
		needs  int64
		limits []int // of two requests in a row
		stop   model.Stop
	}{
		"once, and it stays":  {model.Request{Model: sonnet}, 40_000, []int{16_000, 64_000, 64_000}, model.StopEnd},
		"up to the model's":   {model.Request{Model: sonnet}, 200_000, []int{16_000, 64_000, 128_000, 128_000}, model.StopLength},
		"not the caller's":    {model.Request{Model: sonnet, MaxTokens: 100}, 40_000, []int{100, 100}, model.StopLength},
		"not into the prompt": {model.Request{Model: small}, 40_000, []int{8000, 8000}, model.StopLength},
		"not blindly":         {request, 40_000, []int{16_000, 16_000}, model.StopLength},
	} {
		var meter tab
		var limits []int
		provider := clientOf(func(_ context.Context, req model.Request) (model.Response, error) {
			limits = append(limits, req.MaxTokens)
			assert.Equal(t, req.WorstCase(), meter.reserved[len(limits)-1], name)
			if c.needs > int64(req.MaxTokens) {
				return model.Response{Stop: model.StopLength, Usage: &tier.Usage{Output: int64(req.MaxTokens)}}, nil
			}
			return model.Response{Stop: model.StopEnd, Usage: &tier.Usage{Output: c.needs}}, nil
		}).Metered(&meter)
		for range 2 {
			resp, err := provider.Generate(t.Context(), c.req)
			require.NoError(t, err)
			assert.Equal(t, c.stop, resp.Stop, name)
		}
		assert.Equal(t, c.limits, limits, name)
		assert.Len(t, meter.settled, len(limits), name)
	}
}
