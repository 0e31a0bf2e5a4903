package gemini

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"

	"google.golang.org/genai"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// clients are the SDK's, one for each place. They are kept because making one may log a line.
type clients struct {
	mu sync.Mutex
	at map[place]*genai.Client
}

// place is zero for the Gemini API.
type place struct{ project, region string }

func (c *clients) of(ctx context.Context, conn model.Connection, m tier.Model) (*genai.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	where := place{m.Project, m.Region}
	if client := c.at[where]; client != nil {
		return client, nil
	}
	// Every setting is stated, the key too, because the SDK fills the empty ones
	// from the environment. With an HTTP client of ours it looks for no login.
	cfg := &genai.ClientConfig{HTTPClient: wire.Client(), HTTPOptions: *address(m)}
	if m.Cloud == tier.Vertex {
		cfg.Backend = genai.BackendVertexAI
		cfg.Project = m.Project
		cfg.Location = m.Region
		cfg.HTTPOptions.Headers = http.Header{"Authorization": {"Bearer " + conn.Key}}
	} else {
		cfg.Backend = genai.BackendGeminiAPI
		cfg.APIKey = cmp.Or(conn.Key, "none")
	}
	client, err := genai.NewClient(ctx, cfg)
	if c.at == nil {
		c.at = map[place]*genai.Client{}
	}
	c.at[where] = client
	return client, err
}

func address(m tier.Model) *genai.HTTPOptions {
	base := strings.TrimRight(cmp.Or(wire.BaseURL(m), "https://generativelanguage.googleapis.com"), "/")
	if base, ok := strings.CutSuffix(base, "/v1"); ok || m.Cloud == tier.Vertex {
		return &genai.HTTPOptions{BaseURL: base, APIVersion: "v1"}
	}
	return &genai.HTTPOptions{BaseURL: strings.TrimSuffix(base, "/v1beta"), APIVersion: "v1beta"}
}
