package builtintest

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

// bill counts four bytes of a request as a token. With a cache, the whole
// messages that the last request began with are read from it, and the rest is written.
type bill struct {
	cache bool
	last  []string
}

func (b *bill) usage(r modeltest.Request) *tier.Usage {
	var parts []string
	for _, m := range r.Messages {
		part, _ := json.Marshal(m)
		parts = append(parts, string(part))
	}
	tokens := int64(len(r.Body) / 4)
	if !b.cache {
		return &tier.Usage{Input: tokens, Output: 200}
	}
	missed := 0
	for i, part := range parts {
		if missed > 0 || i >= len(b.last) || part != b.last[i] {
			missed += len(part)
		}
	}
	written := int64(missed / 4)
	if b.last == nil {
		written = tokens
	}
	b.last = parts
	return &tier.Usage{CacheRead: tokens - written, CacheWrite: written, Output: 200}
}

// The released costs are what this test logs at commit a037e86.
func TestCostOfFortyTurns(t *testing.T) {
	files := map[string]string{}
	for i := range 400 {
		files[fmt.Sprintf("pkg%02d/source_%03d.go", i/20, i)] = ""
	}
	for i := range 38 {
		files[fmt.Sprintf("pkg%02d/source_%03d.go", i/20, i)] = strings.Repeat(fmt.Sprintf("var x%02d = compute(first, second, third)\n", i), 280)
	}
	repo := gittest.New(t, files)
	for name, c := range map[string]struct {
		cache          bool
		released, most float64
	}{
		"no cache": {false, 5.3915, 0.5},
		"cache":    {true, 0.6483, 1},
	} {
		t.Run(name, func(t *testing.T) {
			b := bill{cache: c.cache}
			server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
				reply := modeltest.Say("Done.")
				switch turn := r.Turn(); {
				case turn < 38:
					reply = modeltest.Call("read", map[string]string{"path": fmt.Sprintf("pkg%02d/source_%03d.go", turn/20, turn)})
				case turn == 38:
					reply = modeltest.Call("write", map[string]string{"path": "pkg01/new.go", "content": "package pkg01\n"})
				}
				reply.Usage = b.usage(r)
				return reply
			})
			m := server.Model("m", tier.T1)
			m.ContextTokens = 1_000_000
			m.InputPer1k = tier.Dollars(0.002)
			m.OutputPer1k = tier.Dollars(0.01)
			m.CacheReadPer1k = tier.Dollars(0.0001)
			m.CacheWritePer1k = tier.Dollars(0.0025)
			cfg := mission.Config{
				Goal: "Add a file.", Repo: repo.Dir, StateDir: t.TempDir(), Env: os.Environ(), Budget: tier.Dollars(100),
				Models: tier.Registry{m}, Providers: providers.New(model.EnvKeys(nil)), Council: []council.Member{council.Rules{}},
			}
			unit := mission.Unit{ID: "add", Prompt: "Add pkg01/new.go.", Proofs: []string{"test -s pkg01/new.go"}}
			report, err := mission.Run(t.Context(), cfg, mission.Options{Units: []mission.Unit{unit}}.Plan())
			require.NoError(t, err)
			require.Len(t, server.Requests(), 40)
			t.Logf("$%.4f; the first request has %d bytes", report.Cost.Float(), len(server.Requests()[0].Body))
			assert.LessOrEqual(t, report.Cost.Float(), c.released*c.most)
		})
	}
}
