package github

import (
	"context"
	"errors"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v88/github"
)

// client is a repository's API, with a token that is kept for one call of a [Repo].
type client struct {
	*Repo
	api    *gh.Client
	secret string
}

func (r *Repo) connect(ctx context.Context) (client, error) {
	token, err := r.tokens.Get(ctx)
	if err != nil {
		return client{}, err
	}
	api, err := gh.NewClient(gh.WithHTTPClient(r.http), gh.WithURLs(&r.root, nil), gh.WithAuthToken(token))
	return client{r, api, token}, err
}

func (c client) failure(ctx context.Context, what string, err error) error {
	hints := map[int]string{
		http.StatusUnauthorized: "the token is wrong or has expired",
		http.StatusNotFound:     "the token needs write access to the repository's pull requests",
	}
	if refusesField(err, "user_id") {
		hints[http.StatusUnprocessableEntity] = "the token's user has a review pending: submit or discard it"
	}
	return failure(ctx, what, err, c.secret, hints)
}

// find returns a branch's open pull request, else its newest, else nil.
func (c client) find(ctx context.Context, branch string) (newest *gh.PullRequest, err error) {
	list, _, err := c.api.PullRequests.List(ctx, c.account, c.name, &gh.PullRequestListOptions{
		State: "all", Head: c.account + ":" + branch, ListOptions: gh.ListOptions{PerPage: 100},
	})
	for _, pr := range list {
		// The filter is not trusted: editing someone else's pull request cannot be undone.
		if head := pr.GetHead(); head.GetRef() != branch || head.GetRepo().GetID() != pr.GetBase().GetRepo().GetID() {
			continue
		}
		if pr.GetState() == "open" {
			return pr, nil
		}
		if newest == nil {
			newest = pr
		}
	}
	return newest, err
}

// graphQLURL is /graphql on an API's own host, and /api/graphql on an Enterprise Server.
func (r *Repo) graphQLURL() string { return strings.TrimSuffix(r.root, "v3/") + "graphql" }

type variables struct {
	ID    string `json:"id"`
	After string `json:"after,omitempty"`
}

// graphQL returns a query's data. An answer with errors is a failure even if it
// has data, since what is missing cannot be known.
func graphQL[T any](ctx context.Context, c client, query string, vars variables) (T, error) {
	var answer struct {
		Data   T
		Errors []struct{ Message string }
	}
	req, err := c.api.NewRequest(ctx, http.MethodPost, c.graphQLURL(), struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{query, vars})
	if err != nil {
		return answer.Data, err
	}
	_, err = c.api.Do(req, &answer)
	if err == nil && len(answer.Errors) > 0 {
		err = errors.New(answer.Errors[0].Message)
	}
	return answer.Data, err
}

// connection is one page of a GraphQL list.
type connection[T any] struct {
	Nodes    []T
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// allPages returns the nodes after a cursor, of the connection that query calls "page".
func allPages[T any](ctx context.Context, c client, query string, vars variables) ([]T, error) {
	var nodes []T
	for {
		data, err := graphQL[struct{ Node struct{ Page *connection[T] } }](ctx, c, query, vars)
		if err != nil {
			return nil, err
		}
		page := data.Node.Page
		if page == nil {
			return nil, errors.New("the answer lacks the list that was asked for")
		}
		nodes = append(nodes, page.Nodes...)
		if !page.PageInfo.HasNextPage {
			return nodes, nil
		}
		if page.PageInfo.EndCursor == vars.After {
			return nil, errors.New("the server gives the same page again")
		}
		vars.After = page.PageInfo.EndCursor
	}
}
