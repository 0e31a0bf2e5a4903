package tier

// BuiltinDate is the day on which the prices in [Builtin] held. They come from
// genai-prices 0.1.13 (MIT licence, by Pydantic and its contributors).
const BuiltinDate = "2027-01-02"

// Builtin returns a model for each of T0 to T3 from each of Anthropic, OpenAI
// and Google, so that any one key fills the ladder. A model that serves
// several tiers has an entry for each.
func Builtin() Registry {
	haiku := Model{ID: "claude-haiku-5-5", Provider: Anthropic, ContextTokens: 1_000_000}.costing(0.10, 0.50, 0.01, 0.125)
	haiku.Long = longContext(100_000, 0.50, 2.50, 0.05, 0.625)
	sonnet := Model{ID: "claude-sonnet-5-5", Provider: Anthropic, ContextTokens: 1_000_000}.costing(2, 10, 0.10, 2.50)
	opus := Model{ID: "claude-opus-5-5", Provider: Anthropic, ContextTokens: 1_000_000}.costing(4, 20, 0.20, 5)

	luna := Model{ID: "gpt-6-luna", Provider: OpenAI}.costing(0.10, 0.50, 0.01, 0.125)
	luna.Long = longContext(272_000, 0.20, 0.75, 0.02, 0.25)
	sol := Model{ID: "gpt-6.1-sol", Provider: OpenAI, ContextTokens: 400_000}.costing(2, 10, 0.10, 2.50)
	sol.Long = longContext(272_000, 4, 15, 0.20, 5)

	lite := Model{ID: "gemini-3.5-flash-lite", Provider: Gemini, ContextTokens: 1_000_000}.costing(0.30, 2.50, 0.03, 0)
	flash := Model{ID: "gemini-3.8-flash", Provider: Gemini, ContextTokens: 1_000_000}.costing(1.50, 7.50, 0.15, 0)
	argon := Model{ID: "gemini-4-argon", Provider: Gemini, ContextTokens: 1_048_576}.costing(4, 20, 0.20, 0)

	maxOutput := map[string]int{Anthropic: 128_000, OpenAI: 128_000, Gemini: 65_536}
	var r Registry
	for i, row := range [][]Model{
		{haiku, luna, lite},
		{sonnet, sol, flash},
		{sonnet, sol, flash},
		{opus, sol, argon},
	} {
		for _, m := range row {
			m.Tier = ladder()[i]
			m.MaxOutputTokens = maxOutput[m.Provider]
			r = append(r, m)
		}
	}
	return r
}

func (m Model) costing(input, output, cacheRead, cacheWrite float64) Model {
	p := longContext(0, input, output, cacheRead, cacheWrite)
	m.InputPer1k = p.InputPer1k
	m.OutputPer1k = p.OutputPer1k
	m.CacheReadPer1k = p.CacheReadPer1k
	m.CacheWritePer1k = p.CacheWritePer1k
	return m
}

// longContext takes dollars per million tokens, as price lists give them, and
// 0 for a price that the list does not have.
func longContext(above int64, input, output, cacheRead, cacheWrite float64) LongContext {
	per1k := func(perMillion float64) USD {
		if perMillion == 0 {
			return USD{}
		}
		return Dollars(perMillion / 1000)
	}
	return LongContext{Above: above, InputPer1k: per1k(input), OutputPer1k: per1k(output),
		CacheReadPer1k: per1k(cacheRead), CacheWritePer1k: per1k(cacheWrite)}
}
