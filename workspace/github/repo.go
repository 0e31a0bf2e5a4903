package github

import (
	"errors"
	"fmt"
	"net/http"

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
	tokens hosted.Tokens
	root   string
	http   *http.Client
}

// NewRepo checks the configuration. It makes no request, so it can be called
// before a run to refuse a repository that could never have a pull request.
func NewRepo(cfg RepoConfig) (*Repo, error) {
	r := &Repo{http: hosted.Client(cfg.HTTP)}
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
	r.root, err = apiRoot(r.server, cfg.APIURL)
	if err != nil {
		return nil, err
	}
	r.tokens, err = hosted.NewTokens(cfg.Credentials, cfg.Owner, cfg.URL, r.webURL(), errNoToken)
	if err != nil {
		return nil, err
	}
	return r, nil
}

var errNoToken = errors.New("a pull request needs a token for GitHub's API, which an SSH key or git's credential helper does not give: " +
	"set MUSTER_GIT_TOKEN, or use a GitHub App or the broker")
