package broker_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/broker"
)

const serviceToken = "service-token-0123456789"

var app = broker.Project{ID: "app", Owner: "acme", URL: "https://git.example/acme/app.git", DefaultBranch: "trunk"}

type service struct {
	dir     string
	vault   *broker.Vault
	handler http.Handler
	log     bytes.Buffer
}

func newService(t *testing.T) *service {
	s := &service{dir: t.TempDir()}
	open := func() *broker.Vault {
		v, err := broker.Open(t.Context(), filepath.Join(s.dir, "vault.json"), filepath.Join(s.dir, "master.key"))
		require.NoError(t, err)
		return v
	}
	var err error
	s.handler, err = broker.NewHandler(open(), serviceToken+"\n", slog.New(slog.NewTextHandler(&s.log, nil)))
	require.NoError(t, err)
	s.vault = open() // as the command that puts would
	require.NoError(t, s.vault.PutProject(t.Context(), app))
	return s
}

func connect(t *testing.T, h http.Handler, token string) (*broker.Client, *httptest.Server) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	client, err := broker.NewClient(broker.ClientConfig{URL: server.URL, Token: token})
	require.NoError(t, err)
	return client, server
}

func TestCredentialGoesOnlyToItsOwnerAndScope(t *testing.T) {
	s, ctx := newService(t), t.Context()
	client, server := connect(t, s.handler, serviceToken)
	host, repo := workspace.Credential{Token: "hunter2-host"}, workspace.Credential{Username: "bot", Token: "hunter2-repo"}
	deployKey := workspace.Credential{SSHKey: "hunter2\nkey\n", KnownHosts: "git.example ssh-ed25519 AAAA"}
	require.NoError(t, s.vault.PutCredential(ctx, "acme", "https://git.example", host))
	require.NoError(t, s.vault.PutCredential(ctx, "acme", app.URL, repo))
	require.NoError(t, s.vault.PutCredential(ctx, "acme", "git@git.example:acme", deployKey))
	require.NoError(t, s.vault.Rotate(ctx))

	for url, want := range map[string]workspace.Credential{
		"https://GIT.example:443/acme/app":     repo,
		"https://git.example/acme/app-two.git": host,
		"ssh://git@git.example/acme/app.git":   deployKey,
	} {
		got, err := client.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: url})
		require.NoError(t, err)
		assert.Equal(t, want, got, url)
	}
	for _, req := range []workspace.CredentialRequest{
		{Owner: "other", URL: app.URL},
		{Owner: "acme", URL: "http://git.example/acme/app"},
		{Owner: "acme", URL: "https://git.example:8443/acme/app"},
		{Owner: "acme", URL: "https://git.example.test/acme/app"},
		{Owner: "acme", URL: "git@git.example:acme-two/app"},
	} {
		_, err := client.Credential(ctx, req)
		assert.ErrorIs(t, err, broker.ErrNotFound, req)
		assert.ErrorContains(t, err, req.Owner)
	}

	revoked := broker.Item{Kind: broker.KindCredential, Owner: "acme", Name: "https://git.example/acme/app"}
	require.NoError(t, s.vault.Remove(ctx, revoked))
	require.ErrorIs(t, s.vault.Remove(ctx, revoked), broker.ErrNotFound)
	got, err := client.Credential(ctx, workspace.CredentialRequest{Owner: "acme", URL: app.URL})
	require.NoError(t, err)
	assert.Equal(t, host, got)

	server.Close()
	assert.Contains(t, s.log.String(), "owner=acme")
	for _, secret := range []string{"hunter2", serviceToken} {
		assert.NotContains(t, fmt.Sprintf("%s %+v", &s.log, client), secret)
	}
}

func TestModelKeys(t *testing.T) {
	s, ctx := newService(t), t.Context()
	client, _ := connect(t, s.handler, serviceToken)
	for name, key := range map[string]string{"anthropic": "a\n", "GOOGLE_API_KEY": "g", "MY_KEY": "m"} {
		require.NoError(t, s.vault.PutKey(ctx, "acme", name, key))
	}
	for want, m := range map[string]tier.Model{
		"a": {Provider: "anthropic"},
		"g": {Provider: "gemini"},
		"m": {Provider: "anthropic", BaseURL: "https://proxy.example", KeyEnv: "MY_KEY"},
		"":  {Provider: "anthropic", BaseURL: "https://proxy.example"},
	} {
		key, err := client.Key(ctx, "acme", m)
		require.NoError(t, err)
		assert.Equal(t, want, key)
	}
	_, err := client.Key(ctx, "other", tier.Model{Provider: "anthropic"})
	assert.ErrorIs(t, err, model.ErrNoKey)
}

func TestFailuresSayWhich(t *testing.T) {
	s, damaged := newService(t), newService(t)
	require.NoError(t, os.Remove(filepath.Join(damaged.dir, "master.key")))
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	check := func(client *broker.Client, want string) {
		_, err := client.Key(t.Context(), "acme", tier.Model{Provider: "openai"})
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
		assert.NotErrorIs(t, err, model.ErrNoKey, "a broken broker is not a missing key")
		assert.NotContains(t, err.Error(), serviceToken)
	}
	for want, h := range map[string]http.Handler{
		"vault cannot be read":   damaged.handler,
		"404 Not Found":          http.NotFoundHandler(),
		"302 Found":              http.RedirectHandler(elsewhere.URL, http.StatusFound),
		"not a broker's":         answer(http.StatusOK, `{}`),
		"bad [redacted] [31mred": answer(http.StatusBadGateway, `{"error":"bad `+serviceToken+`\u001b[31mred"}`),
	} {
		client, _ := connect(t, h, serviceToken)
		check(client, want)
	}
	client, server := connect(t, s.handler, "another-token")
	check(client, "service token is wrong")
	server.Close()
	check(client, "cannot be reached")

	client, _ = connect(t, s.handler, serviceToken)
	_, err := client.Project(t.Context(), "../nope")
	assert.ErrorIs(t, err, broker.ErrNotFound)
}

func TestPlainHTTPIsForLoopback(t *testing.T) {
	_, err := broker.NewClient(broker.ClientConfig{URL: "http://broker.example", Token: serviceToken})
	assert.ErrorContains(t, err, "loopback only")
	_, _, err = broker.Listen(":0", "", "")
	assert.ErrorContains(t, err, "loopback only")

	s := newService(t)
	for url, want := range map[string]int{"http://broker.example": http.StatusForbidden, "https://broker.example": http.StatusOK} {
		req, resp := httptest.NewRequest(http.MethodGet, url+"/v1/project?id=app", nil), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+serviceToken)
		s.handler.ServeHTTP(resp, req)
		assert.Equal(t, want, resp.Code, url)
		assert.Equal(t, "no-store", resp.Header().Get("Cache-Control"))
	}
	for _, weak := range []string{"", "short"} {
		_, err = broker.NewHandler(s.vault, weak, nil)
		assert.ErrorContains(t, err, "service token must")
	}
}

func TestServe(t *testing.T) {
	s := newService(t)
	donor := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	pemFile := filepath.Join(s.dir, "tls.pem")
	require.NoError(t, os.WriteFile(pemFile, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))

	for scheme, file := range map[string]string{"http://": "", "https://": pemFile} {
		listener, url, err := broker.Listen("127.0.0.1:0", file, file)
		require.NoError(t, err)
		assert.Contains(t, url, scheme)
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error, 1)
		go func() { served <- broker.Serve(ctx, listener, s.handler) }()

		client, err := broker.NewClient(broker.ClientConfig{URL: url + "/", Token: serviceToken, HTTP: donor.Client()})
		require.NoError(t, err)
		project, err := client.Project(ctx, "app")
		require.NoError(t, err)
		assert.Equal(t, app, project)
		stop()
		require.NoError(t, <-served)
	}
}
