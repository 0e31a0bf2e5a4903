package tier

import (
	"cmp"
	"math/big"
	"slices"
	"strings"
)

// The providers that Muster has adapters for.
const (
	Anthropic        = "anthropic"
	OpenAI           = "openai"            // the Responses API
	OpenAICompatible = "openai-compatible" // chat completions, at any BaseURL
	Gemini           = "gemini"
)

// Model is one entry of a [Registry]. Its JSON keys are those of a models file.
type Model struct {
	// ID is the name that the provider knows the model by.
	ID       string `json:"id"`
	Provider string `json:"provider,omitempty"`
	Tier     Tier   `json:"tier,omitempty"`
	// Local promises that requests stay on machines that the user controls.
	Local bool `json:"local,omitempty"`

	// Prices are per thousand tokens. An unstated cache price is the input
	// price, with Anthropic's surcharges for writes if the model is Claude.
	InputPer1k        USD `json:"input_per_1k,omitzero"`
	OutputPer1k       USD `json:"output_per_1k,omitzero"`
	CacheReadPer1k    USD `json:"cache_read_per_1k,omitzero"`
	CacheWritePer1k   USD `json:"cache_write_per_1k,omitzero"`
	CacheWrite1hPer1k USD `json:"cache_write_1h_per_1k,omitzero"`
	// Long holds the prices of requests with a long prompt.
	Long LongContext `json:"long_context,omitzero"`

	// Cloud, if set, serves the provider's API in its place. Region is for
	// [Bedrock] and [Vertex], and Project for Vertex.
	Cloud   string `json:"cloud,omitempty"`
	Region  string `json:"region,omitempty"`
	Project string `json:"project,omitempty"`
	// BaseURL replaces the provider's own endpoint.
	BaseURL string `json:"base_url,omitempty"`
	// KeyEnv names the environment variable that holds the key.
	KeyEnv string `json:"key_env,omitempty"`
	// ContextTokens and MaxOutputTokens are the model's limits; 0 is unknown.
	ContextTokens   int `json:"context_tokens,omitempty"`
	MaxOutputTokens int `json:"max_output_tokens,omitempty"`
	// Effort is how hard the model reasons: none, minimal, low, medium, high, xhigh
	// or max, of which each model takes some. Empty leaves it to the provider.
	Effort string `json:"effort,omitempty"`
}

// IsClaude reports whether m is one of Anthropic's models, over whichever API.
// They cache a prompt only when asked to, and charge more for writing it.
func (m Model) IsClaude() bool {
	return m.Provider == Anthropic || !m.Local && strings.Contains(strings.ToLower(m.ID), "claude")
}

// LongContext prices every token of a request whose prompt, cached or not, has
// more than Above tokens. A price left unstated does not change, except that
// one which is derived from the input price follows it.
type LongContext struct {
	Above             int64 `json:"above"`
	InputPer1k        USD   `json:"input_per_1k,omitzero"`
	OutputPer1k       USD   `json:"output_per_1k,omitzero"`
	CacheReadPer1k    USD   `json:"cache_read_per_1k,omitzero"`
	CacheWritePer1k   USD   `json:"cache_write_per_1k,omitzero"`
	CacheWrite1hPer1k USD   `json:"cache_write_1h_per_1k,omitzero"`
}

// Usage counts tokens in buckets that do not overlap.
type Usage struct {
	// Input is the part of the prompt that no cache was involved in.
	Input int64 `json:"input,omitempty"`
	// Output includes reasoning.
	Output     int64 `json:"output,omitempty"`
	CacheRead  int64 `json:"cache_read,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
	// CacheWrite1h is written to Anthropic's dearer one-hour cache.
	CacheWrite1h int64 `json:"cache_write_1h,omitempty"`
}

// Prompt returns the size of the whole prompt.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite + u.CacheWrite1h }

// Add returns the sum of u and v, bucket by bucket.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead,
		u.CacheWrite + v.CacheWrite, u.CacheWrite1h + v.CacheWrite1h}
}

// Priced reports whether [Model.Cost] can be believed: the input and output
// prices are both stated, or the model is local.
func (m Model) Priced() bool {
	return m.Local || m.InputPer1k.IsSet() && m.OutputPer1k.IsSet()
}

// Cost prices one request, rounded up to a billionth of a dollar. It is
// unstated for a model that is not [Model.Priced]. A negative count is 0.
func (m Model) Cost(u Usage) USD {
	if !m.Priced() {
		return USD{}
	}
	r := m.rates(u.Prompt())
	total := big.NewInt(999)
	for _, bucket := range []struct {
		price  USD
		tokens int64
	}{
		{r.InputPer1k, u.Input}, {r.OutputPer1k, u.Output}, {r.CacheReadPer1k, u.CacheRead},
		{r.CacheWritePer1k, u.CacheWrite}, {r.CacheWrite1hPer1k, u.CacheWrite1h},
	} {
		total.Add(total, bucket.price.product(max(bucket.tokens, 0)))
	}
	return saturate(total.Quo(total, big.NewInt(1000)))
}

// rates returns every price, with the defaults filled in, for a prompt of
// the given size.
func (m Model) rates(prompt int64) LongContext {
	var r LongContext
	if m.Long.Above > 0 && prompt > m.Long.Above {
		r = m.Long
	}
	r.InputPer1k = cmp.Or(r.InputPer1k, m.InputPer1k)
	r.OutputPer1k = cmp.Or(r.OutputPer1k, m.OutputPer1k)
	r.CacheReadPer1k = cmp.Or(r.CacheReadPer1k, m.CacheReadPer1k, r.InputPer1k)
	var write, write1h USD
	if m.IsClaude() {
		write = r.InputPer1k.Add(USD{r.InputPer1k.nano / 4, true})
		write1h = r.InputPer1k.Times(2)
	}
	r.CacheWritePer1k = cmp.Or(r.CacheWritePer1k, m.CacheWritePer1k, write, r.InputPer1k)
	r.CacheWrite1hPer1k = cmp.Or(r.CacheWrite1hPer1k, m.CacheWrite1hPer1k, write1h, r.CacheWritePer1k)
	return r
}

// MaxCost returns the most that a request can cost whose prompt and output
// have at most these many tokens, however the prompt falls into buckets. The
// one-hour cache counts only if hourCache says that the request may use it.
func (m Model) MaxCost(prompt, output int64, hourCache bool) USD {
	var costs []USD
	// Nothing says that the long prices are the higher ones.
	for _, n := range []int64{prompt, min(prompt, m.Long.Above)} {
		costs = append(costs,
			m.Cost(Usage{Input: n, Output: output}),
			m.Cost(Usage{CacheRead: n, Output: output}),
			m.Cost(Usage{CacheWrite: n, Output: output}))
		if hourCache {
			costs = append(costs, m.Cost(Usage{CacheWrite1h: n, Output: output}))
		}
	}
	return slices.MaxFunc(costs, USD.Cmp)
}
