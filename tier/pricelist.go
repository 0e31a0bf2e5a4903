package tier

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// PriceList is a price list in the format of genai-prices' data.json.
type PriceList struct{ providers []listedProvider }

type listedProvider struct {
	ID         string
	APIPattern string `json:"api_pattern"`
	Models     []listedModel
	// Fallbacks are the makers whose own prices hold for models that it does not list.
	Fallbacks []string `json:"fallback_model_providers"`
}

type listedModel struct {
	Match         clause
	ContextWindow int `json:"context_window"`
	Prices        schedule
}

// ParsePriceList reads the contents of a genai-prices data.json.
func ParsePriceList(data []byte) (*PriceList, error) {
	var l PriceList
	if err := json.Unmarshal(data, &l.providers); err != nil {
		return nil, fmt.Errorf("not a genai-prices list, which is a JSON array of providers: %w", err)
	}
	if !slices.ContainsFunc(l.providers, func(p listedProvider) bool { return len(p.Models) > 0 }) {
		return nil, errors.New("not a genai-prices list: no provider in it has models")
	}
	return &l, nil
}

// Apply returns a copy of models with the prices that held at the given time.
// unlisted has the ids that the list has no token prices for; those models,
// and local ones, are left as they were.
//
// A model is looked up under its Cloud, or else the provider that its BaseURL
// belongs to, or else its Provider. A price that varies by hour counts at its highest.
func (l *PriceList) Apply(models Registry, at time.Time) (priced Registry, unlisted []string) {
	priced = slices.Clone(models)
	for i, m := range models {
		if !m.Local && !l.price(&priced[i], at) && !slices.Contains(unlisted, m.ID) {
			unlisted = append(unlisted, m.ID)
		}
	}
	return priced, unlisted
}

// listedAs has the list's names for what Muster calls otherwise.
var listedAs = map[string]string{Gemini: "google", Vertex: "google", Bedrock: "aws"}

func (l *PriceList) provider(name string) listedProvider {
	id := cmp.Or(listedAs[name], name)
	if i := slices.IndexFunc(l.providers, func(p listedProvider) bool { return p.ID == id }); i >= 0 {
		return l.providers[i]
	}
	return listedProvider{}
}

// modelsFor returns the listings in which to look for m, in order.
func (l *PriceList) modelsFor(m Model) []listedModel {
	if m.Cloud != "" {
		cloud := l.provider(m.Cloud)
		models := cloud.Models
		for _, maker := range cloud.Fallbacks {
			models = slices.Concat(models, l.provider(maker).Models)
		}
		return models
	}
	for _, p := range l.providers {
		if m.BaseURL != "" && p.APIPattern != "" && matches("^(?:"+p.APIPattern+")", m.BaseURL) {
			return p.Models
		}
	}
	return l.provider(m.Provider).Models
}

func (l *PriceList) price(m *Model, at time.Time) bool {
	for _, listed := range l.modelsFor(*m) {
		if !listed.Match.holds(strings.ToLower(m.ID)) {
			continue
		}
		p := listed.Prices.at(at)
		// A Model cannot hold a fee per request, and must not look cheaper than it is.
		if !p.Input.base.IsSet() || !p.Output.base.IsSet() || p.Requests > 0 {
			return false
		}
		m.InputPer1k = p.Input.base
		m.OutputPer1k = p.Output.base
		m.CacheReadPer1k = p.CacheRead.base
		m.CacheWritePer1k = p.CacheWrite.base
		m.CacheWrite1hPer1k = p.CacheWrite1h.base
		m.Long = LongContext{}
		if above := cmp.Or(p.Input.above, p.Output.above); above > 0 {
			m.Long = LongContext{above, p.Input.long, p.Output.long, p.CacheRead.long, p.CacheWrite.long, p.CacheWrite1h.long}
		}
		m.ContextTokens = cmp.Or(m.ContextTokens, max(listed.ContextWindow, 0))
		return true
	}
	return false
}

// clause is a test of a model's id.
type clause struct {
	Equals, Contains, Regex string
	StartsWith              string `json:"starts_with"`
	EndsWith                string `json:"ends_with"`
	Or, And                 []clause
}

func (c clause) holds(id string) bool {
	switch {
	case c.Contains != "":
		return strings.Contains(id, strings.ToLower(c.Contains))
	case c.StartsWith != "":
		return strings.HasPrefix(id, strings.ToLower(c.StartsWith))
	case c.EndsWith != "":
		return strings.HasSuffix(id, strings.ToLower(c.EndsWith))
	case c.Regex != "":
		return matches(c.Regex, id)
	case len(c.Or) > 0:
		return slices.ContainsFunc(c.Or, func(c clause) bool { return c.holds(id) })
	case len(c.And) > 0:
		return !slices.ContainsFunc(c.And, func(c clause) bool { return !c.holds(id) })
	}
	return strings.EqualFold(c.Equals, id)
}

// matches is false for a pattern that Go cannot compile, so that one such
// entry leaves a model unlisted instead of spoiling the list.
func matches(pattern, s string) bool {
	ok, _ := regexp.MatchString(pattern, s)
	return ok
}

// schedule is a model's prices over time. A later entry overrides an earlier.
type schedule []period

type period struct {
	Constraint struct {
		StartDate string `json:"start_date"`
		StartTime string `json:"start_time"`
	}
	Prices listedPrices
}

type listedPrices struct {
	Input        rate    `json:"input_mtok"`
	Output       rate    `json:"output_mtok"`
	CacheRead    rate    `json:"cache_read_mtok"`
	CacheWrite   rate    `json:"cache_write_mtok"`
	CacheWrite1h rate    `json:"cache_write_1h_mtok"`
	Requests     float64 `json:"requests_kcount"`
}

func (s *schedule) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]period)(s))
	}
	*s = schedule{{}}
	return json.Unmarshal(data, &(*s)[0].Prices)
}

func (s schedule) at(t time.Time) (p listedPrices) {
	for _, period := range s {
		offPeak := period.Constraint.StartTime != "" && period.Prices.Output.base.Cmp(p.Output.base) < 0
		if !offPeak && period.Constraint.StartDate <= t.UTC().Format(time.DateOnly) {
			p = period.Prices
		}
	}
	return p
}

// rate is one price per thousand tokens. Of several long-context steps it
// keeps the earliest start and the highest price.
type rate struct {
	base, long USD
	above      int64
}

func (r *rate) UnmarshalJSON(data []byte) error {
	var listed struct {
		Base  *float64
		Tiers []struct {
			Start int64
			Price float64
		}
	}
	if json.Unmarshal(data, &listed.Base) != nil {
		if err := json.Unmarshal(data, &listed); err != nil {
			return fmt.Errorf("%.40s is not a price", data)
		}
	}
	if listed.Base == nil {
		return nil
	}
	if *listed.Base < 0 {
		return fmt.Errorf("the price %v is negative", *listed.Base)
	}
	r.base = Dollars(*listed.Base / 1000)
	for _, step := range listed.Tiers {
		r.above = min(cmp.Or(r.above, step.Start), step.Start)
		if price := Dollars(step.Price / 1000); price.Cmp(r.long) > 0 {
			r.long = price
		}
	}
	return nil
}
