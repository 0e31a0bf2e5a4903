package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/internal/hosted"
)

// RepoConfig says which repository gets pull requests, and as whom.
type RepoConfig struct {
	// URL is the repository, over HTTPS or SSH.
	URL string
	// Owner is the workspace's owner, for whom Credentials is asked.
	Owner string
	// Credentials must give a token, as an [App] or [workspace.Token] does.
	Credentials workspace.CredentialSource
	// Server is the GitHub that has it, such as https://github.com, if the host
	// of URL is only an SSH alias.
	Server string
	// APIURL is the root of the REST API, if it is not where URL implies.
	APIURL string
	// HTTP is optional, for a proxy or a private CA.
	HTTP *http.Client
}

// Repo is a repository on GitHub or GitHub Enterprise. It keeps no token.
type Repo struct {
	location
	url, owner  string
	credentials workspace.CredentialSource
	root        string
	http        *http.Client
}

// NewRepo checks the configuration. It makes no request, so it can be called
// before a run to refuse a repository that could never have a pull request.
func NewRepo(cfg RepoConfig) (*Repo, error) {
	r := &Repo{owner: cfg.Owner, credentials: cfg.Credentials, http: hosted.Client(cfg.HTTP)}
	var err error
	r.location, err = locate(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("a pull request needs a repository on GitHub: %w", err)
	}
	if cfg.Server != "" {
		u, err := hosted.Locate(cfg.Server)
		if err != nil {
			return nil, fmt.Errorf("the repository's server: %w", err)
		}
		r.server = serverOf(u)
	}
	r.url, err = workspace.CleanURL(cfg.URL)
	if err != nil {
		return nil, err
	}
	r.root, err = apiRoot(r.server, cfg.APIURL)
	if err != nil {
		return nil, err
	}
	if cfg.Credentials == nil {
		return nil, errNoToken
	}
	return r, nil
}

var errNoToken = errors.New("a pull request needs a token for GitHub's API, which an SSH key or git's credential helper does not give: " +
	"set MUSTER_GIT_TOKEN, or use a GitHub App or the broker")

// token tries the HTTPS form of the URL too, since a repository that is pushed
// over SSH may have its token under that.
func (r *Repo) token(ctx context.Context) (string, error) {
	urls := []string{r.url}
	if u, _ := hosted.Locate(r.url); u.Scheme == "ssh" {
		urls = append(urls, r.webURL())
	}
	why := errNoToken
	for _, url := range urls {
		c, err := r.credentials.Credential(ctx, workspace.CredentialRequest{Owner: r.owner, URL: url, Push: true})
		if err != nil {
			why = err
		} else if c.Token != "" {
			return c.Token, nil
		}
	}
	return "", fault.Wrap(fault.Infra, why)
}
