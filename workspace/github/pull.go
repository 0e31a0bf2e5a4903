package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v88/github"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace/forge"
	"github.com/muster/muster/workspace/internal/hosted"
)

// GitHub's limits, in characters.
const (
	maxTitle = 256
	maxBody  = 65536
)

// cutMark ends a body that was too long.
const cutMark = "\n\n… (cut to GitHub's limit)"

// draftPrefix marks unfinished work whose pull request is not a draft, because
// the repository has no drafts or a person marked it ready.
const draftPrefix = "Draft: "

// PullRequest is what the pull request of a branch should say.
type PullRequest = forge.PullRequest

// Published is a pull request as it now stands.
type Published = forge.Published

// Publish opens the pull request of a branch, or updates the one that the branch
// has. It never makes a second, so it is safe to repeat after a crash or beside a
// rival. A draft is marked ready when pr.Draft is false. Its errors are infra
// failures and hold no token.
func (r *Repo) Publish(ctx context.Context, pr PullRequest) (Published, error) {
	if pr.Head == "" || strings.TrimSpace(pr.Title) == "" {
		return Published{}, errors.New("a pull request needs a head branch and a title")
	}
	what := fmt.Sprintf("publishing the pull request of %s on %s", pr.Head, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return Published{}, fmt.Errorf("%s: %w", what, err)
	}
	result, err := publisher{c, pr}.publish(ctx)
	if refusesField(err, "base") {
		return Published{}, fault.Errorf(fault.Infra, "%s: %w: %q", what, forge.ErrBase, pr.Base)
	}
	if err != nil {
		return Published{}, c.failure(ctx, what, err)
	}
	return result, nil
}

// publisher is one call of Publish.
type publisher struct {
	client
	want PullRequest
}

func (p publisher) publish(ctx context.Context) (Published, error) {
	found, err := p.find(ctx, p.want.Head)
	if err != nil {
		return Published{}, err
	}
	if found == nil {
		created, createErr := p.create(ctx)
		if createErr == nil {
			return published(created, true), nil
		}
		// A rival may have won, or only the answer may have been lost.
		found, _ = p.find(ctx, p.want.Head)
		if found == nil {
			return Published{}, createErr
		}
	}
	if found.GetState() == "open" {
		err = p.update(ctx, found)
	}
	return published(found, false), err
}

func published(pr *gh.PullRequest, created bool) Published {
	return Published{Number: pr.GetNumber(), URL: pr.GetHTMLURL(), Created: created, Draft: pr.GetDraft(), Closed: pr.GetState() != "open"}
}

func (p publisher) create(ctx context.Context) (*gh.PullRequest, error) {
	base := p.want.Base
	if base == "" {
		repo, _, err := p.api.Repositories.Get(ctx, p.account, p.name)
		if err != nil {
			return nil, err
		}
		base = repo.GetDefaultBranch()
	}
	open := func(draft bool) (*gh.PullRequest, error) {
		pr, _, err := p.api.PullRequests.Create(ctx, p.account, p.name, &gh.NewPullRequest{
			Head: &p.want.Head, Base: &base, Title: p.title(draft), Body: p.body(), Draft: &draft,
		})
		return pr, err
	}
	pr, err := open(p.want.Draft)
	// GitHub has no code for a repository without drafts. If the refusal was for
	// something else, it is given again.
	if p.want.Draft && status(err) == http.StatusUnprocessableEntity && !refusesField(err, "base") {
		return open(false)
	}
	return pr, err
}

func (p publisher) update(ctx context.Context, pr *gh.PullRequest) error {
	_, _, err := p.api.PullRequests.Edit(ctx, p.account, p.name, pr.GetNumber(), &gh.PullRequest{Title: p.title(pr.GetDraft()), Body: p.body()})
	if err != nil || p.want.Draft || !pr.GetDraft() {
		return err
	}
	pr.Draft = new(false)
	return p.markReady(ctx, pr.GetNodeID())
}

// markReady uses GraphQL, because the REST API cannot end a draft.
func (p publisher) markReady(ctx context.Context, nodeID string) error {
	const mutation = `mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`
	if _, err := graphQL[struct{}](ctx, p.client, mutation, variables{ID: nodeID}); err != nil {
		return fmt.Errorf("marking it ready for review: %w", err)
	}
	return nil
}

func (p publisher) title(isDraft bool) *string {
	title := strings.Join(strings.Fields(p.want.Title), " ")
	if p.want.Draft && !isDraft {
		title = draftPrefix + title
	}
	return hosted.Cut(title, maxTitle, "…")
}

func (p publisher) body() *string {
	return hosted.Cut(p.want.Body, maxBody, cutMark)
}
