package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	gh "github.com/google/go-github/v88/github"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace/internal/hosted"
)

// location is a repository on a GitHub server.
type location struct {
	server        string // scheme and host of the server's web pages
	account, name string
}

var repoPath = regexp.MustCompile(`^/([\w.-]+)/([\w.-]+)$`)

func locate(repo string) (location, error) {
	u, err := hosted.Locate(repo)
	if err != nil {
		return location{}, err
	}
	parts := repoPath.FindStringSubmatch(u.Path)
	if parts == nil {
		return location{}, fmt.Errorf("%s is not a GitHub repository: its path must be account/name", u)
	}
	return location{serverOf(u), parts[1], parts[2]}, nil
}

func serverOf(u *url.URL) string {
	switch {
	case u.Hostname() == "ssh.github.com" || u.Hostname() == "www.github.com":
		return "https://github.com"
	case u.Scheme == "ssh":
		return "https://" + strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	return u.Scheme + "://" + u.Host
}

func (l location) webURL() string { return l.server + "/" + l.account + "/" + l.name }

// apiRoot returns the root of a server's REST API, or override if that is set.
func apiRoot(server, override string) (string, error) {
	usual := server + "/api/v3"
	if host := strings.TrimPrefix(server, "https://"); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		usual = "https://api." + host
	}
	root, err := hosted.Endpoint(cmp.Or(override, usual))
	if err != nil {
		return "", fmt.Errorf("the URL of GitHub's API: %w", err)
	}
	return strings.TrimSuffix(root.String(), "/") + "/", nil
}

func status(err error) int {
	if e, ok := errors.AsType[*gh.ErrorResponse](err); ok && e.Response != nil {
		return e.Response.StatusCode
	}
	return 0
}

// refusesField reports whether GitHub named a field of a request as what is wrong with it.
func refusesField(err error, field string) bool {
	e, ok := errors.AsType[*gh.ErrorResponse](err)
	return ok && slices.ContainsFunc(e.Errors, func(detail gh.Error) bool { return detail.Field == field })
}

// failure keeps only the text of err, since its chain holds the request and so
// the token. hints says what to do about a status.
func failure(ctx context.Context, what string, err error, token string, hints map[int]string) error {
	if ctx.Err() != nil {
		return fault.Errorf(fault.Infra, "%s: %w", what, ctx.Err())
	}
	why := hosted.Quote(err.Error(), token)
	code := status(err)
	if code == http.StatusForbidden {
		code = http.StatusNotFound // GitHub gives either for what a caller may not do
	}
	if hint := hints[code]; hint != "" {
		why = hint + " (" + why + ")"
	}
	return fault.Errorf(fault.Infra, "%s: %s", what, why)
}
