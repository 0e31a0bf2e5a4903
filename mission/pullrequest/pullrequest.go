package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/checkout"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/github"
)

// Publisher keeps the one pull request of a run's branch.
type Publisher struct {
	// Remote is set if [Prepare] took the run's base from a checkout's remote,
	// and is that remote's name.
	Remote string

	repo forge
}

// forge is what a Publisher needs of the service that has the repository.
type forge interface {
	Publish(ctx context.Context, pr github.PullRequest) (github.Published, error)
	Discussion(ctx context.Context, branch string) (github.Discussion, error)
	Reply(ctx context.Context, to github.Thread, body string) (url string, err error)
}

// Prepare refuses, before any work is paid for, a run that could not have a
// pull request; the error then matches [mission.ErrInvalid].
//
// The run's branch has to be on GitHub. So if cfg.Repo is a checkout, Prepare
// changes Repo, Base and FilesDir to start from the remote branch that it follows.
//
// The API's token is that of cfg.Credentials. With no Owner it may also be in the
// URL, in cfg.Env as MUSTER_GIT_TOKEN, GH_TOKEN or GITHUB_TOKEN, or known to
// `gh`. MUSTER_GITHUB_API overrides the API's URL. An SSH host alias stands for
// the server that `ssh -G` names.
func Prepare(ctx context.Context, cfg *mission.Config) (p *Publisher, err error) {
	if cfg.Uncommitted {
		return nil, invalid.Errorf("--pr would publish your uncommitted files: commit and push those that belong in it, or leave out --pr and push the branch yourself")
	}
	p = new(Publisher)
	if checkout.Is(cfg.Repo) {
		p.Remote, err = checkout.UseRemote(ctx, cfg)
		if err != nil {
			return nil, err
		}
	}
	address, err := addressOf(ctx, *cfg)
	if err != nil {
		return nil, err
	}
	host, server := apiHost(ctx, *cfg, address)
	tokens := apiTokens(*cfg, address, host)
	p.repo, err = github.NewRepo(github.RepoConfig{URL: address, Server: server, Owner: cfg.Owner, Credentials: tokens, APIURL: text.Getenv(cfg.Env, "MUSTER_GITHUB_API")})
	if err != nil {
		return nil, invalid.Errorf("--pr: %w", err)
	}
	if cfg.Owner != "" {
		return p, nil
	}
	clean, _ := workspace.CleanURL(address) // NewRepo has read it
	c, err := tokens.Credential(ctx, workspace.CredentialRequest{URL: clean, Push: true})
	if err == nil && c.Token == "" {
		return nil, invalid.Errorf("--pr needs a token for GitHub's API: set MUSTER_GIT_TOKEN, or log in with `gh auth login`")
	}
	return p, nil
}

// addressOf returns the run's repository, which a resume or an amendment need not repeat.
func addressOf(ctx context.Context, cfg mission.Config) (string, error) {
	if cfg.Repo != "" {
		return cfg.Repo, nil
	}
	run := cfg.Resume
	if cfg.Amend != nil {
		run = cfg.Amend.Run
	}
	if run == "" {
		return "", invalid.Errorf("Config.Repo is empty: give a path or a URL")
	}
	runs, err := mission.Open(cfg)
	if err != nil {
		return "", err
	}
	r, err := runs.Status(ctx, run)
	return r.Repo, err
}

// apiTokens adds to git's credentials the places where a user's token for the API may be.
func apiTokens(cfg mission.Config, address, host string) workspace.CredentialSource {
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
		if host == dotCom {
			c.Token = cmp.Or(c.Token, text.Getenv(cfg.Env, "GH_TOKEN"), text.Getenv(cfg.Env, "GITHUB_TOKEN"))
		}
		if c.Token == "" {
			gh := exec.CommandContext(ctx, "gh", "auth", "token", "--hostname="+host)
			gh.Env = cfg.Env
			out, _ := gh.Output() // it may be absent, or logged out
			c.Token = strings.TrimSpace(string(out))
		}
		return c, nil
	})
}

// Publish opens or updates the pull request of r.Branch, with [Body] as its
// text. It is a draft until the run is delivered in full.
func (p *Publisher) Publish(ctx context.Context, r mission.Report) (github.Published, error) {
	if r.Branch == "" {
		return github.Published{}, invalid.Errorf("the run has delivered nothing, so it can have no pull request")
	}
	pr := github.PullRequest{
		Head: r.Branch, Base: strings.TrimPrefix(strings.TrimPrefix(r.BaseRef, "refs/heads/"), "origin/"),
		Title: cmp.Or(words.Title(r.Goal), r.Branch), Body: Body(r),
		Draft: r.Status != mission.Delivered || slices.ContainsFunc(r.Units, mission.UnitReport.NeedsReader),
	}
	published, err := p.repo.Publish(ctx, pr)
	// GitHub knows whether the base was a branch, or a tag or a commit.
	if errors.Is(err, github.ErrBase) {
		pr.Base = r.DefaultBranch
		return p.repo.Publish(ctx, pr)
	}
	return published, err
}
