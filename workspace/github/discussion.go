package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	gh "github.com/google/go-github/v88/github"

	"github.com/muster/muster/workspace/forge"
	"github.com/muster/muster/workspace/internal/hosted"
)

// Discussion reads all of a branch's open pull request, resolved threads too. If
// there is none, the error matches [forge.ErrNotOpen]. Other errors are infra
// failures, and hold no token.
func (r *Repo) Discussion(ctx context.Context, branch string) (forge.Discussion, error) {
	what := fmt.Sprintf("reading the review of %s on %s", branch, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return forge.Discussion{}, fmt.Errorf("%s: %w", what, err)
	}
	pr, err := c.find(ctx, branch)
	switch {
	case err != nil:
		return forge.Discussion{}, c.failure(ctx, what, err)
	case pr == nil:
		return forge.Discussion{}, fmt.Errorf("%s: %w: open one for the branch", what, forge.ErrNotOpen)
	case pr.MergedAt != nil:
		return forge.Discussion{}, fmt.Errorf("%s: %w: #%d was merged, so further work needs a new run", what, forge.ErrNotOpen, pr.GetNumber())
	case pr.GetState() != "open":
		return forge.Discussion{}, fmt.Errorf("%s: %w: #%d was closed, so reopen it first", what, forge.ErrNotOpen, pr.GetNumber())
	}
	threads, err := reader{client: c, pull: pr, writers: map[string]bool{}}.threads(ctx)
	if err != nil {
		return forge.Discussion{}, c.failure(ctx, what, err)
	}
	return forge.Discussion{URL: pr.GetHTMLURL(), Threads: threads}, nil
}

// Reply posts Markdown to a thread that [Repo.Discussion] gave, and returns the
// new comment's URL. Only code has real threads, so any other reply is a new
// [forge.Remark]. Each call posts: after an error, look before calling again.
func (r *Repo) Reply(ctx context.Context, to forge.Thread, body string) (string, error) {
	if to.Number == 0 {
		return "", errors.New("a reply needs a thread that Discussion returned")
	}
	what := fmt.Sprintf("replying on pull request #%d of %s", to.Number, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	path := fmt.Sprintf("repos/%s/%s/issues/%d/comments", r.account, r.name, to.Number)
	if to.Kind == forge.OnCode {
		// Not GraphQL, which puts the reply, unseen, into a review that the user has pending.
		path = fmt.Sprintf("repos/%s/%s/pulls/%d/comments/%s/replies", r.account, r.name, to.Number, url.PathEscape(to.ReplyTo))
	}
	req, err := c.api.NewRequest(ctx, http.MethodPost, path, gh.IssueComment{Body: hosted.Cut(body, maxBody, cutMark)})
	if err != nil {
		return "", c.failure(ctx, what, err)
	}
	var posted gh.IssueComment
	if _, err := c.api.Do(req, &posted); err != nil {
		return "", c.failure(ctx, what, err)
	}
	return posted.GetHTMLURL(), nil
}
