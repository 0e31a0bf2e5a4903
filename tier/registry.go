package tier

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// ErrNoModel is in the chain when a registry has no model for a tier.
var ErrNoModel = errors.New("no model")

// Registry lists models. Order is behaviour: of two that cost the same, the
// one declared first is chosen.
type Registry []Model

// PickCheapest returns the model of exactly tier t with the lowest
// InputPer1k + OutputPer1k. A model with no price never beats one that has
// one. The error wraps [ErrNoModel].
func PickCheapest(models Registry, t Tier) (Model, error) {
	if !t.Valid() {
		return Model{}, fmt.Errorf("%w for %w", ErrNoModel, unknown(string(t)))
	}
	ranked := models.Ranked(t)
	if len(ranked) == 0 {
		return Model{}, fmt.Errorf("%w for tier %s: add one to the models file, or set a provider's key", ErrNoModel, t)
	}
	return ranked[0], nil
}

// Ranked returns the models of exactly tier t, cheapest first, which is the
// order of fallback.
func (r Registry) Ranked(t Tier) Registry {
	ranked := r.filter(func(m Model) bool { return m.Tier == t })
	slices.SortStableFunc(ranked, func(a, b Model) int {
		switch {
		case a.Priced() && b.Priced():
			return a.listPrice().Cmp(b.listPrice())
		case a.Priced():
			return -1
		case b.Priced():
			return 1
		}
		return 0
	})
	return ranked
}

func (m Model) listPrice() USD { return m.InputPer1k.Add(m.OutputPer1k) }

// Route returns the model for work of tier t: the cheapest of that tier, or
// else of the nearest tier above that has one. T4 routes as T3.
func (r Registry) Route(t Tier) (Model, error) {
	if !t.Valid() {
		return PickCheapest(r, t)
	}
	if m, ok := r.first(t.upward()); ok {
		return m, nil
	}
	return Model{}, fmt.Errorf("%w for tier %s or above: add one to the models file, or set a provider's key", ErrNoModel, min(t, T3))
}

// Above returns the model to escalate to from tier t: the cheapest of the
// next higher tier that has one.
func (r Registry) Above(t Tier) (Model, bool) {
	return r.first(slices.DeleteFunc(t.upward(), func(u Tier) bool { return u <= t }))
}

func (r Registry) first(tiers []Tier) (Model, bool) {
	for _, t := range tiers {
		if ranked := r.Ranked(t); len(ranked) > 0 {
			return ranked[0], true
		}
	}
	return Model{}, false
}

// Find returns the first model with the given id.
func (r Registry) Find(id string) (Model, bool) {
	if i := slices.IndexFunc(r, func(m Model) bool { return m.ID == id }); i >= 0 {
		return r[i], true
	}
	return Model{}, false
}

// LocalOnly returns the local models, in order.
func (r Registry) LocalOnly() Registry { return r.filter(func(m Model) bool { return m.Local }) }

func (r Registry) filter(keep func(Model) bool) Registry {
	var kept Registry
	for _, m := range r {
		if keep(m) {
			kept = append(kept, m)
		}
	}
	return kept
}

// Validate reports every entry that cannot be used, by position and id. One
// model may serve several tiers, in entries that differ only in their tier.
func (r Registry) Validate() error {
	var errs []error
	type modelAtTier struct {
		id   string
		tier Tier
	}
	byID := map[string]Model{}
	seen := map[modelAtTier]bool{}
	for i, m := range r {
		err := m.validate()
		other, repeated := byID[m.ID]
		other.Tier = m.Tier
		switch {
		case err != nil:
		case seen[modelAtTier{m.ID, m.Tier}]:
			err = fmt.Errorf("it is listed twice for %s: remove one", m.Tier)
		case repeated && other != m:
			err = errors.New("an earlier entry has this id with other settings: entries that share an id may differ only in their tier")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("model %d (%q): %w", i+1, m.ID, err))
			continue
		}
		byID[m.ID] = m
		seen[modelAtTier{m.ID, m.Tier}] = true
	}
	return errors.Join(errs...)
}

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (m Model) validate() error {
	prices := []USD{m.InputPer1k, m.OutputPer1k, m.CacheReadPer1k, m.CacheWritePer1k, m.CacheWrite1hPer1k,
		m.Long.InputPer1k, m.Long.OutputPer1k, m.Long.CacheReadPer1k, m.Long.CacheWritePer1k, m.Long.CacheWrite1hPer1k}
	switch {
	case strings.TrimSpace(m.ID) == "":
		return errors.New("it has no id: give the name that its provider knows it by")
	case strings.ContainsFunc(m.ID, unicode.IsControl):
		return errors.New("its id holds a control character")
	case !m.Tier.Valid():
		return unknown(string(m.Tier))
	case slices.ContainsFunc(prices, func(p USD) bool { return p.nano < 0 }):
		return errors.New("a price is negative")
	case m.ContextTokens < 0 || m.MaxOutputTokens < 0:
		return errors.New("context_tokens and max_output_tokens cannot be negative")
	case m.Effort != "" && !slices.Contains(efforts, m.Effort):
		return fmt.Errorf("effort is %q: use one of %s", m.Effort, strings.Join(efforts, ", "))
	case m.Long != LongContext{} && m.Long.Above <= 0:
		return errors.New("long_context needs above, the prompt size in tokens past which its prices apply")
	case m.KeyEnv != "" && !variableName.MatchString(m.KeyEnv):
		// The value is left out because it may well be the key.
		return errors.New("key_env must be the name of an environment variable, not the key itself")
	case m.BaseURL == "":
		return m.ValidateCloud()
	}
	u, err := url.Parse(m.BaseURL)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return errors.New("base_url must be an http or https URL, such as http://127.0.0.1:11434/v1")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("base_url is recorded with each run, so it cannot hold a password, query or fragment: name the key's variable in key_env")
	}
	return m.ValidateCloud()
}
