package github

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/forge"
)

const fakeToken = "ghs_hunter2"

var finished = PullRequest{Head: "muster/run-1", Title: "Accept\nIEC units", Body: "evidence"}

func repoAt(t *testing.T, url, token string) *Repo {
	r, err := NewRepo(RepoConfig{URL: url, Credentials: workspace.Token(url, token)})
	require.NoError(t, err)
	return r
}

func serve(t *testing.T, cfg githubtest.Config) *githubtest.Server {
	cfg.Token = fakeToken
	cfg.Branches = []string{"trunk"}
	return githubtest.New(t, cfg)
}

func publish(t *testing.T, f *githubtest.Server, pr PullRequest) Published {
	t.Helper()
	result, err := repoAt(t, f.Repo, fakeToken).Publish(t.Context(), pr)
	require.NoError(t, err)
	return result
}

func TestResumeUpdatesTheOnePullRequest(t *testing.T) {
	f := serve(t, githubtest.Config{})
	f.AddPull(githubtest.Pull{Head: "feature"})
	f.AddPull(githubtest.Pull{Head: finished.Head, Fork: true})
	draft := PullRequest{Head: finished.Head, Title: "half", Draft: true}
	url := "https://github.example/acme/app/pull/3"
	assert.Equal(t, Published{Number: 3, URL: url, Created: true, Draft: true}, publish(t, f, draft))
	assert.Equal(t, Published{Number: 3, URL: url, Draft: true}, publish(t, f, draft))
	assert.Equal(t, Published{Number: 3, URL: url}, publish(t, f, finished))

	assert.Equal(t, []githubtest.Pull{
		{Head: "feature"},
		{Head: finished.Head, Fork: true},
		{Head: finished.Head, Base: "trunk", Title: "Accept IEC units", Body: "evidence"},
	}, f.Pulls())
}

func TestRivalsAndLostAnswersMakeOnePullRequest(t *testing.T) {
	f := serve(t, githubtest.Config{})
	f.LoseAnswers(true)
	r := repoAt(t, f.URL+"/acme/app", fakeToken)
	var rivals errgroup.Group
	for range 6 {
		rivals.Go(func() error {
			result, err := r.Publish(t.Context(), finished)
			assert.Equal(t, 1, result.Number)
			return err
		})
	}
	require.NoError(t, rivals.Wait())
	assert.Len(t, f.Pulls(), 1)
}

func TestClosedPullRequestIsLeftAlone(t *testing.T) {
	f := serve(t, githubtest.Config{})
	f.AddPull(githubtest.Pull{Head: finished.Head, Closed: true})
	assert.True(t, publish(t, f, finished).Closed)
	require.Len(t, f.Pulls(), 1)
	assert.Empty(t, f.Pulls()[0].Title)
}

func TestRepositoryWithoutDrafts(t *testing.T) {
	f := serve(t, githubtest.Config{NoDrafts: true})
	assert.False(t, publish(t, f, PullRequest{Head: finished.Head, Title: "half", Draft: true}).Draft)
	assert.Equal(t, "Draft: half", f.Pulls()[0].Title)
	publish(t, f, finished)
	assert.Equal(t, "Accept IEC units", f.Pulls()[0].Title)
}

func TestABaseThatIsNoBranchHasItsOwnError(t *testing.T) {
	f := serve(t, githubtest.Config{})
	_, err := repoAt(t, f.URL+"/acme/app", fakeToken).Publish(t.Context(), PullRequest{Head: finished.Head, Base: "v1.0.0", Title: "half", Draft: true})
	assert.ErrorIs(t, err, forge.ErrBase)
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	assert.Empty(t, f.Pulls())
}

func TestLongTextIsCut(t *testing.T) {
	f := serve(t, githubtest.Config{})
	publish(t, f, PullRequest{Head: finished.Head, Title: strings.Repeat("é", 300), Body: strings.Repeat("é", 70_000)})
	assert.True(t, strings.HasSuffix(f.Pulls()[0].Body, "é\n\n… (cut to GitHub's limit)"))
}

func TestSSHRepositoryUsesTheTokenOfEitherURL(t *testing.T) {
	f := serve(t, githubtest.Config{})
	for _, tokenURL := range []string{"git@git.example:acme/app.git", "https://git.example"} {
		r, err := NewRepo(RepoConfig{URL: "git@git.example:acme/app.git", APIURL: f.URL + "/api/v3", Credentials: workspace.Token(tokenURL, fakeToken)})
		require.NoError(t, err)
		_, err = r.Publish(t.Context(), finished)
		require.NoError(t, err)
	}
}

func TestPublishFailuresSayWhich(t *testing.T) {
	f, down := serve(t, githubtest.Config{}), serve(t, githubtest.Config{})
	down.Close()
	redirect := httptest.NewServer(http.RedirectHandler(f.URL+"/api/v3/repos/acme/app/pulls", http.StatusTemporaryRedirect))
	defer redirect.Close()
	intoItself := finished
	intoItself.Head = "trunk"
	for want, r := range map[string]*Repo{
		"wrong or has expired": repoAt(t, f.URL+"/acme/app", "old-hunter2"),
		"needs write access":   repoAt(t, f.URL+"/acme/private", fakeToken),
		"MUSTER_GIT_TOKEN":     repoAt(t, f.URL+"/acme/app", ""),
		"Validation Failed":    repoAt(t, f.URL+"/acme/app", fakeToken),
		"connection refused":   repoAt(t, down.URL+"/acme/app", fakeToken),
		"307":                  repoAt(t, redirect.URL+"/acme/app", fakeToken),
	} {
		_, err := r.Publish(t.Context(), intoItself)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPIRoot(t *testing.T) {
	for url, want := range map[string]string{
		"https://github.com/a/b.git":           "https://api.github.com/",
		"git@github.com:a/b":                   "https://api.github.com/",
		"ssh://git@ssh.github.com:443/a/b.git": "https://api.github.com/",
		"https://acme.ghe.com/a/b":             "https://api.acme.ghe.com/",
		"https://git.example:8443/a/b":         "https://git.example:8443/api/v3/",
		"ssh://git@git.example:2222/a/b":       "https://git.example/api/v3/",
	} {
		assert.Equal(t, want, repoAt(t, url, "").root, url)
	}
	for server, want := range map[string]string{"https://github.com": "https://api.github.com/", "https://git.example": "https://git.example/api/v3/"} {
		r, err := NewRepo(RepoConfig{URL: "git@work:a/b", Server: server, Credentials: workspace.Token(server, "")})
		require.NoError(t, err)
		assert.Equal(t, want, r.root)
	}
	for url, want := range map[string]string{"http://git.example/a/b": "loopback only", "https://git.example/a/b/c": "account/name"} {
		_, err := NewRepo(RepoConfig{URL: url})
		assert.ErrorContains(t, err, want)
	}
}

func TestApp(t *testing.T) {
	ctx := t.Context()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	f := serve(t, githubtest.Config{AppKey: &key.PublicKey})
	cfg := AppConfig{
		ID: githubtest.AppID, Server: f.URL,
		PrivateKey: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		Installation: func(_ context.Context, owner string) (int64, error) {
			return map[string]int64{"acme": githubtest.Installation, "other": 43}[owner], nil
		},
	}
	app, err := NewApp(cfg)
	require.NoError(t, err)
	url := f.URL + "/acme/app.git"

	got, err := app.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: url})
	require.NoError(t, err)
	assert.Equal(t, fakeToken, got.Token)
	r, err := NewRepo(RepoConfig{URL: url, Owner: "acme", Credentials: app})
	require.NoError(t, err)
	_, err = r.Publish(ctx, finished)
	require.NoError(t, err)

	got, err = app.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: "https://git.example/acme/app"})
	require.NoError(t, err)
	assert.Empty(t, got.Token, "another server gets no token")
	_, err = app.Credential(ctx, workspace.CredentialRequest{Owner: "other", URL: url})
	assert.ErrorContains(t, err, `not in the installation of owner "other"`)
	_, err = app.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: f.URL + "/acme/private"})
	assert.ErrorContains(t, err, "install the App")
	assert.Equal(t, []string{`{"repositories":["app"],"permissions":{"contents":"read"}}`, `{"repositories":["app"]}`}, f.Scopes())

	cfg.ID++
	app, err = NewApp(cfg)
	require.NoError(t, err)
	_, err = app.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: url})
	assert.ErrorContains(t, err, "check the App's id")
	cfg.PrivateKey = []byte("not a key")
	_, err = NewApp(cfg)
	assert.ErrorContains(t, err, "PEM file")
}
