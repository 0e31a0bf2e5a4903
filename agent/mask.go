package agent

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

const (
	// Results stay whole in the latest keptTurns, and in as many more as fit keptBytes with them.
	keptTurns = 5
	keptBytes = 48 << 10
	// leastMasked is the size of a result that is not worth a note in its place.
	leastMasked = 512
)

// mask puts a note in place of each old, large result, if that makes the very
// next request cheaper. It does not bet on later ones, since any turn may be the
// last. So where a cache makes old text nearly free, the history is left alone.
func (c *conversation) mask() {
	old := c.req.Messages
	end := firstKept(old)
	masked := slices.Clone(old)
	first := len(old)
	for i := c.masked; i < end; i++ {
		masked[i].Results = slices.Clone(old[i].Results)
		for j, r := range old[i].Results {
			if len(r.Text) > leastMasked+len(c.guidance[position{i, j}]) {
				masked[i].Results[j].Text = fmt.Sprintf("[%d lines of old output were removed to save room]", strings.Count(r.Text, "\n")+1) + c.guidance[position{i, j}]
				first = min(first, i)
			}
		}
	}
	before := estimate(old)
	after := estimate(masked)
	// Masking in batches keeps most requests a continuation of the one before.
	if first == len(old) || after > before*3/4 || !c.cheaper(after, before) {
		return
	}
	// Claude refuses reasoning of its own that follows an edit of the history. Other
	// models take it, and some refuse a call without it.
	if c.req.Model.IsClaude() {
		for i := first; i < len(masked); i++ {
			masked[i].Raw = nil
		}
	}
	c.rec.Say("[old tool output was masked]")
	c.req.Messages = masked
	c.masked = end
	c.tokens = 0
	c.counted = 0
}

// firstKept returns the index of the oldest message whose results stay whole.
func firstKept(messages []model.Message) int {
	turns := 0
	size := 0
	for i, m := range slices.Backward(messages) {
		if len(m.Results) == 0 {
			continue
		}
		turns++
		for _, r := range m.Results {
			size += len(r.Text)
		}
		if turns > keptTurns && size > keptBytes {
			return i + 1
		}
	}
	return 0
}

// cheaper reports whether the next request costs less with its history cut from
// before to after, and all of that missing the cache.
func (c *conversation) cheaper(after, before int) bool {
	m := c.req.Model
	size := int64(c.size())
	// The smaller of two estimates of what is saved: by share, and at four bytes a token.
	removed := int64(before - after)
	shorter := size - min(size*removed/int64(before), removed*bytesPerToken/4)
	if !c.cached {
		return m.Cost(tier.Usage{Input: shorter}).Cmp(m.Cost(tier.Usage{Input: size})) < 0
	}
	if !m.CacheReadPer1k.IsSet() {
		// The real bill has a discount that the models file does not state.
		return false
	}
	whole := tier.Usage{CacheRead: int64(c.tokens), CacheWrite: size - int64(c.tokens)}
	return m.Cost(tier.Usage{CacheWrite: shorter}).Cmp(m.Cost(whole)) < 0
}
