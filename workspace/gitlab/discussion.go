package gitlab

import (
	"context"
	"errors"
	"fmt"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/muster/muster/workspace/forge"
)

// Discussion implements [forge.Repo]. A thread on no file is a [forge.ChangeRequest],
// as it waits to be resolved, and a single comment is a [forge.Remark]. To write to
// the repository takes the role Developer or above, also from a group.
func (r *Repo) Discussion(ctx context.Context, branch string) (forge.Discussion, error) {
	what := fmt.Sprintf("reading the review of %s on %s", branch, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return forge.Discussion{}, fmt.Errorf("%s: %w", what, err)
	}
	mr, err := c.find(branch)
	switch {
	case err != nil:
		return forge.Discussion{}, c.failure(ctx, what, err)
	case mr == nil:
		return forge.Discussion{}, fmt.Errorf("%s: %w: open one for the branch", what, forge.ErrNotOpen)
	case mr.State == "closed":
		return forge.Discussion{}, fmt.Errorf("%s: %w: !%d was closed, so reopen it first", what, forge.ErrNotOpen, mr.IID)
	case !isOpen(mr):
		return forge.Discussion{}, fmt.Errorf("%s: %w: !%d was merged, so further work needs a new run", what, forge.ErrNotOpen, mr.IID)
	}
	threads, err := reader{client: c, merge: mr, writers: map[string]bool{}}.threads()
	if err != nil {
		return forge.Discussion{}, c.failure(ctx, what, err)
	}
	return forge.Discussion{URL: mr.WebURL, Threads: threads}, nil
}

// Reply implements [forge.Repo]. A reply makes a thread of a single comment.
func (r *Repo) Reply(ctx context.Context, to forge.Thread, body string) (string, error) {
	if to.Number == 0 || to.ReplyTo == "" {
		return "", errors.New("a reply needs a thread that Discussion returned")
	}
	what := fmt.Sprintf("replying on merge request !%d of %s", to.Number, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	note, _, err := c.api.Discussions.AddMergeRequestDiscussionNote(r.path, int64(to.Number), to.ReplyTo, &gl.AddMergeRequestDiscussionNoteOptions{Body: inert(body)})
	if err != nil {
		return "", c.failure(ctx, what, err)
	}
	return fmt.Sprintf("%s/-/merge_requests/%d#note_%d", r.webURL(), to.Number, note.ID), nil
}
