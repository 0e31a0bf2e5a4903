package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v88/github"

	"github.com/muster/muster/workspace/forge"
)

// Only GraphQL says which threads are resolved, and who edited a comment.
const (
	pageInfo        = `pageInfo { hasNextPage endCursor }`
	codeComments    = pageInfo + ` nodes { ...comment url state fullDatabaseId diffHunk }`
	commentFragment = ` fragment comment on Comment {
		id body viewerDidAuthor lastEditedAt author { __typename login } editor { __typename login } ... on Minimizable { isMinimized } }`

	threadsQuery = `query($id: ID!, $after: String) { node(id: $id) { ... on PullRequest {
		page: reviewThreads(first: 50, after: $after) { ` + pageInfo + ` nodes {
			id isResolved isOutdated path line startLine originalLine originalStartLine
			comments(first: 20) { ` + codeComments + ` } } } } } }` + commentFragment
	threadQuery = `query($id: ID!, $after: String) { node(id: $id) { ... on PullRequestReviewThread {
		page: comments(first: 100, after: $after) { ` + codeComments + ` } } } }` + commentFragment
	reviewsQuery = `query($id: ID!, $after: String) { node(id: $id) { ... on PullRequest {
		page: reviews(first: 100, after: $after) { ` + pageInfo + ` nodes { ...comment url state } } } } }` + commentFragment
	conversationQuery = `query($id: ID!, $after: String) { node(id: $id) { ... on PullRequest {
		page: comments(first: 100, after: $after) { ` + pageInfo + ` nodes { ...comment url } } } } }` + commentFragment
)

type threadNode struct {
	ID, Path                                         string
	IsResolved, IsOutdated                           bool
	Line, StartLine, OriginalLine, OriginalStartLine int
	Comments                                         connection[commentNode]
}

// commentNode is a comment of either kind, or a review.
type commentNode struct {
	ID, URL, Body, State, LastEditedAt string
	FullDatabaseID, DiffHunk           string
	ViewerDidAuthor, IsMinimized       bool
	Author, Editor                     actor
}

// actor is zero for a deleted account.
type actor struct {
	Type  string `json:"__typename"`
	Login string
}

// reader is one call of Discussion.
type reader struct {
	client
	pull    *gh.PullRequest
	writers map[string]bool // by login, for those who have been looked up
}

func (r reader) threads(ctx context.Context) ([]forge.Thread, error) {
	var all []forge.Thread
	for _, read := range []func(context.Context) ([]forge.Thread, error){r.onCode, r.reviews, r.conversation} {
		threads, err := read(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, threads...)
	}
	return all, nil
}

func (r reader) onCode(ctx context.Context) (threads []forge.Thread, err error) {
	nodes, err := allPages[threadNode](ctx, r.client, threadsQuery, variables{ID: r.pull.GetNodeID()})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		comments := node.Comments.Nodes
		if page := node.Comments.PageInfo; page.HasNextPage {
			rest, err := allPages[commentNode](ctx, r.client, threadQuery, variables{ID: node.ID, After: page.EndCursor})
			if err != nil {
				return nil, err
			}
			comments = append(comments, rest...)
		}
		if len(comments) == 0 {
			continue
		}
		t := forge.Thread{
			ID: node.ID, Kind: forge.OnCode, Resolved: node.IsResolved, Outdated: node.IsOutdated,
			Path: node.Path, StartLine: node.StartLine, Line: node.Line, Hunk: comments[0].DiffHunk, ReplyTo: comments[0].FullDatabaseID,
		}
		if t.Line == 0 {
			t.StartLine = node.OriginalStartLine
			t.Line = node.OriginalLine
		}
		t, err = r.withComments(ctx, t, comments...)
		if err != nil {
			return nil, err
		}
		threads = append(threads, t)
	}
	return threads, nil
}

func (r reader) reviews(ctx context.Context) (threads []forge.Thread, err error) {
	nodes, err := allPages[commentNode](ctx, r.client, reviewsQuery, variables{ID: r.pull.GetNodeID()})
	if err != nil {
		return nil, err
	}
	for i, node := range nodes {
		// Each comment on code belongs to a review, which mostly has no text.
		if strings.TrimSpace(node.Body) == "" {
			continue
		}
		t := forge.Thread{Kind: forge.Remark, Resolved: node.State == "DISMISSED"}
		if node.State == "CHANGES_REQUESTED" {
			t.Kind = forge.ChangeRequest
			// An approval becomes DISMISSED when a push makes it stale.
			t.Resolved = slices.ContainsFunc(nodes[i+1:], func(later commentNode) bool {
				return later.Author == node.Author && (later.State == "APPROVED" || later.State == "DISMISSED")
			})
		}
		t, err = r.withComments(ctx, t, node)
		if err != nil {
			return nil, err
		}
		threads = append(threads, t)
	}
	return threads, nil
}

func (r reader) conversation(ctx context.Context) (threads []forge.Thread, err error) {
	nodes, err := allPages[commentNode](ctx, r.client, conversationQuery, variables{ID: r.pull.GetNodeID()})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		t, err := r.withComments(ctx, forge.Thread{Kind: forge.Remark}, node)
		if err != nil {
			return nil, err
		}
		threads = append(threads, t)
	}
	return threads, nil
}

// withComments completes a thread. One that has no id takes that of its comment.
func (r reader) withComments(ctx context.Context, t forge.Thread, nodes ...commentNode) (forge.Thread, error) {
	t.ID = cmp.Or(t.ID, nodes[0].ID)
	t.Number = r.pull.GetNumber()
	for _, node := range nodes {
		doubt, err := r.doubt(ctx, node)
		if err != nil {
			return forge.Thread{}, err
		}
		t.Comments = append(t.Comments, forge.Comment{
			ID: node.ID, URL: node.URL, Author: node.Author.Login, Body: node.Body, Own: node.ViewerDidAuthor, Doubt: doubt,
		})
	}
	return t, nil
}

func (r reader) doubt(ctx context.Context, c commentNode) (forge.Doubt, error) {
	switch {
	case c.State == "PENDING":
		return forge.Unsubmitted, nil
	case c.IsMinimized:
		return forge.Hidden, nil
	case c.Author == actor{}:
		return forge.DeletedAuthor, nil
	case !c.Author.isPerson():
		return forge.NotAPerson, nil
	}
	if writes, err := r.canWrite(ctx, c.Author); !writes {
		return forge.NoWriteAccess, err
	}
	if c.LastEditedAt == "" {
		return "", nil
	}
	if writes, err := r.canWrite(ctx, c.Editor); !writes {
		return forge.EditedByOthers, err
	}
	return "", nil
}

// isPerson is false for a bot, whose login here lacks "[bot]" and so may be that
// of a user, and for the placeholder that an import leaves.
func (a actor) isPerson() bool { return a.Type == "User" }

// canWrite asks for the permission itself. A comment's authorAssociation is
// MEMBER or COLLABORATOR for someone who can only read, too.
func (r reader) canWrite(ctx context.Context, a actor) (bool, error) {
	if !a.isPerson() {
		return false, nil
	}
	if writes, known := r.writers[a.Login]; known {
		return writes, nil
	}
	level, _, err := r.api.Repositories.GetPermissionLevel(ctx, r.account, r.name, a.Login)
	if err != nil && status(err) != http.StatusNotFound {
		return false, fmt.Errorf("asking whether %s can write: %w", a.Login, err)
	}
	// Every role, a custom one too, is given as admin, write, read or none.
	r.writers[a.Login] = level.GetPermission() == "admin" || level.GetPermission() == "write"
	return r.writers[a.Login], nil
}
