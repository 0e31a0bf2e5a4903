package gitlab

import (
	"context"
	"net/http"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/oauth2"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace/internal/hosted"
)

// GitLab's limits, in characters. That of a text is a million bytes, which so many cannot pass.
const (
	maxTitle = 255
	maxText  = 250_000
)

// client is a project's API, with a token that is kept for one call of a [Repo].
type client struct {
	*Repo
	api    *gl.Client
	secret string
}

func (r *Repo) connect(ctx context.Context) (client, error) {
	token, err := r.tokens.Get(ctx)
	if err != nil {
		return client{}, err
	}
	// As a bearer, an access token and an OAuth token both work.
	auth := gl.OAuthTokenSource{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	// The library would post a comment again whose answer was lost.
	api, err := gl.NewAuthSourceClient(auth, gl.WithBaseURL(r.root), gl.WithHTTPClient(r.http), gl.WithoutRetries(), gl.WithRequestOptions(gl.WithContext(ctx)))
	return client{r, api, token}, err
}

// failure keeps only the text of err, since its chain holds the request and so the token.
func (c client) failure(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return fault.Errorf(fault.Infra, "%s: %w", what, ctx.Err())
	}
	why := hosted.Quote(err.Error(), c.secret)
	switch gl.StatusCode(err) {
	case http.StatusUnauthorized:
		why = "the token is wrong or has expired (" + why + ")"
	case http.StatusForbidden, http.StatusNotFound:
		why = "the token needs the scope api, and the role Developer in that project (" + why + ")"
	}
	return fault.Errorf(fault.Infra, "%s: %s", what, why)
}

// find returns a branch's open merge request, else its newest, else nil.
func (c client) find(branch string) (newest *gl.BasicMergeRequest, err error) {
	options := &gl.ListProjectMergeRequestsOptions{SourceBranch: &branch, ListOptions: gl.ListOptions{PerPage: 100}}
	list, _, err := c.api.MergeRequests.ListProjectMergeRequests(c.path, options)
	for _, mr := range list {
		// A fork may have a branch of the same name.
		if mr.SourceBranch != branch || mr.SourceProjectID != mr.TargetProjectID {
			continue
		}
		if isOpen(mr) {
			return mr, nil
		}
		if newest == nil {
			newest = mr
		}
	}
	return newest, err
}

func isOpen(mr *gl.BasicMergeRequest) bool { return mr.State == "opened" }

// inert returns Markdown that fits, and has no quick action. Code blocks get the
// space too, as GitLab's idea of where one ends has not always been Markdown's.
func inert(text string) *string {
	text = strings.ReplaceAll("\n"+strings.ReplaceAll(text, "\r", ""), "\n/", "\n /")[1:]
	if strings.HasPrefix(strings.TrimSpace(text), "/") { // GitLab may trim the text first
		text = "&#8203;" + text
	}
	return hosted.Cut(text, maxText, "\n\n… (cut to GitLab's limit)")
}
