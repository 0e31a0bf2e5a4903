package providers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/anthropic"
	"github.com/muster/muster/model/gemini"
	"github.com/muster/muster/model/openai"
	"github.com/muster/muster/tier"
)

// New returns a source that asks keys before every request, and uses no other
// credential. Requests follow the usual proxy variables, except those to a local model.
func New(keys model.Keys) model.Source { return newSource(keys) }

// FromEnv is [New], but a model on a cloud that has no key uses this machine's
// login to that cloud, wherever the cloud's own SDK finds it. That login is the
// same for every owner.
func FromEnv(keys model.Keys) model.Source {
	s := newSource(keys)
	s.logins = &logins{found: map[string]login{}}
	return s
}

func newSource(keys model.Keys) *source {
	return &source{keys: keys, remote: transport(http.ProxyFromEnvironment), local: transport(nil), connection: map[connectionKey]connection{}}
}

type source struct {
	keys          model.Keys
	logins        *logins // nil if they may not be used
	remote, local http.RoundTripper

	mu         sync.Mutex
	connection map[connectionKey]connection // kept because adapters learn what their server accepts
}

type connectionKey struct {
	owner, provider, baseURL, keyEnv, region, cloud string
	local                                           bool
}

type connection struct {
	secret, id string
	provider   model.Provider
}

func (s *source) Provider(ctx context.Context, owner string, m tier.Model) (model.Provider, error) {
	adapt, err := adapter(m)
	if err != nil {
		return nil, err
	}
	c, err := s.credential(ctx, owner, m)
	if err != nil {
		return nil, err
	}
	conn := model.Connection{Key: c.secret, Transport: s.remote}
	if m.Local {
		conn.Transport = s.local
	}
	if c.sign != nil {
		conn.Transport = signing{c.sign, conn.Transport}
	}
	u := connectionKey{owner, m.Provider, m.BaseURL, m.KeyEnv, m.Region, m.Cloud, m.Local}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.connection[u]; !ok || old.secret != c.secret || old.id != c.id {
		s.connection[u] = connection{c.secret, c.id, adapt(conn)}
	}
	return s.connection[u].provider, nil
}

func (s *source) credential(ctx context.Context, owner string, m tier.Model) (credential, error) {
	key, err := s.keys.Key(ctx, owner, m)
	switch missing := errors.Is(err, model.ErrNoKey) || err == nil && key == ""; {
	case !missing || !usesLogin(m):
		return credential{secret: key}, err
	case s.logins != nil:
		return s.logins.credential(ctx, m)
	case err == nil:
		err = fmt.Errorf("%w for %s: name one in key_env", model.ErrNoKey, m.ID)
	}
	return credential{}, fmt.Errorf("%w; this machine's login to %s is not used with a broker, or with providers.New", err, m.Cloud)
}

// usesLogin reports whether a cloud's login may stand in for m's key.
func usesLogin(m tier.Model) bool { return m.Cloud != "" && m.KeyEnv == "" }

// served lists the APIs that each cloud has.
var served = map[string][]string{
	tier.Bedrock: {tier.Anthropic, tier.OpenAI, tier.OpenAICompatible},
	tier.Vertex:  {tier.Anthropic, tier.Gemini},
	tier.Azure:   {tier.Anthropic, tier.OpenAI, tier.OpenAICompatible},
}

func adapter(m tier.Model) (func(model.Connection) model.Provider, error) {
	adapt := map[string]func(model.Connection) model.Provider{
		tier.Anthropic: anthropic.New, tier.OpenAI: openai.Responses, tier.OpenAICompatible: openai.Chat, tier.Gemini: gemini.New,
	}[m.Provider]
	switch {
	case adapt == nil:
		return nil, fmt.Errorf("unknown provider %q: use %s, %s, %s or %s", m.Provider, tier.Anthropic, tier.OpenAI, tier.OpenAICompatible, tier.Gemini)
	case served[m.Cloud] != nil && !slices.Contains(served[m.Cloud], m.Provider):
		return nil, fmt.Errorf("%s does not serve the API of %s: use one of %s", m.Cloud, m.Provider, strings.Join(served[m.Cloud], ", "))
	case m.Cloud != "":
		return adapt, m.ValidateCloud()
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
// So does one that may use a cloud's login.
func Available(ctx context.Context, keys model.Keys, owner string, models tier.Registry) tier.Registry {
	var kept tier.Registry
	for _, m := range models {
		if _, err := keys.Key(ctx, owner, m); !errors.Is(err, model.ErrNoKey) || usesLogin(m) {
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
