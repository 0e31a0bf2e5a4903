package workspace_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

const lfsToken = "lfs-token-5d41402abc4b2a76"

// anyHost is a careless source, which gives its token whatever it is asked for.
var anyHost = workspace.CredentialFunc(func(context.Context, workspace.CredentialRequest) (workspace.Credential, error) {
	return workspace.Credential{Token: lfsToken}, nil
})

func openServed(t *testing.T, s *gittest.LFSServer, env ...string) *workspace.Workspace {
	t.Helper()
	env = append(append(gittest.Env(t), "GIT_SSL_CAINFO="+s.CAFile), env...)
	return openWith(t, workspace.Config{Repo: s.URL, Credentials: anyHost, Env: env})
}

// answering has the server answer the requests whose path ends so with a status.
func answering(s *gittest.LFSServer, suffix string, status int) {
	s.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.Path, suffix) {
			return false
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message": "no \u001b[2J %s %s"}`, lfsToken, req.Header.Get("Authorization"))
		return true
	})
}

func TestLFSOverHTTPSAcrossMachines(t *testing.T) {
	t.Parallel()
	s := withLogo(t, nil).Bare().ServeWithLFS(lfsToken, logo)
	coordinator := openServed(t, s)
	base := fetch(t, coordinator)

	worker := openServed(t, s)
	require.NoError(t, worker.Obtain(t.Context(), "run", base))
	first := work(t, worker, base, "cat logo.bin logo.bin >twice.bin; echo draft >later.bin")
	second := work(t, worker, first, "echo final >later.bin")
	require.NoError(t, worker.Share(t.Context(), "run", second))
	require.Equal(t, "draft\n", s.Get(gittest.OID("draft\n")), "every commit has its objects")

	require.NoError(t, coordinator.Obtain(t.Context(), "run", second))
	require.NoError(t, coordinator.Deliver(t.Context(), "done", second), "it need not have them itself")
	clone := s.Clone(t, "done")
	require.Equal(t, logo+logo+"final\n", sh(t, clone, "cat twice.bin later.bin"))
	require.Equal(t, onDisk(t, clone), onDisk(t, acquire(t, coordinator, second, "").Dir))
	require.Empty(t, s.StorageLogins())
}

func TestLFSFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	repo := withLogo(t, nil).Bare()
	s := repo.ServeWithLFS(lfsToken)
	w := openServed(t, s)
	fails := func(err, kind error, want string) {
		t.Helper()
		require.ErrorIs(t, err, kind)
		require.ErrorContains(t, err, want)
		require.NotRegexp(t, lfsToken+"|signed-link|Basic [^[]|\x1b", err.Error())
	}
	fetchFails := func(kind error, want string) {
		t.Helper()
		_, err := w.Fetch(t.Context(), "")
		fails(err, kind, want)
	}
	fetchFails(workspace.ErrLFSObject, `"logo.bin" (`+gittest.OID(logo)[:12]+") is not on "+s.URL)
	s.Set(gittest.OID(logo), logo+"and more")
	fetchFails(workspace.ErrLFSObject, "is corrupt in "+s.URL)
	s.Set(gittest.OID(logo), logo)
	answering(s, "/batch", http.StatusUnauthorized)
	fetchFails(workspace.ErrCredential, "wrong or has expired")
	answering(s, "/batch", http.StatusTemporaryRedirect)
	fetchFails(workspace.ErrUnreachable, "redirects")
	answering(s, gittest.OID(logo), http.StatusServiceUnavailable)
	fetchFails(workspace.ErrUnreachable, "down, busy")

	s.Intercept(nil)
	commit := work(t, w, fetch(t, w), "echo new >new.bin")
	answering(s, gittest.OID("new\n"), http.StatusInsufficientStorage)
	fails(w.Deliver(t.Context(), "done", commit), workspace.ErrRefused, "quota")
	require.False(t, repo.Has("done"), "the branch never comes before its objects")
	s.Intercept(nil)
	require.NoError(t, w.Deliver(t.Context(), "done", commit))
	require.Equal(t, "new\n", s.Get(gittest.OID("new\n")))
}

func TestLFSWithTheUsersOwnGit(t *testing.T) {
	t.Parallel()
	s := withLogo(t, nil).Bare().ServeWithLFS(lfsToken, logo)
	for _, settings := range []string{
		fmt.Sprintf("[credential %q]\nhelper = \"!f() { echo username=me; echo password=%s; }; f\"\n", s.URL, lfsToken),
		fmt.Sprintf("[url \"https://me:%s@127.0.0.1\"]\ninsteadOf = https://127.0.0.1\n", lfsToken),
	} {
		env := withSettings(t, settings+"[http]\nsslCAInfo = "+s.CAFile+"\n")
		w := openWith(t, workspace.Config{Repo: s.URL, Credentials: workspace.UserCredentials(env), Env: env})
		require.Equal(t, logo, read(t, w, fetch(t, w), "logo.bin"))
	}
	require.Empty(t, s.StorageLogins())
}

func TestLFSGivesNoCredentialToAHostThatIsOnlyNamed(t *testing.T) {
	t.Parallel()
	other := gittest.New(t, files{"a": ""}).Bare().ServeWithLFS("", logo)
	var requests, logins atomic.Int64
	other.Intercept(func(_ http.ResponseWriter, req *http.Request) bool {
		requests.Add(1)
		logins.Add(int64(len(req.Header.Values("Authorization"))))
		return false
	})
	named, err := url.Parse(strings.TrimSuffix(other.URL, ".git") + ".git/info/lfs")
	require.NoError(t, err)
	s := withLogo(t, files{".lfsconfig": "[lfs]\nurl = " + named.String() + "\n"}).Bare().ServeWithLFS(lfsToken)

	_, err = openServed(t, s).Fetch(t.Context(), "")
	require.ErrorContains(t, err, "if you trust it, set MUSTER_LFS_HOSTS="+named.Host)
	require.Zero(t, requests.Load())

	w := openServed(t, s, "MUSTER_LFS_HOSTS="+named.Host)
	require.NoError(t, w.Deliver(t.Context(), "done", work(t, w, fetch(t, w), "echo new >new.bin")))
	require.Equal(t, "new\n", other.Get(gittest.OID("new\n")))
	require.Zero(t, logins.Load())
}

func TestLFSDownloadLeavesItsHeadersBehindAtARedirect(t *testing.T) {
	t.Parallel()
	var leaked atomic.Bool
	mirror := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		leaked.Store(leaked.Load() || req.Header.Get("Authorization")+req.Header.Get("X-Ticket") != "")
		fmt.Fprint(w, logo)
	})
	secure := httptest.NewTLSServer(mirror)
	defer secure.Close()
	plain := httptest.NewServer(mirror)
	defer plain.Close()
	s := withLogo(t, nil).Bare().ServeWithLFS(lfsToken, logo)
	w := openServed(t, s)
	fetchVia := func(to string) error {
		s.Intercept(func(w http.ResponseWriter, req *http.Request) bool {
			isObject := strings.HasSuffix(req.URL.Path, gittest.OID(logo))
			if isObject {
				http.Redirect(w, req, to, http.StatusFound)
			}
			return isObject
		})
		_, err := w.Fetch(t.Context(), "")
		return err
	}
	require.ErrorContains(t, fetchVia(plain.URL), "a link that is not https")
	require.NoError(t, fetchVia(secure.URL))
	require.False(t, leaked.Load())
}
