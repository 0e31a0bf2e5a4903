package providers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/anthropic"
	"github.com/muster/muster/model/gemini"
	"github.com/muster/muster/model/openai"
	"github.com/muster/muster/tier"
)

// New returns a source that asks keys before every request. Requests follow
// the usual proxy variables, except those to a local model.
func New(keys model.Keys) model.Source {
	return &source{keys: keys, remote: transport(http.ProxyFromEnvironment), local: transport(nil), connection: map[connectionKey]connection{}}
}

type source struct {
	keys          model.Keys
	remote, local http.RoundTripper

	mu         sync.Mutex
	connection map[connectionKey]connection // kept because adapters learn what their server accepts
}

type connectionKey struct {
	owner, provider, baseURL, keyEnv string
	local                            bool
}

type connection struct {
	key      string
	provider model.Provider
}

func (s *source) Provider(ctx context.Context, owner string, m tier.Model) (model.Provider, error) {
	adapt, err := adapter(m)
	if err != nil {
		return nil, err
	}
	key, err := s.keys.Key(ctx, owner, m)
	if err != nil {
		return nil, err
	}
	conn := model.Connection{Key: key, Transport: s.remote}
	if m.Local {
		conn.Transport = s.local
	}
	u := connectionKey{owner, m.Provider, m.BaseURL, m.KeyEnv, m.Local}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.connection[u]; !ok || old.key != key {
		s.connection[u] = connection{key, adapt(conn)}
	}
	return s.connection[u].provider, nil
}

func adapter(m tier.Model) (func(model.Connection) model.Provider, error) {
	adapt := map[string]func(model.Connection) model.Provider{
		tier.Anthropic: anthropic.New, tier.OpenAI: openai.Responses, tier.OpenAICompatible: openai.Chat, tier.Gemini: gemini.New,
	}[m.Provider]
	switch {
	case adapt == nil:
		return nil, fmt.Errorf("unknown provider %q: use %s, %s, %s or %s", m.Provider, tier.Anthropic, tier.OpenAI, tier.OpenAICompatible, tier.Gemini)
	case m.BaseURL == "" && m.Local:
		return nil, errors.New("a local model needs a base_url, or its requests would go to the vendor")
	case m.BaseURL == "" && m.Provider == tier.OpenAICompatible:
		return nil, errors.New("an openai-compatible model needs a base_url, such as http://127.0.0.1:11434/v1")
	}
	return adapt, nil
}

// Check reports each model that [New] has no adapter or address for. It adds
// to [tier.Registry.Validate], which allows any provider.
func Check(models tier.Registry) error {
	var errs []error
	for i, m := range models {
		if _, err := adapter(m); err != nil {
			errs = append(errs, fmt.Errorf("model %d (%q): %w", i+1, m.ID, err))
		}
	}
	return errors.Join(errs...)
}

// Available returns the models that the owner has a key for, or that need none,
// in order. It sends no request. A model whose key cannot be had for another
// reason than [model.ErrNoKey] stays, so that its first use reports the reason.
func Available(ctx context.Context, keys model.Keys, owner string, models tier.Registry) tier.Registry {
	var kept tier.Registry
	for _, m := range models {
		if _, err := keys.Key(ctx, owner, m); !errors.Is(err, model.ErrNoKey) {
			kept = append(kept, m)
		}
	}
	return kept
}

func transport(proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	return &http.Transport{
		Proxy:               proxy,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     time.Minute,
	}
}
