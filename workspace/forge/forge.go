// Package forge is what Muster needs of a service that hosts repositories and
// reviews: the interface [Repo], and the values that pass through it. Packages
// github and gitlab implement it. A merge request is called a pull request here.
package forge

import (
	"context"
	"errors"
)

// Repo is a repository on a forge. Its failures are infra failures, and hold no token.
type Repo interface {
	// Publish opens the pull request of a branch, or updates the one that the branch
	// has. It never makes a second, so it is safe to repeat after a crash.
	Publish(ctx context.Context, pr PullRequest) (Published, error)
	// Discussion reads all of a branch's open pull request, resolved threads too.
	// If there is none, the error matches [ErrNotOpen].
	Discussion(ctx context.Context, branch string) (Discussion, error)
	// Reply posts Markdown to a thread that Discussion gave, and returns the new
	// comment's URL. Each call posts: after an error, look before calling again.
	Reply(ctx context.Context, to Thread, body string) (url string, err error)
}

// ErrBase means that the forge has no branch by the name of [PullRequest.Base].
var ErrBase = errors.New("the base is not a branch of the repository")

// PullRequest is what the pull request of a branch should say.
type PullRequest struct {
	// Head is the branch, which has been pushed.
	Head string
	// Base is the branch to merge into, used only to open the pull request.
	// The default is the repository's default branch.
	Base string
	// Title and Body are cut to the forge's limits.
	Title, Body string
	// Draft means that the work is not complete.
	Draft bool
}

// Published is a pull request as it now stands.
type Published struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	// Created is false if the pull request was there already.
	Created bool `json:"created"`
	Draft   bool `json:"draft"`
	// Closed means that someone closed or merged it, and it was left alone.
	Closed bool `json:"closed"`
}
