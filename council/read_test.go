package council_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/council"
	"github.com/muster/muster/tier"
)

func TestAModelMayReadTheCheckoutBeforeItVotesOnADiff(t *testing.T) {
	const wantsToRead = `{"verdict":"READ","reason":"the callers of Sub"}`
	for name, c := range map[string]struct {
		diff, first, second string
		context, reads      int
		want                council.Verdict
	}{
		"it need not":             {"+x", aye, nay, 0, 0, council.Go},
		"and approves":            {"+x", wantsToRead, aye, 0, 1, council.Go},
		"and objects":             {"+x", wantsToRead, nay, 0, 1, council.NoGo},
		"but only once":           {"+x", wantsToRead, wantsToRead, 0, 1, ""},
		"not for a plan":          {"", wantsToRead, aye, 0, 0, ""},
		"nor with little context": {"+x", wantsToRead, aye, 8000, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := scripted()
			cfg.Members = []council.Member{council.Model(tier.Model{ID: c.first, ContextTokens: c.context})}
			reads := 0
			cfg.Tools.Ask = func(_ context.Context, a agent.Agent, m tier.Model, prompt string, _ json.RawMessage) (string, error) {
				reads++
				assert.Equal(t, "builtin", a.Profile().Name)
				assert.Equal(t, c.first, m.ID)
				assert.Contains(t, prompt, "the callers of Sub")
				assert.Contains(t, prompt, c.diff)
				return c.second, nil
			}
			pack := plan
			pack.Diff = c.diff
			d, err := council.Convene(t.Context(), cfg, pack)
			require.NoError(t, err)
			assert.Equal(t, c.want, d.Votes[1].Verdict)
			assert.Equal(t, c.want == council.Go, d.Verdict == council.Go)
			assert.Equal(t, c.reads, reads)
		})
	}
}
