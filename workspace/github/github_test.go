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
	"github.com/muster/muster/workspace"
)

var finished = PullRequest{Head: "muster/run-1", Title: "Accept\nIEC units", Body: "evidence"}

func repoAt(t *testing.T, url, token string) *Repo {
	r, err := NewRepo(RepoConfig{URL: url, Credentials: workspace.Token(url, token)})
	require.NoError(t, err)
	return r
}

func (f *fake) publish(pr PullRequest) Published {
	f.t.Helper()
	result, err := repoAt(f.t, f.URL+"/acme/app.git", fakeToken).Publish(f.t.Context(), pr)
	require.NoError(f.t, err)
	return result
}

func TestResumeUpdatesTheOnePullRequest(t *testing.T) {
	f := newFake(t)
	other, fork := f.add("feature", "trunk", 1), f.add(finished.Head, "trunk", 2)
	draft := PullRequest{Head: finished.Head, Title: "half", Draft: true}
	url := f.URL + "/acme/app/pull/3"
	assert.Equal(t, Published{Number: 3, URL: url, Created: true, Draft: true}, f.publish(draft))
	assert.Equal(t, Published{Number: 3, URL: url, Draft: true}, f.publish(draft))
	assert.Equal(t, Published{Number: 3, URL: url}, f.publish(finished))

	require.Len(t, f.pulls, 3)
	assert.Equal(t, "Accept IEC units", f.pulls[2].GetTitle())
	assert.Equal(t, "evidence", f.pulls[2].GetBody())
	assert.False(t, f.pulls[2].GetDraft())
	assert.Nil(t, other.Title)
	assert.Nil(t, fork.Title)
}

func TestRivalsAndLostAnswersMakeOnePullRequest(t *testing.T) {
	f := newFake(t)
	f.loseAnswer = true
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
	assert.Len(t, f.pulls, 1)
}

func TestClosedPullRequestIsLeftAlone(t *testing.T) {
	f := newFake(t)
	f.add(finished.Head, "trunk", 1).State = new("closed")
	assert.True(t, f.publish(finished).Closed)
	require.Len(t, f.pulls, 1)
	assert.Nil(t, f.pulls[0].Title)
}

func TestRepositoryWithoutDrafts(t *testing.T) {
	f := newFake(t)
	f.noDrafts = true
	assert.False(t, f.publish(PullRequest{Head: finished.Head, Title: "half", Draft: true}).Draft)
	assert.Equal(t, "Draft: half", f.pulls[0].GetTitle())
	f.publish(finished)
	assert.Equal(t, "Accept IEC units", f.pulls[0].GetTitle())
}

func TestABaseThatIsNoBranchHasItsOwnError(t *testing.T) {
	f := newFake(t)
	_, err := repoAt(t, f.URL+"/acme/app", fakeToken).Publish(t.Context(), PullRequest{Head: finished.Head, Base: "v1.0.0", Title: "half", Draft: true})
	assert.ErrorIs(t, err, ErrBase)
	assert.Equal(t, fault.Infra, fault.OriginOf(err))
	assert.Empty(t, f.pulls)
}

func TestLongTextIsCut(t *testing.T) {
	f := newFake(t)
	f.publish(PullRequest{Head: finished.Head, Title: strings.Repeat("é", 300), Body: strings.Repeat("é", 70_000)})
	assert.True(t, strings.HasSuffix(f.pulls[0].GetBody(), "é\n\n… (cut to GitHub's limit)"))
}

func TestSSHRepositoryUsesTheTokenOfEitherURL(t *testing.T) {
	f := newFake(t)
	for _, tokenURL := range []string{"git@git.example:acme/app.git", "https://git.example"} {
		r, err := NewRepo(RepoConfig{URL: "git@git.example:acme/app.git", APIURL: f.URL + "/api/v3", Credentials: workspace.Token(tokenURL, fakeToken)})
		require.NoError(t, err)
		_, err = r.Publish(t.Context(), finished)
		require.NoError(t, err)
	}
}

func TestPublishFailuresSayWhich(t *testing.T) {
	f, down := newFake(t), newFake(t)
	down.Close()
	redirect := httptest.NewServer(http.RedirectHandler(f.URL+"/api/v3/repos/acme/app/pulls", http.StatusTemporaryRedirect))
	defer redirect.Close()
	wrongBase := finished
	wrongBase.Base = "gone"
	for want, r := range map[string]*Repo{
		"wrong or has expired": repoAt(t, f.URL+"/acme/app", "old-hunter2"),
		"needs write access":   repoAt(t, f.URL+"/acme/private", fakeToken),
		"MUSTER_GIT_TOKEN":     repoAt(t, f.URL+"/acme/app", ""),
		"Validation Failed":    repoAt(t, f.URL+"/acme/app", fakeToken),
		"connection refused":   repoAt(t, down.URL+"/acme/app", fakeToken),
		"307":                  repoAt(t, redirect.URL+"/acme/app", fakeToken),
	} {
		_, err := r.Publish(t.Context(), wrongBase)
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
	for url, want := range map[string]string{"http://git.example/a/b": "loopback only", "https://git.example/a/b/c": "account/name"} {
		_, err := NewRepo(RepoConfig{URL: url})
		assert.ErrorContains(t, err, want)
	}
}

func TestApp(t *testing.T) {
	f, ctx := newFake(t), t.Context()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	f.appKey = &key.PublicKey
	cfg := AppConfig{
		ID: appID, Server: f.URL,
		PrivateKey: pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
		Installation: func(_ context.Context, owner string) (int64, error) {
			return map[string]int64{"acme": installation, "other": 43}[owner], nil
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
	assert.Equal(t, []string{`{"repositories":["app"],"permissions":{"contents":"read"}}`, `{"repositories":["app"]}`}, f.scopes)

	cfg.ID++
	app, err = NewApp(cfg)
	require.NoError(t, err)
	_, err = app.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: url})
	assert.ErrorContains(t, err, "check the App's id")
	cfg.PrivateKey = []byte("not a key")
	_, err = NewApp(cfg)
	assert.ErrorContains(t, err, "PEM file")
}
