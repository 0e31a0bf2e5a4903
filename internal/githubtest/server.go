package githubtest

import (
	"bytes"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Viewer is the user whom the token belongs to, and who can write.
const Viewer = "operator"

// Config describes a [Server].
type Config struct {
	// Token is the one that the API takes.
	Token string
	// Branches are those that a pull request may merge into. The first is the
	// default branch. The default is main alone.
	Branches []string
	// Git is the URL of a repository that is served over HTTP, as by package
	// gittest. If it is set, git can use [Server.Repo].
	Git string
	// NoDrafts refuses draft pull requests.
	NoDrafts bool
	// AppKey verifies the requests of the App, whose id is [AppID].
	AppKey *rsa.PublicKey
	// Changed is called between a change and its answer, which it may delay.
	// The change is "opened", "edited" or "replied" with the request's JSON, or "ready".
	Changed func(r *http.Request, change string)
}

// Server is the server. Its methods are safe for concurrent use.
type Server struct {
	URL  string // of the server
	Repo string // the URL of acme/app

	t      testing.TB
	cfg    Config
	server *httptest.Server

	mu          sync.Mutex
	pulls       []*pull
	permissions map[string]string
	scopes      []string
	lastID      int64
	loseAnswers bool
}

// answer is the outcome of a request. If that changed something, change says what.
type answer struct {
	status int
	body   any
	change string
}

// handler is called with the server locked.
type handler func(r *http.Request, body []byte) answer

// New serves until the test ends.
func New(t testing.TB, cfg Config) *Server {
	t.Helper()
	if len(cfg.Branches) == 0 {
		cfg.Branches = []string{"main"}
	}
	s := &Server{t: t, cfg: cfg, permissions: map[string]string{Viewer: "write"}, lastID: 1 << 32}
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /api/v3/repos/acme/app":                                       s.repository,
		"GET /api/v3/repos/acme/app/pulls":                                 s.listPulls,
		"POST /api/v3/repos/acme/app/pulls":                                s.createPull,
		"PATCH /api/v3/repos/acme/app/pulls/{number}":                      s.editPull,
		"POST /api/v3/repos/acme/app/pulls/{number}/comments/{id}/replies": s.replyInThread,
		"POST /api/v3/repos/acme/app/issues/{number}/comments":             s.replyInConversation,
		"GET /api/v3/repos/acme/app/collaborators/{login}/permission":      s.permission,
		"POST /api/graphql":                                                s.graphQL,
	} {
		mux.Handle(pattern, s.guard(s.isToken, handle))
	}
	mux.Handle("GET /api/v3/repos/acme/app/installation", s.guard(s.isApp, s.installation))
	mux.Handle(fmt.Sprintf("POST /api/v3/app/installations/%d/access_tokens", Installation), s.guard(s.isApp, s.accessToken))
	if cfg.Git != "" {
		target, err := url.Parse(cfg.Git)
		require.NoError(t, err)
		mux.Handle("/acme/app.git/", http.StripPrefix("/acme/app.git", httputil.NewSingleHostReverseProxy(target)))
	}
	s.server = httptest.NewServer(mux)
	t.Cleanup(s.Close)
	s.URL = s.server.URL
	s.Repo = s.URL + "/acme/app.git"
	return s
}

// Close takes the server down before the test ends.
func (s *Server) Close() { s.server.Close() }

// LoseAnswers says whether a new pull request or reply is stored, and then answered with an error.
func (s *Server) LoseAnswers(lose bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loseAnswers = lose
}

func (s *Server) isToken(bearer string) bool { return bearer == s.cfg.Token }

func (s *Server) guard(allowed func(bearer string) bool, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client was killed
		}
		bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		a := refusal(http.StatusUnauthorized, fmt.Sprintf("Bad credentials %.20s", bearer))
		s.mu.Lock()
		if allowed(bearer) {
			a = handle(r, bytes.TrimSpace(body))
		}
		if s.loseAnswers && a.status == http.StatusCreated && a.change != "" {
			a.status = http.StatusBadGateway
		}
		encoded, err := json.Marshal(a.body)
		s.mu.Unlock()
		assert.NoError(s.t, err)
		if a.change != "" && s.cfg.Changed != nil {
			s.cfg.Changed(r, a.change)
		}
		w.WriteHeader(a.status)
		_, _ = w.Write(encoded)
	}
}

func ok(body any) answer { return answer{status: http.StatusOK, body: body} }

func refusal(status int, message string) answer {
	return answer{status: status, body: map[string]string{"message": message}}
}

func decode[T any](t testing.TB, body []byte) (v T) {
	assert.NoError(t, json.Unmarshal(body, &v))
	return v
}
