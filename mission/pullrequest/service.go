package pullrequest

import (
	"cmp"
	"context"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/forge"
	"github.com/muster/muster/workspace/github"
	"github.com/muster/muster/workspace/gitlab"
)

// service is a forge, as the user's environment describes it.
type service interface {
	open(address, owner string, tokens workspace.CredentialSource) (forge.Repo, error)
	// userToken returns the token that the forge's own tools would use, or "".
	userToken(ctx context.Context) string
	// tokenAdvice names the API, and says how to get a token for it.
	tokenAdvice() string
}

// endpoint is a forge's host, with its URL if the repository's address does not imply that.
type endpoint struct {
	host, server string
	env          []string
}

// serviceOf tells which forge has a repository, without a request.
func serviceOf(ctx context.Context, cfg mission.Config, address string) service {
	e := endpoint{env: cfg.Env}
	e.host, e.server = apiHost(ctx, cfg, address)
	lab := gitLab{e}
	switch {
	case isGitHubCloud(e.host):
	case e.host == gitLabCloud || lab.usersServer() != "":
		return lab
	case text.Getenv(cfg.Env, "MUSTER_GITHUB_API") != "":
	case text.Getenv(cfg.Env, "MUSTER_GITLAB_API") != "" || strings.HasPrefix(e.host, "gitlab.") || hasSubgroups(address):
		return lab
	}
	return gitHub{e}
}

func hasSubgroups(address string) bool {
	_, path, _ := strings.Cut(address, ":")
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		path = u.Path
	}
	return strings.Count(strings.Trim(path, "/"), "/") > 1
}

type gitHub struct{ endpoint }

func (g gitHub) open(address, owner string, tokens workspace.CredentialSource) (forge.Repo, error) {
	return github.NewRepo(github.RepoConfig{URL: address, Server: g.server, Owner: owner, Credentials: tokens, APIURL: text.Getenv(g.env, "MUSTER_GITHUB_API")})
}

func (g gitHub) userToken(ctx context.Context) string {
	if token := cmp.Or(text.Getenv(g.env, "GH_TOKEN"), text.Getenv(g.env, "GITHUB_TOKEN")); token != "" && g.host == gitHubCloud {
		return token
	}
	return askTool(ctx, g.env, "gh", "auth", "token", "--hostname="+g.host)
}

func (g gitHub) tokenAdvice() string {
	advice := "GitHub's API: set MUSTER_GIT_TOKEN, or log in with `gh auth login`"
	if !isGitHubCloud(g.host) {
		advice += ". If that server is a GitLab, name it in GITLAB_HOST"
	}
	return advice
}

type gitLab struct{ endpoint }

// usersServer returns GITLAB_HOST as a URL, if it names this host.
func (g gitLab) usersServer() string {
	server := cmp.Or(text.Getenv(g.env, "GITLAB_HOST"), gitLabCloud)
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	if host, _ := hostOf(server); host == "" || canonical(host) != g.host {
		return ""
	}
	return server
}

func (g gitLab) open(address, owner string, tokens workspace.CredentialSource) (forge.Repo, error) {
	return gitlab.NewRepo(gitlab.RepoConfig{
		URL: address, Server: cmp.Or(g.usersServer(), g.server), Owner: owner, Credentials: tokens, APIURL: text.Getenv(g.env, "MUSTER_GITLAB_API"),
	})
}

func (g gitLab) userToken(ctx context.Context) string {
	if token := text.Getenv(g.env, "GITLAB_TOKEN"); token != "" && g.usersServer() != "" {
		return token
	}
	// glab would give these for any host, and they are for one.
	env := slices.DeleteFunc(slices.Clone(g.env), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"}, name)
	})
	return askTool(ctx, env, "glab", "config", "get", "token", "--host="+g.host)
}

func (g gitLab) tokenAdvice() string {
	return "GitLab's API, with the scope api: set MUSTER_GIT_TOKEN, or log in with `glab auth login`"
}

// askTool returns what a forge's tool prints. It may be absent, or logged out.
func askTool(ctx context.Context, env []string, name string, args ...string) string {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append([]string{}, env...) // nil would be this process's
	out, _ := cmd.Output()
	return strings.TrimSpace(string(out))
}

// apiTokens adds to git's credentials the places where a user's token for the API may be.
func apiTokens(cfg mission.Config, address string, s service) workspace.CredentialSource {
	return workspace.CredentialFunc(func(ctx context.Context, req workspace.CredentialRequest) (c workspace.Credential, err error) {
		if cfg.Credentials != nil {
			c, err = cfg.Credentials.Credential(ctx, req)
		}
		if err != nil || c.Token != "" || req.Owner != "" {
			return c, err
		}
		if u, err := url.Parse(address); err == nil {
			c.Token, _ = u.User.Password()
		}
		c.Token = cmp.Or(c.Token, strings.TrimSpace(text.Getenv(cfg.Env, "MUSTER_GIT_TOKEN")))
		if c.Token == "" {
			c.Token = s.userToken(ctx)
		}
		return c, nil
	})
}
