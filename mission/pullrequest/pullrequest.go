package pullrequest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/checkout"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/forge"
)

// Publisher keeps the one pull request of a run's branch.
type Publisher struct {
	// Remote is set if [Prepare] took the run's base from a checkout's remote,
	// and is that remote's name.
	Remote string

	repo forge.Repo
}

// Prepare refuses, before any work is paid for, a run that could not have a
// pull request; the error then matches [mission.ErrInvalid].
//
// The run's branch has to be on the forge. So if cfg.Repo is a checkout, Prepare
// changes Repo, Base, Checkout and FilesDir to start from the remote branch that it follows.
//
// The forge is GitLab if the host is gitlab.com, starts with "gitlab." or is
// cfg.Env's GITLAB_HOST, if the path has subgroups, or if MUSTER_GITLAB_API is set.
// Any other is GitHub. That variable, or MUSTER_GITHUB_API, overrides the API's URL.
// An SSH host alias stands for the server that `ssh -G` names.
//
// The API's token is that of cfg.Credentials. With no Owner it may also be in the
// URL, in cfg.Env as MUSTER_GIT_TOKEN, GH_TOKEN, GITHUB_TOKEN or GITLAB_TOKEN, or
// known to `gh` or `glab`.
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
	service := serviceOf(ctx, *cfg, address)
	tokens := apiTokens(*cfg, address, service)
	p.repo, err = service.open(address, cfg.Owner, tokens)
	if err != nil {
		return nil, invalid.Errorf("--pr: %w", err)
	}
	if cfg.Owner != "" {
		return p, nil
	}
	clean, _ := workspace.CleanURL(address) // NewRepo has read it
	c, err := tokens.Credential(ctx, workspace.CredentialRequest{URL: clean, Push: true})
	if err == nil && c.Token == "" {
		return nil, invalid.Errorf("--pr needs a token for %s", service.tokenAdvice())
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

// Publish opens or updates the pull request of r.Branch, with [Body] as its
// text. It is a draft until the run is delivered in full.
func (p *Publisher) Publish(ctx context.Context, r mission.Report) (forge.Published, error) {
	if r.Branch == "" {
		return forge.Published{}, invalid.Errorf("the run has delivered nothing, so it can have no pull request")
	}
	pr := forge.PullRequest{
		Head: r.Branch, Base: strings.TrimPrefix(strings.TrimPrefix(r.BaseRef, "refs/heads/"), "origin/"),
		Title: cmp.Or(words.Title(r.Goal), r.Branch), Body: Body(r),
		Draft: r.Status != mission.Delivered || slices.ContainsFunc(r.Units, mission.UnitReport.NeedsReader),
	}
	published, err := p.repo.Publish(ctx, pr)
	// The forge knows whether the base was a branch, or a tag or a commit.
	if errors.Is(err, forge.ErrBase) {
		pr.Base = r.DefaultBranch
		return p.repo.Publish(ctx, pr)
	}
	return published, err
}
