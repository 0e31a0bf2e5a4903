package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/workspace/forge"
)

func reviewed(t *testing.T) (*githubtest.Server, *Repo) {
	f := serve(t, githubtest.Config{})
	f.AddPull(githubtest.Pull{Head: finished.Head})
	f.Grant("ana", "write")
	return f, repoAt(t, f.Repo, fakeToken)
}

func threadsOf(t *testing.T, r *Repo) []forge.Thread {
	t.Helper()
	d, err := r.Discussion(t.Context(), finished.Head)
	require.NoError(t, err)
	return d.Threads
}

func TestOnlyAWritersWordIsFreeOfDoubt(t *testing.T) {
	f, r := reviewed(t)
	for login, role := range map[string]string{"root": "admin", "mia": "maintain", "tom": "triage", "renamed": ""} {
		f.Grant(login, role)
	}
	want := map[githubtest.Comment]forge.Doubt{
		{Author: "ana"}:                             "",
		{Author: "root"}:                            "",
		{Author: "mia"}:                             "",
		{Author: githubtest.Viewer}:                 "",
		{Author: "ana", Editor: "ana"}:              "",
		{Author: "ana", Editor: "root"}:             "",
		{Author: "tom"}:                             forge.NoWriteAccess,
		{Author: "stranger"}:                        forge.NoWriteAccess,
		{Author: "renamed"}:                         forge.NoWriteAccess,
		{Author: "stranger", Editor: "ana"}:         forge.NoWriteAccess,
		{Author: "ana[bot]"}:                        forge.NotAPerson,
		{Author: githubtest.Deleted}:                forge.DeletedAuthor,
		{Author: "ana", Editor: "tom"}:              forge.EditedByOthers,
		{Author: "ana", Editor: "ana[bot]"}:         forge.EditedByOthers,
		{Author: "ana", Editor: githubtest.Deleted}: forge.EditedByOthers,
		{Author: "ana", Hidden: true}:               forge.Hidden,
		{Author: githubtest.Viewer, Pending: true}:  forge.Unsubmitted,
	}
	var written []githubtest.Comment
	for c := range want {
		written = append(written, c)
	}
	f.AddThread(1, githubtest.Thread{Path: "a.go", Comments: written})

	comments := threadsOf(t, r)[0].Comments
	require.Len(t, comments, len(written))
	for i, c := range comments {
		assert.Equal(t, want[written[i]], c.Doubt, "%+v", written[i])
		assert.Equal(t, written[i].Author == githubtest.Viewer, c.Own)
	}
}

func TestDiscussionHasEveryPageOfEveryKind(t *testing.T) {
	f, r := reviewed(t)
	by := func(author, body string) githubtest.Comment { return githubtest.Comment{Author: author, Body: body} }
	f.AddThread(1, githubtest.Thread{Path: "a.go", StartLine: 3, Line: 5, Hunk: "+a", Comments: []githubtest.Comment{by("ana", "lines")}})
	f.AddThread(1, githubtest.Thread{Path: "b.go", Resolved: true, Comments: []githubtest.Comment{by("ana", "file")}})
	f.AddThread(1, githubtest.Thread{Path: "c.go", StartLine: 8, Line: 9, Outdated: true, Comments: []githubtest.Comment{by("ana", "old")}})
	f.AddReview(1, "CHANGES_REQUESTED", by("ana", "stands"))
	f.AddReview(1, "CHANGES_REQUESTED", by("bo", "withdrawn"))
	f.AddReview(1, "COMMENTED", by("ana", ""))
	f.AddReview(1, "DISMISSED", by("cy", "dismissed"))
	f.AddReview(1, "APPROVED", by("bo", "fine"))
	for _, body := range []string{"one", "two", "three"} {
		f.AddComment(1, by("ana", body))
	}

	var got []string
	for _, th := range threadsOf(t, r) {
		got = append(got, fmt.Sprintf("%s %s resolved=%t %s:%d-%d outdated=%t %q",
			th.Kind, th.Comments[0].Body, th.Resolved, th.Path, th.StartLine, th.Line, th.Outdated, th.Hunk))
	}
	assert.Equal(t, []string{
		`code lines resolved=false a.go:3-5 outdated=false "+a"`,
		`code file resolved=true b.go:0-0 outdated=false ""`,
		`code old resolved=false c.go:8-9 outdated=true ""`,
		`change_request stands resolved=false :0-0 outdated=false ""`,
		`change_request withdrawn resolved=true :0-0 outdated=false ""`,
		`remark dismissed resolved=true :0-0 outdated=false ""`,
		`remark fine resolved=false :0-0 outdated=false ""`,
		`remark one resolved=false :0-0 outdated=false ""`,
		`remark two resolved=false :0-0 outdated=false ""`,
		`remark three resolved=false :0-0 outdated=false ""`,
	}, got)
}

func TestReply(t *testing.T) {
	f, r := reviewed(t)
	id := f.AddThread(1, githubtest.Thread{Path: "a.go", Comments: []githubtest.Comment{{Author: "ana", Body: "a"}, {Author: "ana", Body: "b"}}})
	f.AddReview(1, "CHANGES_REQUESTED", githubtest.Comment{Author: "ana", Body: "c"})
	threads := threadsOf(t, r)
	for _, th := range threads {
		address, err := r.Reply(t.Context(), th, "to "+string(th.Kind))
		require.NoError(t, err)
		assert.Contains(t, address, "/pull/1#")
	}
	assert.Equal(t, []string{"to code"}, f.Replies(id))
	assert.Equal(t, []string{"to change_request"}, f.ConversationReplies(1))

	f.AddReview(1, "PENDING", githubtest.Comment{Author: githubtest.Viewer})
	_, err := r.Reply(t.Context(), threads[0], "unseen")
	assert.ErrorContains(t, err, "submit or discard it")
	_, err = r.Reply(t.Context(), forge.Thread{ID: threads[0].ID}, "made up")
	assert.ErrorContains(t, err, "that Discussion returned")
}

func TestDiscussionFailsRatherThanGuess(t *testing.T) {
	f, _ := reviewed(t)
	f.AddComment(1, githubtest.Comment{Author: "ana", Body: "a"})
	target, err := url.Parse(f.URL)
	require.NoError(t, err)
	for want, broken := range map[string]struct {
		path   string
		status int
		body   string
	}{
		"whether ana can write": {"/permission", http.StatusForbidden, `{"message": "Must have push access"}`},
		"rate limit":            {"/graphql", http.StatusOK, `{"data": {"node": {"page": {}}}, "errors": [{"message": "rate limit for ` + fakeToken + `"}]}`},
		"lacks the list":        {"/graphql", http.StatusOK, `{"data": {"node": null}}`},
		"same page again":       {"/graphql", http.StatusOK, `{"data": {"node": {"page": {"pageInfo": {"hasNextPage": true, "endCursor": "x"}}}}}`},
	} {
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, broken.path) {
				httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
				return
			}
			w.WriteHeader(broken.status)
			fmt.Fprint(w, broken.body)
		}))
		t.Cleanup(front.Close)
		_, err := repoAt(t, front.URL+"/acme/app", fakeToken).Discussion(t.Context(), finished.Head)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
		assert.NotContains(t, err.Error(), fakeToken)
	}
}

func TestGraphQLURL(t *testing.T) {
	for repo, want := range map[string]string{
		"https://github.com/a/b":   "https://api.github.com/graphql",
		"https://acme.ghe.com/a/b": "https://api.acme.ghe.com/graphql",
		"https://git.example/a/b":  "https://git.example/api/graphql",
	} {
		assert.Equal(t, want, repoAt(t, repo, "").graphQLURL())
	}
}
