package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	gh "github.com/google/go-github/v88/github"
)

// ErrNotOpen means that a branch has no pull request, or only a closed or merged one.
var ErrNotOpen = errors.New("there is no open pull request")

// Discussion is what people have said on a pull request.
type Discussion struct {
	// URL is the pull request's.
	URL string
	// Threads are those on code, then the reviews, then the conversation, each oldest first.
	Threads []Thread
}

// ThreadKind is where on a pull request a thread is.
type ThreadKind string

// The kinds. Only a thread on code has more than one comment.
const (
	// OnCode is a thread on a file, or on some of its lines.
	OnCode ThreadKind = "code"
	// ChangeRequest is the text of a review that requests changes.
	ChangeRequest ThreadKind = "change_request"
	// Remark is a comment in the conversation, or the text of any other review.
	Remark ThreadKind = "remark"
)

// Thread is one matter that was raised.
type Thread struct {
	ID   string
	Kind ThreadKind
	// Resolved is also set for a review that was dismissed, and for a request
	// for changes whose author has approved since.
	Resolved bool
	// Path and the rest place a thread on code. Line is 0 for a whole file, and
	// StartLine is 0 for a single line.
	Path            string
	StartLine, Line int
	// Outdated means that the code has changed, and the lines are those it had.
	Outdated bool
	// Hunk is the diff that the reviewer saw, up to Line.
	Hunk string
	// Comments has at least one, oldest first.
	Comments []Comment

	pull    int
	replyTo string // the REST id of the first comment on code
}

// Comment is what someone wrote.
type Comment struct {
	ID, URL string
	// Author is a login, and is empty if the account was deleted.
	Author, Body string
	// Own means that its author is whoever the token belongs to.
	Own bool
	// Doubt is empty only if it is published, and a person who can write to the
	// repository now wrote it, and such a person made its last edit.
	Doubt Doubt
}

// Doubt is why a comment is not the word of a person with write access. It is fit to show.
type Doubt string

// The doubts.
const (
	NoWriteAccess  Doubt = "its author cannot write to the repository"
	NotAPerson     Doubt = "its author is not a person"
	DeletedAuthor  Doubt = "its author's account was deleted"
	EditedByOthers Doubt = "it was edited by someone who is not a person with write access"
	Hidden         Doubt = "it was hidden"
	Unsubmitted    Doubt = "its review is not submitted yet"
)

// Discussion reads all of a branch's open pull request, resolved threads too. If
// there is none, the error matches [ErrNotOpen]. Other errors are infra
// failures, and hold no token.
func (r *Repo) Discussion(ctx context.Context, branch string) (Discussion, error) {
	what := fmt.Sprintf("reading the review of %s on %s", branch, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return Discussion{}, fmt.Errorf("%s: %w", what, err)
	}
	pr, err := c.find(ctx, branch)
	switch {
	case err != nil:
		return Discussion{}, c.failure(ctx, what, err)
	case pr == nil:
		return Discussion{}, fmt.Errorf("%s: %w: open one for the branch", what, ErrNotOpen)
	case pr.MergedAt != nil:
		return Discussion{}, fmt.Errorf("%s: %w: #%d was merged, so further work needs a new run", what, ErrNotOpen, pr.GetNumber())
	case pr.GetState() != "open":
		return Discussion{}, fmt.Errorf("%s: %w: #%d was closed, so reopen it first", what, ErrNotOpen, pr.GetNumber())
	}
	threads, err := reader{client: c, pull: pr, writers: map[string]bool{}}.threads(ctx)
	if err != nil {
		return Discussion{}, c.failure(ctx, what, err)
	}
	return Discussion{URL: pr.GetHTMLURL(), Threads: threads}, nil
}

// Reply posts Markdown to a thread that [Repo.Discussion] gave, and returns the
// new comment's URL. Only code has real threads, so any other reply is a new
// [Remark]. Each call posts: after an error, look before calling again.
func (r *Repo) Reply(ctx context.Context, to Thread, body string) (string, error) {
	if to.pull == 0 {
		return "", errors.New("a reply needs a thread that Discussion returned")
	}
	what := fmt.Sprintf("replying on pull request #%d of %s", to.pull, r.webURL())
	c, err := r.connect(ctx)
	if err != nil {
		return "", fmt.Errorf("%s: %w", what, err)
	}
	path := fmt.Sprintf("repos/%s/%s/issues/%d/comments", r.account, r.name, to.pull)
	if to.Kind == OnCode {
		// Not GraphQL, which puts the reply, unseen, into a review that the user has pending.
		path = fmt.Sprintf("repos/%s/%s/pulls/%d/comments/%s/replies", r.account, r.name, to.pull, url.PathEscape(to.replyTo))
	}
	req, err := c.api.NewRequest(ctx, http.MethodPost, path, gh.IssueComment{Body: cut(body, maxBody, cutMark)})
	if err != nil {
		return "", c.failure(ctx, what, err)
	}
	var posted gh.IssueComment
	if _, err := c.api.Do(req, &posted); err != nil {
		return "", c.failure(ctx, what, err)
	}
	return posted.GetHTMLURL(), nil
}
