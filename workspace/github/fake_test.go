package github

import (
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v88/github"
	"github.com/stretchr/testify/assert"
)

const (
	fakeToken    = "ghs_hunter2"
	appID        = 7
	installation = 42
)

// fake is a GitHub Enterprise server with one repository, acme/app. It ignores
// the filter of a list, which is the worst that a server can do with one.
type fake struct {
	*httptest.Server
	t  *testing.T
	mu sync.Mutex

	appKey     *rsa.PublicKey
	noDrafts   bool
	loseAnswer bool // a pull request is made, and the answer is an error
	pulls      []*gh.PullRequest
	scopes     []string
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t}
	mux := http.NewServeMux()
	route := func(pattern string, allowed func(bearer string) bool, answer func(*http.Request) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			code, body := refusal(http.StatusUnauthorized, fmt.Sprintf("Bad credentials %.20s", bearer))
			if allowed(bearer) {
				code, body = answer(r)
			}
			w.WriteHeader(code)
			assert.NoError(t, json.NewEncoder(w).Encode(body))
		})
	}
	isToken := func(bearer string) bool { return bearer == fakeToken }
	route("GET /api/v3/repos/acme/app/installation", f.isApp, func(*http.Request) (int, any) {
		return http.StatusOK, gh.Installation{ID: new(int64(installation))}
	})
	route("POST /api/v3/app/installations/42/access_tokens", f.isApp, func(r *http.Request) (int, any) {
		f.scopes = append(f.scopes, string(decode[json.RawMessage](t, r)))
		return http.StatusCreated, gh.InstallationToken{Token: new(fakeToken)}
	})
	route("GET /api/v3/repos/acme/app", isToken, func(*http.Request) (int, any) {
		return http.StatusOK, gh.Repository{DefaultBranch: new("trunk")}
	})
	route("GET /api/v3/repos/acme/app/pulls", isToken, f.list)
	route("POST /api/v3/repos/acme/app/pulls", isToken, f.create)
	route("PATCH /api/v3/repos/acme/app/pulls/{number}", isToken, f.edit)
	route("POST /api/graphql", isToken, f.markReady)
	f.Server = httptest.NewServer(mux)
	t.Cleanup(f.Close)
	return f
}

func decode[T any](t *testing.T, r *http.Request) (v T) {
	assert.NoError(t, json.NewDecoder(r.Body).Decode(&v))
	return v
}

func refusal(code int, message string) (int, any) { return code, map[string]string{"message": message} }

func (f *fake) isApp(bearer string) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(bearer, &claims, func(*jwt.Token) (any, error) { return f.appKey, nil })
	return err == nil && claims.Issuer == fmt.Sprint(appID)
}

func (f *fake) add(head, base string, headRepo int64) *gh.PullRequest {
	n := len(f.pulls) + 1
	pr := &gh.PullRequest{
		Number: &n, NodeID: new(fmt.Sprint("PR_", n)), HTMLURL: new(fmt.Sprint(f.URL, "/acme/app/pull/", n)), State: new("open"),
		Head: &gh.PullRequestBranch{Ref: &head, Repo: &gh.Repository{ID: &headRepo}},
		Base: &gh.PullRequestBranch{Ref: &base, Repo: &gh.Repository{ID: new(int64(1))}},
	}
	f.pulls = append(f.pulls, pr)
	return pr
}

func (f *fake) list(r *http.Request) (int, any) {
	assert.Equal(f.t, "acme:muster/run-1", r.FormValue("head"))
	return http.StatusOK, slices.DeleteFunc(slices.Clone(f.pulls), func(pr *gh.PullRequest) bool {
		return pr.GetState() != "open" && r.FormValue("state") != "all"
	})
}

func (f *fake) create(r *http.Request) (int, any) {
	req := decode[gh.NewPullRequest](f.t, r)
	switch {
	case req.GetBase() == "v1.0.0":
		return http.StatusUnprocessableEntity, gh.ErrorResponse{Message: "Validation Failed", Errors: []gh.Error{{Resource: "PullRequest", Field: "base", Code: "invalid"}}}
	case req.GetDraft() && f.noDrafts:
		return refusal(http.StatusUnprocessableEntity, "Draft pull requests are not supported in this repository.")
	case req.GetBase() != "trunk" || utf8.RuneCountInString(req.GetBody()) > 65536 || utf8.RuneCountInString(req.GetTitle()) > 256:
		return refusal(http.StatusUnprocessableEntity, "Validation Failed")
	case slices.ContainsFunc(f.pulls, func(pr *gh.PullRequest) bool {
		return pr.GetState() == "open" && pr.Head.GetRef() == req.GetHead() && pr.Head.Repo.GetID() == 1
	}):
		return refusal(http.StatusUnprocessableEntity, "A pull request already exists")
	}
	pr := f.add(req.GetHead(), req.GetBase(), 1)
	pr.Title, pr.Body, pr.Draft = req.Title, req.Body, req.Draft
	if f.loseAnswer {
		return refusal(http.StatusBadGateway, "Server Error")
	}
	return http.StatusCreated, pr
}

func (f *fake) edit(r *http.Request) (int, any) {
	req := decode[gh.PullRequest](f.t, r)
	for _, pr := range f.pulls {
		if fmt.Sprint(pr.GetNumber()) == r.PathValue("number") {
			pr.Title, pr.Body = req.Title, req.Body
			return http.StatusOK, pr
		}
	}
	return refusal(http.StatusNotFound, "Not Found")
}

func (f *fake) markReady(r *http.Request) (int, any) {
	req := decode[struct {
		Query     string
		Variables map[string]string
	}](f.t, r)
	for _, pr := range f.pulls {
		if pr.GetNodeID() == req.Variables["id"] && strings.Contains(req.Query, "markPullRequestReadyForReview") {
			pr.Draft = new(false)
			return http.StatusOK, struct{}{}
		}
	}
	return http.StatusOK, json.RawMessage(`{"errors":[{"message":"Could not resolve to a node"}]}`)
}
