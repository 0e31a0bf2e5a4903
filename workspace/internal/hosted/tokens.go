package hosted

import (
	"context"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace"
)

// Tokens asks a credential source for the token of a forge's API. It keeps none.
type Tokens struct {
	source  workspace.CredentialSource
	owner   string
	urls    []string
	lacking error
}

// NewTokens asks by the repository's URL. One that is pushed over SSH may have its
// token under webURL, which is tried next. lacking is the error if there is no token.
func NewTokens(source workspace.CredentialSource, owner, repo, webURL string, lacking error) (Tokens, error) {
	clean, err := workspace.CleanURL(repo)
	if err != nil {
		return Tokens{}, err
	}
	if source == nil {
		return Tokens{}, lacking
	}
	t := Tokens{source: source, owner: owner, urls: []string{clean}, lacking: lacking}
	if u, err := Locate(clean); err == nil && u.Scheme == "ssh" {
		t.urls = append(t.urls, webURL)
	}
	return t, nil
}

// Get returns the token, or an infra failure.
func (t Tokens) Get(ctx context.Context) (string, error) {
	why := t.lacking
	for _, url := range t.urls {
		c, err := t.source.Credential(ctx, workspace.CredentialRequest{Owner: t.owner, URL: url, Push: true})
		if err != nil {
			why = err
		} else if c.Token != "" {
			return c.Token, nil
		}
	}
	return "", fault.Wrap(fault.Infra, why)
}
