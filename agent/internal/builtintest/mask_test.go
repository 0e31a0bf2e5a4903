package builtintest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// readAll has a model read 24 large files in turn, for some rounds, and returns its requests.
func readAll(t *testing.T, m tier.Model, cache bool, rounds int) ([]model.Request, error) {
	const count = 24
	files := args{"sub/AGENTS.md": "Use tabs." + strings.Repeat(" Really.", 100)}
	for i := range count {
		files[fmt.Sprint("sub/", i)] = strings.Repeat(fmt.Sprintf("%-99d\n", i), 200)
	}
	task := agenttest.NewShell(t, files).Task("Do the work.")
	task.Model = m
	var requests []model.Request
	task.Provider = model.ProviderFunc(func(_ context.Context, r model.Request) (model.Response, error) {
		turn := len(requests)
		requests = append(requests, r)
		usage := tier.Usage{Input: int64(len(fmt.Sprint(r.Messages)) / 4)}
		if cache {
			usage = tier.Usage{CacheRead: usage.Input}
		}
		reply := model.Message{Text: "Done.", Raw: json.RawMessage(`"signed"`)}
		if turn < count*rounds {
			reply.Calls = modeltest.Call("read", args{"path": fmt.Sprint("sub/", turn%count)}).Calls
		}
		return model.Response{Message: reply, Usage: &usage}, nil
	})
	_, err := agent.Builtin().Run(t.Context(), task)
	return requests, err
}

func priced(id string, cacheRead tier.USD) tier.Model {
	return tier.Model{ID: id, ContextTokens: 1_000_000, InputPer1k: tier.Dollars(1), OutputPer1k: tier.Dollars(1), CacheReadPer1k: cacheRead}
}

func TestOldOutputIsMaskedOnlyWhereThatIsCheaper(t *testing.T) {
	long := priced("m", tier.Dollars(0.1))
	long.Long = tier.LongContext{Above: 100_000, InputPer1k: tier.Dollars(5), CacheReadPer1k: tier.Dollars(0.5)}
	for name, c := range map[string]struct {
		model        tier.Model
		cache, masks bool
	}{
		"no cache":                    {priced("m", tier.Dollars(0.1)), false, true},
		"a cheap cache":               {priced("m", tier.Dollars(0.1)), true, false},
		"a cache at half price":       {priced("m", tier.Dollars(0.5)), true, true},
		"a cache of unknown price":    {priced("m", tier.USD{}), true, false},
		"a higher price for a length": {long, true, true},
		"a free model":                {tier.Model{Local: true, ContextTokens: 1_000_000}, false, false},
		"Claude":                      {priced("anthropic/claude-x", tier.USD{}), false, true},
	} {
		t.Run(name, func(t *testing.T) {
			requests, err := readAll(t, c.model, c.cache, 1)
			require.NoError(t, err)
			last := requests[len(requests)-1].Messages
			assert.Equal(t, c.masks, strings.Contains(last[2].Results[0].Text, "old output"))
			assert.Equal(t, 1, strings.Count(fmt.Sprint(last), "Use tabs."), "instructions come once, and stay")
			assert.NotContains(t, fmt.Sprint(last[len(last)-10:]), "old output")
			assert.NotContains(t, fmt.Sprint(requests[1].Messages), "old output", "a request that was sent is not changed")
			assert.NotEmpty(t, last[1].Raw, "it is before the first edit")
			assert.Equal(t, name == "Claude", last[3].Raw == nil)
		})
	}
}

func TestReadingMaskedOutputAgainIsNoLoopTheFirstTime(t *testing.T) {
	_, err := readAll(t, priced("m", tier.USD{}), false, 2)
	require.NoError(t, err)
	_, err = readAll(t, priced("m", tier.USD{}), false, 3)
	require.ErrorContains(t, err, "in a loop")
}

func TestInstructionsOutlastCompaction(t *testing.T) {
	requests, err := readAll(t, tier.Model{Local: true, ContextTokens: 64_000}, false, 1)
	require.NoError(t, err)
	last := requests[len(requests)-1].Messages
	assert.Contains(t, last[0].Text, "was dropped")
	assert.Equal(t, 1, strings.Count(fmt.Sprint(last), "Use tabs."))
}
