package cli

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/github"
)

// pullRequests keeps the one pull request of a run's branch. Nothing of it is
// recorded: GitHub is asked each time, so no kill can lead to a second.
type pullRequests struct{ repo *github.Repo }

// pullRequests refuses, before the run, a repository that cannot have one.
func (a *app) pullRequests(ctx context.Context, cfg *mission.Config) (*pullRequests, error) {
	if isDir(cfg.Repo) {
		if err := a.useRemote(ctx, cfg); err != nil {
			return nil, err
		}
	}
	address := cfg.Repo
	if address == "" {
		runs, err := mission.Open(*cfg)
		if err != nil {
			return nil, err
		}
		r, err := runs.Status(ctx, cfg.Resume)
		if err != nil {
			return nil, err
		}
		address = r.Repo
	}
	tokens := apiTokens(cfg.Credentials, address)
	repo, err := github.NewRepo(github.RepoConfig{URL: address, Owner: cfg.Owner, Credentials: tokens, APIURL: os.Getenv("MUSTER_GITHUB_API")})
	if err != nil {
		return nil, usagef("--pr: %w", err)
	}
	if clean, _ := workspace.CleanURL(address); cfg.Owner == "" {
		c, err := tokens.Credential(ctx, workspace.CredentialRequest{URL: clean, Push: true})
		if err == nil && c.Token == "" {
			return nil, usagef("--pr needs a token for GitHub's API: set MUSTER_GIT_TOKEN, or log in with `gh auth login`")
		}
	}
	return &pullRequests{repo}, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// useRemote moves a run from a checkout to the remote branch that the checkout
// follows, since a pull request's branch has to be there.
func (a *app) useRemote(ctx context.Context, cfg *mission.Config) (err error) {
	dir := cfg.Repo
	git := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	branch := git("branch", "--show-current")
	remote := cmp.Or(git("config", "branch."+branch+".remote"), "origin")
	if cfg.Repo = git("config", "remote."+remote+".url"); cfg.Repo == "" {
		return usagef("--pr needs a repository on GitHub, and %s has no remote %q: give its URL as --repo", dir, remote)
	}
	if cfg.FilesDir == "" {
		if cfg.FilesDir, err = filepath.Abs(cmp.Or(git("rev-parse", "--show-toplevel"), dir)); err != nil {
			return err
		}
	}
	if cfg.Resume != "" || cfg.Base != "" {
		return nil
	}
	if unpushed := git("rev-list", "--count", "HEAD", "--not", "--remotes="+remote); unpushed != "0" {
		return usagef("--pr starts from the remote, and %s has commits that are not on %s: push them, or give --base", dir, remote)
	}
	cfg.Base = strings.TrimPrefix(git("config", "branch."+branch+".merge"), "refs/heads/")
	a.log.Printf("With --pr the run starts from %s on %s, not from the checkout.", cmp.Or(cfg.Base, "the default branch"), remote)
	return nil
}

// apiTokens adds to git's credentials the places where a user's token for the
// API may be: the URL as typed, MUSTER_GIT_TOKEN, and GitHub's own CLI.
func apiTokens(git workspace.CredentialSource, address string) workspace.CredentialSource {
	return workspace.CredentialFunc(func(ctx context.Context, req workspace.CredentialRequest) (workspace.Credential, error) {
		c, err := git.Credential(ctx, req)
		if err != nil || c.Token != "" || req.Owner != "" {
			return c, err
		}
		_, host, _ := strings.Cut(req.URL, "@")
		host, _, _ = strings.Cut(host, ":")
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			host = u.Hostname()
			c.Token, _ = u.User.Password()
		}
		c.Token = cmp.Or(c.Token, strings.TrimSpace(os.Getenv("MUSTER_GIT_TOKEN")))
		if host == "github.com" {
			c.Token = cmp.Or(c.Token, os.Getenv("GH_TOKEN"), os.Getenv("GITHUB_TOKEN"))
		}
		if c.Token == "" {
			out, _ := exec.CommandContext(ctx, "gh", "auth", "token", "--hostname="+host).Output()
			c.Token = strings.TrimSpace(string(out))
		}
		return c, nil
	})
}

func (p *pullRequests) publish(ctx context.Context, r mission.Report) (string, error) {
	pr := github.PullRequest{
		Head: r.Branch, Base: strings.TrimPrefix(strings.TrimPrefix(r.BaseRef, "refs/heads/"), "origin/"),
		Title: cmp.Or(words.Title(r.Goal), r.Branch), Body: evidence(r), Draft: r.Status != mission.Delivered,
	}
	published, err := p.repo.Publish(ctx, pr)
	// GitHub knows whether the base was a branch, or a tag or a commit.
	if err != nil && strings.Contains(err.Error(), "Field:base") {
		pr.Base = r.DefaultBranch
		published, err = p.repo.Publish(ctx, pr)
	}
	return published.URL, err
}
