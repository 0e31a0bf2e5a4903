package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/internal/hosted"
)

// ClientConfig says how to reach a broker.
type ClientConfig struct {
	// URL is https, or http on loopback.
	URL string
	// Token is the service token.
	Token string
	// HTTP is optional, for a private CA or a client certificate.
	HTTP *http.Client
}

// Client asks a broker at every call and keeps no answer. It is safe for
// concurrent use. Its errors are [fault.Infra] and hold no secret.
type Client struct {
	base  *url.URL
	token func() string // a function, so that printing the client does not show it
	http  *http.Client
}

var (
	_ workspace.CredentialSource = (*Client)(nil)
	_ model.Keys                 = (*Client)(nil)
)

// NewClient checks the configuration. It makes no request.
func NewClient(cfg ClientConfig) (*Client, error) {
	base, err := hosted.Endpoint(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("the broker's URL: %w", err)
	}
	token, err := checkToken(cfg.Token)
	if err != nil {
		return nil, err
	}
	return &Client{base: base, token: func() string { return token }, http: hosted.Client(cfg.HTTP)}, nil
}

// Project returns a project's remote, default branch and owner, or [ErrNotFound].
func (c *Client) Project(ctx context.Context, id string) (Project, error) {
	return get[Project](ctx, c, "project", url.Values{"id": {id}})
}

// Credential returns the owner's credential for a repository, or [ErrNotFound].
func (c *Client) Credential(ctx context.Context, req workspace.CredentialRequest) (workspace.Credential, error) {
	repo, err := workspace.CleanURL(req.URL)
	if err != nil {
		return workspace.Credential{}, err
	}
	got, err := get[credential](ctx, c, "credential", url.Values{"owner": {req.Owner}, "url": {repo}})
	return workspace.Credential{Username: got.Username, Token: got.Token, SSHKey: got.SSHKey, KnownHosts: got.KnownHosts}, err
}

// Key returns the owner's key for a model, or [model.ErrNoKey]. It looks under
// the names of [model.KeyVariables], so a provider's key goes to another
// endpoint only if the model's key_env asks for it.
func (c *Client) Key(ctx context.Context, owner string, m tier.Model) (string, error) {
	names := model.KeyVariables(m)
	if len(names) == 0 {
		return "", nil
	}
	got, err := get[modelKey](ctx, c, "key", url.Values{"owner": {owner}, "name": names})
	if errors.Is(err, ErrNotFound) {
		return "", fmt.Errorf("%w for %s: %w", model.ErrNoKey, m.ID, err)
	}
	return got.Key, err
}

// notFound is [ErrNotFound] in the broker's own words.
type notFound string

func (e notFound) Error() string { return string(e) + ": add it with `muster broker put`" }

func (notFound) Unwrap() error { return ErrNotFound }

func get[T Project | credential | modelKey](ctx context.Context, c *Client, what string, query url.Values) (T, error) {
	var value, none T
	body, err := c.fetch(ctx, what, query)
	if err == nil && (json.Unmarshal(body, &value) != nil || value == none) {
		err = errors.New("the answer is not a broker's: check the URL")
	}
	if err != nil {
		return none, fault.Errorf(fault.Infra, "asking the broker at %s for a %s: %w", c.base, what, err)
	}
	return value, nil
}

func (c *Client) fetch(ctx context.Context, what string, query url.Values) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.JoinPath("v1", what).String()+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token())
	resp, err := c.http.Do(req)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("it cannot be reached: %s", hosted.Quote(errors.Unwrap(err).Error(), c.token()))
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxSecret))
	if err != nil || resp.StatusCode == http.StatusOK {
		return body, err
	}
	var p problem
	if json.Unmarshal(body, &p) != nil || p.Error == "" {
		return nil, fmt.Errorf("the answer is %d %s: check the URL, and that the broker is running", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	why := hosted.Quote(p.Error, c.token())
	if resp.StatusCode == http.StatusNotFound {
		return nil, notFound(why)
	}
	return nil, errors.New(why)
}
