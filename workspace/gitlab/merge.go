package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace/forge"
	"github.com/muster/muster/workspace/internal/hosted"
)

// Publish implements [forge.Repo]. A draft is a title that starts with "Draft: ", so
// one that a person has marked ready is a draft again while pr.Draft is set.
func (r *Repo) Publish(ctx context.Context, pr forge.PullRequest) (forge.Published, error) {
	if pr.Head == "" || strings.TrimSpace(pr.Title) == "" {
		return forge.Published{}, errors.New("a merge request needs a source branch and a title")
	}
	what := fmt.Sprintf("publishing the merge request of %s on %s", pr.Head, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return forge.Published{}, fmt.Errorf("%s: %w", what, err)
	}
	result, err := c.publish(pr)
	if errors.Is(err, forge.ErrBase) {
		return forge.Published{}, fault.Errorf(fault.Infra, "%s: %w: %q", what, err, pr.Base)
	}
	if err != nil {
		return forge.Published{}, c.failure(ctx, what, err)
	}
	return result, nil
}

func (c client) publish(want forge.PullRequest) (forge.Published, error) {
	found, err := c.find(want.Head)
	if err != nil {
		return forge.Published{}, err
	}
	if found == nil {
		created, createErr := c.create(want)
		if createErr == nil {
			return published(&created.BasicMergeRequest, true), nil
		}
		// A rival may have won, or only the answer may have been lost.
		found, _ = c.find(want.Head)
		if found == nil {
			return forge.Published{}, createErr
		}
	}
	if !isOpen(found) {
		return published(found, false), nil
	}
	updated, _, err := c.api.MergeRequests.UpdateMergeRequest(c.path, found.IID, &gl.UpdateMergeRequestOptions{Title: title(want), Description: inert(want.Body)})
	if err != nil {
		return forge.Published{}, err
	}
	return published(&updated.BasicMergeRequest, false), nil
}

func published(mr *gl.BasicMergeRequest, created bool) forge.Published {
	return forge.Published{Number: int(mr.IID), URL: mr.WebURL, Created: created, Draft: mr.Draft, Closed: !isOpen(mr)}
}

func (c client) create(want forge.PullRequest) (*gl.MergeRequest, error) {
	target, err := c.target(want.Base)
	if err != nil {
		return nil, err
	}
	mr, _, err := c.api.MergeRequests.CreateMergeRequest(c.path, &gl.CreateMergeRequestOptions{
		SourceBranch: &want.Head, TargetBranch: &target, Title: title(want), Description: inert(want.Body),
	})
	return mr, err
}

// target returns the branch to merge into. It asks whether that exists, since a
// refusal to create has no code for it.
func (c client) target(base string) (string, error) {
	if base == "" {
		project, _, err := c.api.Projects.GetProject(c.path, nil)
		if err != nil {
			return "", err
		}
		return project.DefaultBranch, nil
	}
	_, _, err := c.api.Branches.GetBranch(c.path, base)
	if gl.HasStatusCode(err, http.StatusNotFound) {
		return "", forge.ErrBase
	}
	return base, err
}

func title(pr forge.PullRequest) *string {
	title := strings.Join(strings.Fields(pr.Title), " ")
	if pr.Draft {
		title = "Draft: " + title
	}
	return hosted.Cut(title, maxTitle, "…")
}
