package workspace_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/workspace"
)

const token = "t0ken-for-this-test-only"

func hosted(t *testing.T, cfg gittest.HTTPConfig) (*gittest.Repo, *gittest.HTTPServer) {
	repo := gittest.New(t, files{"a": "1", "AGENTS.md": "Rules."}, "-b", "trunk").Bare()
	return repo, repo.ServeOverHTTP(cfg)
}

func fixed(c workspace.Credential) workspace.CredentialSource {
	return workspace.CredentialFunc(func(context.Context, workspace.CredentialRequest) (workspace.Credential, error) { return c, nil })
}

// roundTrip fetches, changes and delivers.
func roundTrip(t *testing.T, repo *gittest.Repo, cfg workspace.Config) {
	t.Helper()
	w := openWith(t, cfg)
	branch := "muster/" + filepath.Base(t.TempDir())
	require.NoError(t, w.Deliver(t.Context(), branch, work(t, w, fetch(t, w), "echo 2 >a")))
	require.Equal(t, "2\n", repo.Read(branch, "a"))
}

// descendants returns the command lines and environments of the processes that this one started.
func descendants(pid string) (text string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			cmdline, _ := os.ReadFile("/proc/" + child + "/cmdline")
			environ, _ := os.ReadFile("/proc/" + child + "/environ")
			text += string(cmdline) + string(environ) + descendants(child)
		}
	}
	return text
}

func TestTheCredentialIsAskedForAtFetchAndPushOnly(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	var mu sync.Mutex
	var processes string
	repo, server := hosted(t, gittest.HTTPConfig{Authorize: func(got string, push bool) int {
		if got != token {
			return http.StatusUnauthorized
		}
		if mu.Lock(); push {
			processes += descendants("self")
		}
		mu.Unlock()
		return http.StatusOK
	}})
	var asked []workspace.CredentialRequest
	w := openWith(t, workspace.Config{Repo: server.URL, Dir: dir, Owner: "owner", Env: append(gittest.Env(t), "MUSTER_GIT_TOKEN="+token),
		Credentials: workspace.CredentialFunc(func(_ context.Context, req workspace.CredentialRequest) (workspace.Credential, error) {
			asked = append(asked, req)
			return workspace.Credential{Token: token}, nil
		})})
	require.Empty(t, asked)
	require.Zero(t, server.Requests())
	base, requests := fetch(t, w), server.Requests()

	commit := work(t, w, base, "git log; echo 2 >a")
	_, err := w.Diff(ctx, base, commit)
	require.NoError(t, err)
	project, err := w.Context(ctx, commit)
	require.NoError(t, err)
	require.Equal(t, objects.Project{DefaultBranch: "trunk", FileMap: "AGENTS.md\na", Instructions: "Rules."}, project)
	require.NoError(t, w.Keep(ctx, "run", commit))
	require.NoError(t, w.Obtain(ctx, "run", commit))
	require.Len(t, asked, 1)
	require.Equal(t, requests, server.Requests())

	require.NoError(t, w.Deliver(ctx, "muster/run", commit))
	require.Equal(t, []workspace.CredentialRequest{{Owner: "owner", URL: server.URL}, {Owner: "owner", URL: server.URL, Push: true}}, asked)
	require.Equal(t, "refs/heads/muster/run\nrefs/heads/trunk", repo.Git("for-each-ref", "--format=%(refname)"))

	mu.Lock()
	defer mu.Unlock()
	if runtime.GOOS == "linux" {
		require.Contains(t, processes, "remote-http")
	}
	for _, secret := range []string{token, base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))} {
		require.NotContains(t, processes+fmt.Sprint(onDisk(t, dir)), secret)
	}
}

func TestATokenInTheURLIsUsedButNotKept(t *testing.T) {
	t.Parallel()
	repo, server := hosted(t, gittest.HTTPConfig{Token: token})
	for _, userinfo := range []string{"me:" + token, token} {
		cfg := workspace.Config{Repo: strings.Replace(server.URL, "://", "://"+userinfo+"@", 1), Dir: t.TempDir(), Credentials: workspace.UserCredentials(gittest.Env(t))}
		roundTrip(t, repo, cfg)
		require.Equal(t, server.URL, openWith(t, cfg).URL())
		require.NotContains(t, fmt.Sprint(onDisk(t, cfg.Dir)), token)
	}
}

func TestACredentialNeverPrints(t *testing.T) {
	c := workspace.Credential{Token: token, SSHKey: token}
	data, err := json.Marshal(c)
	require.NoError(t, err)
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "c", c)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %q %s %s", c, &c, []workspace.Credential{c}, c, data, &log), token)
}

func TestTokenGoesToItsOwnServerOnly(t *testing.T) {
	source := workspace.Token("https://git.invalid/a/b", token)
	for url, want := range map[string]string{
		"https://GIT.invalid:443/c": token, "http://git.invalid/a/b": "", "https://git.invalid:444/a/b": "",
		"https://git.invalid.other.invalid/a/b": "", "git@git.invalid:a/b": "", "/a/b": "",
	} {
		c, err := source.Credential(t.Context(), workspace.CredentialRequest{URL: url})
		require.NoError(t, err)
		require.Equal(t, want, c.Token, url)
	}
}

func TestRemoteFailuresSayWhich(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	var status, pushStatus atomic.Int64
	repo, server := hosted(t, gittest.HTTPConfig{Authorize: func(got string, push bool) int {
		switch {
		case got != token:
			return http.StatusUnauthorized
		case push:
			return int(pushStatus.Load())
		}
		return int(status.Load())
	}})
	check := func(err, kind error, want string) {
		t.Helper()
		require.ErrorIs(t, err, kind)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), token)
		require.Equal(t, fault.Infra, fault.OriginOf(err))
	}
	fetchWith := func(url string, source workspace.CredentialSource) error {
		_, err := openWith(t, workspace.Config{Repo: url, Credentials: source}).Fetch(ctx, "")
		return err
	}
	good := workspace.Token(server.URL, token)
	check(fetchWith(server.URL, nil), workspace.ErrCredential, "it is missing")
	check(fetchWith(server.URL, workspace.UserCredentials(gittest.Env(t))), workspace.ErrCredential, "it is missing")
	check(fetchWith(server.URL, workspace.Token(server.URL, token+"-old")), workspace.ErrCredential, "wrong or has expired")
	check(fetchWith(server.URL, fixed(workspace.Credential{Token: token + "\nhost=x"})), workspace.ErrCredential, "line break")
	check(fetchWith(server.URL, workspace.CredentialFunc(func(context.Context, workspace.CredentialRequest) (workspace.Credential, error) {
		panic("broken")
	})), fault.ErrPanic, "get a credential")
	status.Store(403)
	check(fetchWith(server.URL, good), workspace.ErrCredential, "may not read")
	status.Store(503)
	check(fetchWith(server.URL, good), workspace.ErrUnreachable, "down or busy")
	status.Store(200)
	check(fetchWith(server.URL+"-typo", good), workspace.ErrCredential, "does not exist")

	moved := httptest.NewServer(http.RedirectHandler(server.URL, http.StatusMovedPermanently))
	defer moved.Close()
	requests := server.Requests()
	check(fetchWith(moved.URL+"/r", workspace.Token(moved.URL, token)), workspace.ErrUnreachable, "redirects")
	require.Equal(t, requests, server.Requests())

	w := openWith(t, workspace.Config{Repo: server.URL, Credentials: good})
	commit := work(t, w, fetch(t, w), "echo 2 >a")
	pushStatus.Store(403)
	check(w.Deliver(ctx, "muster/run", commit), workspace.ErrCredential, "read-only")
	pushStatus.Store(200)
	repo.Write(files{"hooks/pre-receive": "#!/bin/sh\nprintf 'frozen\\033[2J for " + token + "'; exit 1"})
	refused := w.Deliver(ctx, "muster/run", commit)
	check(refused, workspace.ErrRefused, "[2J for [redacted]")
	require.Regexp(t, `frozen( |\^\[)\[2J`, refused.Error(), "newer git spells the escape out itself")

	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	check(fetchWith(down.URL+"/r", nil), workspace.ErrUnreachable, "it is down")
}

func TestATokenThatExpiresBeforeThePush(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	var valid atomic.Value
	valid.Store("first")
	repo, server := hosted(t, gittest.HTTPConfig{Authorize: func(got string, _ bool) int {
		if got != valid.Load() {
			return http.StatusUnauthorized
		}
		return http.StatusOK
	}})
	var outage error
	cfg := workspace.Config{Repo: server.URL, Dir: t.TempDir(),
		Credentials: workspace.CredentialFunc(func(context.Context, workspace.CredentialRequest) (workspace.Credential, error) {
			return workspace.Credential{Token: valid.Load().(string)}, outage
		})}
	w := openWith(t, cfg)
	commit := work(t, w, fetch(t, w), "echo 2 >a")
	require.NoError(t, w.Keep(ctx, "run", commit))
	valid.Store("second")
	outage = errors.New("the vault is down")
	err := w.Deliver(ctx, "muster/run", commit)
	require.ErrorIs(t, err, outage)
	require.Equal(t, fault.Infra, fault.OriginOf(err))
	require.NoError(t, w.Close())

	outage = nil
	require.NoError(t, openWith(t, cfg).Deliver(ctx, "muster/run", commit))
	require.Equal(t, "2\n", repo.Read("muster/run", "a"))
}

func TestRemoteBases(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	source := gittest.New(t, files{"a": "1"})
	first := source.Git("rev-parse", "HEAD")
	tagged := source.Commit("Second", nil)
	source.Git("tag", "-am", "One", "v1")
	tip := source.Commit("Third", nil)
	repo := source.Bare()
	repo.Git("symbolic-ref", "HEAD", "refs/heads/dangling")
	url := repo.ServeOverHTTP(gittest.HTTPConfig{}).URL
	for ref, want := range map[string]string{"": tip, "origin/main": tip, "v1": tagged, first: first, first[:7]: first} {
		base, err := openWith(t, workspace.Config{Repo: url}).Fetch(ctx, ref)
		require.NoError(t, err, ref)
		require.Equal(t, want, base.Commit, ref)
		require.Equal(t, "main", base.DefaultBranch)
	}
	// The old protocol gives out only what a ref names.
	old := workspace.UserCredentials(append(gittest.Env(t), "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=protocol.version", "GIT_CONFIG_VALUE_0=0"))
	base, err := openWith(t, workspace.Config{Repo: url, Credentials: old}).Fetch(ctx, first)
	require.NoError(t, err)
	require.Equal(t, first, base.Commit)

	for _, ref := range []string{"nope", "abcdef12", strings.Repeat("1", 40)} {
		_, err := openWith(t, workspace.Config{Repo: url}).Fetch(ctx, ref)
		require.ErrorIs(t, err, workspace.ErrNoBase, ref)
	}
	_, err = openWith(t, workspace.Config{Repo: gittest.New(t, nil).Bare().ServeOverHTTP(gittest.HTTPConfig{}).URL}).Fetch(ctx, "")
	require.ErrorContains(t, err, "is empty")
}

func TestCommitsTravelThroughTheRemote(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	repo, server := hosted(t, gittest.HTTPConfig{Token: token})
	for _, origin := range []string{server.URL, repo.Dir} {
		cfg := workspace.Config{Repo: origin, Credentials: workspace.Token(origin, token)}
		here, there, later := openWith(t, cfg), openWith(t, cfg), openWith(t, cfg)
		base := fetch(t, here)
		one, two := work(t, here, base, "echo one >a"), work(t, here, base, "echo two >a")
		require.Error(t, there.Obtain(ctx, "run", strings.Repeat("1", 40)))
		require.NoError(t, here.Share(ctx, "run", one, two, one))
		require.NoError(t, here.Share(ctx, "run-2", one))
		require.NoError(t, there.Obtain(ctx, "run", one, base))
		require.Equal(t, "one\n", read(t, there, one, "a"))
		require.NoError(t, later.Obtain(ctx, "run"))
		require.Equal(t, "two\n", read(t, later, two, "a"))
		for range 2 {
			require.NoError(t, later.Unshare(ctx, "run"))
		}
		require.Equal(t, "refs/muster/run-2/"+one, repo.Git("for-each-ref", "--format=%(refname)", "refs/muster"))
		require.NoError(t, later.Unshare(ctx, "run-2"))
	}
}

func withSettings(t *testing.T, settings string) []string {
	home := gittest.At(t, t.TempDir())
	home.Write(files{".gitconfig": settings})
	return append(gittest.Env(t), "HOME="+home.Dir)
}

func TestPrivateAuthoritiesAndProxies(t *testing.T) {
	t.Parallel()
	repo, server := hosted(t, gittest.HTTPConfig{Token: token, TLS: true})
	cfg := workspace.Config{Repo: server.URL, Credentials: workspace.Token(server.URL, token)}
	_, err := openWith(t, cfg).Fetch(t.Context(), "")
	require.ErrorContains(t, err, "certificate is not trusted")
	for _, cfg.Env = range [][]string{
		append(gittest.Env(t), "GIT_SSL_CAINFO="+server.CAFile),
		append(gittest.Env(t), "SSL_CERT_FILE="+server.CAFile),
		withSettings(t, fmt.Sprintf("[http %q]\nsslCAInfo = %s\n[http]\nsslVerify\n", server.URL, server.CAFile)),
	} {
		roundTrip(t, repo, cfg)
	}

	repo, server = hosted(t, gittest.HTTPConfig{Token: token})
	target, err := url.Parse(strings.TrimSuffix(server.URL, "/repo.git"))
	require.NoError(t, err)
	var proxied atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { proxied.Add(1); r.SetURL(target) }})
	defer proxy.Close()
	for _, env := range [][]string{append(gittest.Env(t), "http_proxy="+proxy.URL), withSettings(t, "[http]\nproxy = "+proxy.URL)} {
		roundTrip(t, repo, workspace.Config{Repo: server.URL, Credentials: workspace.Token(server.URL, token), Env: env})
		require.EqualValues(t, server.Requests(), proxied.Load())
	}
}

func TestTheUsersOwnSettings(t *testing.T) {
	t.Parallel()
	repo, server := hosted(t, gittest.HTTPConfig{Token: token, TLS: true})
	hooks := gittest.At(t, t.TempDir())
	hooks.Write(files{"pre-push": "#!/bin/sh\nexit 1"})
	env := withSettings(t, fmt.Sprintf(`[credential]
helper = "!f() { echo username=me; echo password=$MY_SECRET; }; f"
[url %q]
insteadOf = %s-alias
[http]
sslCAInfo = %s
[core]
hooksPath = %s
[push]
gpgSign = true
`, server.URL, server.URL, server.CAFile, hooks.Dir))
	cfg := workspace.Config{Repo: server.URL + "-alias", Credentials: workspace.UserCredentials(append(env, "MY_SECRET="+token, "GIT_DIR=/nowhere"))}
	roundTrip(t, repo, cfg)

	cfg.Credentials = workspace.UserCredentials(append(env, "MY_SECRET="+token+"-old"))
	_, err := openWith(t, cfg).Fetch(t.Context(), "")
	require.ErrorContains(t, err, "wrong or has expired")
	require.NotContains(t, err.Error(), token)
}

func TestPrivateSubmodules(t *testing.T) {
	t.Parallel()
	lib := gittest.New(t, files{"lib.c": "code"}).Bare()
	elsewhere := lib.ServeOverHTTP(gittest.HTTPConfig{TLS: true, Authorize: func(got string, _ bool) int {
		assert.Empty(t, got, "the token went to another server")
		return http.StatusUnauthorized
	}})
	for url, refusal := range map[string]string{"../lib.git": "", "../gone.git": "does not exist", elsewhere.URL: "it is missing", lib.Dir: "neither https nor ssh"} {
		source := gittest.New(t, files{".gitmodules": "[submodule \"x\"]\npath = lib\nurl = " + url})
		source.Git("update-index", "--add", "--cacheinfo", "160000,"+lib.Git("rev-parse", "HEAD")+",lib")
		source.Git("commit", "-qm", "Add lib")
		repo := source.Bare()
		repo.Git("clone", "-q", "--bare", lib.Dir, "../lib.git")
		cfg := workspace.Config{Repo: repo.ServeOverHTTP(gittest.HTTPConfig{Token: token}).URL, Credentials: fixed(workspace.Credential{Token: token}),
			Env: append(gittest.Env(t), "GIT_SSL_CAINFO="+elsewhere.CAFile)}
		w := openWith(t, cfg)
		base, err := w.Fetch(t.Context(), "")
		if refusal == "" {
			require.NoError(t, err)
			require.Equal(t, "code", sh(t, acquire(t, w, base.Commit, "").Dir, "cat lib/lib.c"))
			continue
		}
		require.ErrorContains(t, err, `the submodule "lib" cannot be fetched`)
		require.ErrorContains(t, err, refusal)
		cfg.Env = append(cfg.Env, "MUSTER_SKIP_SUBMODULES=1")
		fetch(t, openWith(t, cfg))
	}
}

func TestSSH(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"a": "1"}).Bare()
	server := repo.ServeOverSSH()
	roundTrip(t, repo, workspace.Config{Repo: server.URL, Credentials: workspace.UserCredentials(append(gittest.Env(t), server.Env...))})

	dir := t.TempDir()
	roundTrip(t, repo, workspace.Config{Repo: server.URL, Dir: dir, Credentials: fixed(workspace.Credential{SSHKey: server.Key, KnownHosts: server.KnownHosts})})
	require.NotContains(t, fmt.Sprint(onDisk(t, dir)), "PRIVATE KEY")

	socket := filepath.Join(t.TempDir(), "s")
	agent := exec.Command(testenv.Program(t, "ssh-agent"), "-D", "-a", socket)
	ready, err := agent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, agent.Start())
	defer func() { _, _ = agent.Process.Kill(), agent.Wait() }()
	_, err = ready.Read(make([]byte, 1024))
	require.NoError(t, err)
	sh(t, dir, fmt.Sprintf("SSH_AUTH_SOCK=%q ssh-add %q", socket, server.KeyFile))
	fetch(t, openWith(t, workspace.Config{Repo: server.URL, Credentials: fixed(workspace.Credential{SSHAgent: socket, KnownHosts: server.KnownHosts})}))

	otherKey, err := os.ReadFile(gittest.NewSSHKey(t))
	require.NoError(t, err)
	for want, c := range map[string]workspace.Credential{
		"needs an SSH key":       {Token: token},
		"wrong or has expired":   {SSHKey: string(otherKey), KnownHosts: server.KnownHosts},
		"cannot be loaded":       {SSHKey: "not a key", KnownHosts: server.KnownHosts},
		"unknown or has changed": {SSHKey: server.Key, KnownHosts: "# none"},
	} {
		_, err := openWith(t, workspace.Config{Repo: server.URL, Credentials: fixed(c)}).Fetch(t.Context(), "")
		require.ErrorContains(t, err, want)
	}
}
