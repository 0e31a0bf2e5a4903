package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/muster/muster/tier"
)

// api is what differs between the two protocols.
type api struct {
	// path is that of the inference endpoint, below the provider's baseURL.
	path, baseURL string
	// limitField is the request's limit on output.
	limitField string
	// unpriced names the request fields that cost more than the list price, or
	// bring in tokens that the request does not show.
	unpriced  []string
	authorize func(h http.Header, key string)
	count     func(*usageReader, event)
}

func apiOf(provider string) (api, bool) {
	switch provider {
	case tier.Anthropic:
		return api{
			path: "/v1/messages", baseURL: "https://api.anthropic.com",
			limitField: "max_tokens",
			unpriced:   []string{"mcp_servers", "container", "speed", "inference_geo", "fallbacks"},
			authorize:  func(h http.Header, key string) { h.Set("X-Api-Key", key) },
			count:      (*usageReader).anthropic,
		}, true
	case tier.OpenAI:
		return api{
			path: "/v1/responses", baseURL: "https://api.openai.com/v1",
			limitField: "max_output_tokens",
			unpriced:   []string{"previous_response_id", "conversation", "prompt", "background", "context_management", "service_tier"},
			authorize:  func(h http.Header, key string) { h.Set("Authorization", "Bearer "+key) },
			count:      (*usageReader).openAI,
		}, true
	}
	return api{}, false
}

// endpoint returns the inference URL below base. Anthropic's base URLs are
// written with or without the version, and OpenAI's always with it.
func (a api) endpoint(base string) string {
	base = strings.TrimRight(cmp.Or(base, a.baseURL), "/")
	if strings.HasSuffix(base, "/v1") || strings.HasSuffix(a.baseURL, "/v1") {
		return base + strings.TrimPrefix(a.path, "/v1")
	}
	return base + a.path
}
