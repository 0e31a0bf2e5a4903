package gitlab

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/internal/hosted"
)

// RepoConfig says which project gets merge requests, and as whom.
type RepoConfig struct {
	// URL is the repository, over HTTPS or SSH. It may be in subgroups.
	URL string
	// Owner is the workspace's owner, for whom Credentials is asked.
	Owner string
	// Credentials must give a token with the scope "api", of a Developer or above.
	Credentials workspace.CredentialSource
	// Server is the GitLab that has it, if URL does not imply that: behind an SSH
	// alias, or in a folder such as https://example.com/gitlab.
	Server string
	// APIURL is the root of the REST API, if it is not Server's /api/v4.
	APIURL string
	// HTTP is optional, for a proxy or a private CA.
	HTTP *http.Client
}

// Repo is a project on GitLab. It keeps no token.
type Repo struct {
	// server has no final slash, and path is the project's, with its groups.
	server, path string
	root         string
	tokens       hosted.Tokens
	http         *http.Client
}

const apiPath = "/api/v4"

var (
	projectPath = regexp.MustCompile(`^\w[\w.-]*(/[\w.][\w.+-]*)+$`)

	errNoToken = errors.New("a merge request needs a token for GitLab's API, which an SSH key or git's credential helper does not give: " +
		"set MUSTER_GIT_TOKEN, or use the broker")
)

// NewRepo checks the configuration. It makes no request, so it can be called
// before a run to refuse a repository that could never have a merge request.
func NewRepo(cfg RepoConfig) (*Repo, error) {
	repo, err := hosted.Locate(cfg.URL)
	if err != nil {
		return nil, fmt.Errorf("a merge request needs a repository on GitLab: %w", err)
	}
	server, err := hosted.Locate(cmp.Or(cfg.Server, serverOf(repo)))
	if err != nil {
		return nil, fmt.Errorf("the repository's server: %w", err)
	}
	root, err := hosted.Endpoint(cmp.Or(cfg.APIURL, server.String()+apiPath))
	if err != nil {
		return nil, fmt.Errorf("the URL of GitLab's API: %w", err)
	}
	r := &Repo{server: server.String(), root: root.String(), http: hosted.Client(cfg.HTTP)}
	// The folder that a server is in starts the paths of its web addresses, and not those for SSH.
	folder := ""
	if repo.Scheme != "ssh" {
		folder = strings.TrimSuffix(strings.TrimSuffix(root.Path, "/"), apiPath)
	}
	r.path = strings.TrimPrefix(strings.TrimPrefix(repo.Path, folder+"/"), "/")
	if !projectPath.MatchString(r.path) {
		return nil, fmt.Errorf("%s is not a GitLab project: its path must be group/name, with any subgroups between", repo)
	}
	r.tokens, err = hosted.NewTokens(cfg.Credentials, cfg.Owner, cfg.URL, r.webURL(), errNoToken)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func serverOf(repo *url.URL) string {
	switch {
	case repo.Hostname() == "altssh.gitlab.com" || repo.Hostname() == "www.gitlab.com":
		return "https://gitlab.com"
	case repo.Scheme == "ssh":
		return "https://" + strings.TrimSuffix(repo.Host, ":"+repo.Port())
	}
	return repo.Scheme + "://" + repo.Host
}

func (r *Repo) webURL() string { return r.server + "/" + r.path }
