package gitlabtest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// Project is the path of the one project.
	Project = "acme/tools/app"
	// Viewer is the user whom the token belongs to, and who is a Developer.
	Viewer = "operator"
)

// Config describes a [Server].
type Config struct {
	// Token is the one that the API takes.
	Token string
	// Branches are those that can be merged into. The first is the default branch,
	// and the default is main alone.
	Branches []string
	// Git is the URL of a repository that is served over HTTP, as by package
	// gittest. If it is set, git can use [Server.Repo].
	Git string
	// Folder, such as "/gitlab", is where on its host the server is.
	Folder string
}

// Server is the server. Its methods are safe for concurrent use.
type Server struct {
	URL  string // of the server
	Repo string // the URL of the project

	t   testing.TB
	cfg Config

	mu          sync.Mutex
	merges      []*Merge
	users       []User
	notes       []storedNote
	actions     []string
	loseAnswers bool
}

// object is a JSON object.
type object = map[string]any

// handler is called with the server locked.
type handler func(r *http.Request, body []byte) (status int, answer any)

// New serves until the test ends.
func New(t testing.TB, cfg Config) *Server {
	t.Helper()
	if len(cfg.Branches) == 0 {
		cfg.Branches = []string{"main"}
	}
	s := &Server{t: t, cfg: cfg, users: []User{{Name: Viewer, Level: Developer}}}
	const project = " /api/v4/projects/{project}"
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET" + project: s.project,
		"GET" + project + "/repository/branches/{branch}":                 s.branch,
		"GET" + project + "/members/all/{user}":                           s.member,
		"GET" + project + "/merge_requests":                               s.listMerges,
		"POST" + project + "/merge_requests":                              s.createMerge,
		"PUT" + project + "/merge_requests/{iid}":                         s.updateMerge,
		"POST" + project + "/merge_requests/{iid}/discussions/{id}/notes": s.reply,
		"POST /api/graphql":                                               s.graphQL,
	} {
		mux.Handle(strings.Replace(pattern, " ", " "+cfg.Folder, 1), s.guard(handle))
	}
	repo := cfg.Folder + "/" + Project + ".git"
	if cfg.Git != "" {
		target, err := url.Parse(cfg.Git)
		require.NoError(t, err)
		mux.Handle(repo+"/", http.StripPrefix(repo, httputil.NewSingleHostReverseProxy(target)))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL + cfg.Folder
	s.Repo = server.URL + repo
	return s
}

// LoseAnswers says whether a new merge request or note is stored, and then answered with an error.
func (s *Server) LoseAnswers(lose bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loseAnswers = lose
}

// QuickActions returns each line that was posted, and that GitLab could have run.
func (s *Server) QuickActions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.actions)
}

func (s *Server) runQuickActions(text string) {
	for line := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(text, "\r", "")), "\n") {
		if strings.HasPrefix(line, "/") {
			s.actions = append(s.actions, line)
		}
	}
}

func (s *Server) guard(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client was killed
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		var status int
		var answer any
		switch token, project := r.Header.Get("Authorization"), r.PathValue("project"); {
		case token != "Bearer "+s.cfg.Token:
			status, answer = refusal(http.StatusUnauthorized, "401 Unauthorized: "+token)
		case project != "" && project != Project:
			status, answer = refusal(http.StatusNotFound, "404 Project Not Found")
		default:
			status, answer = handle(r, body)
		}
		if s.loseAnswers && status == http.StatusCreated {
			status = http.StatusBadGateway
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer) // the client may be gone
	}
}

func refusal(status int, message string) (int, any) { return status, object{"message": message} }

func decode[T any](t testing.TB, body []byte) (v T) {
	assert.NoError(t, json.Unmarshal(body, &v))
	return v
}

func (s *Server) project(*http.Request, []byte) (int, any) {
	return http.StatusOK, object{"id": 1, "path_with_namespace": Project, "default_branch": s.cfg.Branches[0]}
}

func (s *Server) branch(r *http.Request, _ []byte) (int, any) {
	if !slices.Contains(s.cfg.Branches, r.PathValue("branch")) {
		return refusal(http.StatusNotFound, "404 Branch Not Found")
	}
	return http.StatusOK, object{"name": r.PathValue("branch")}
}
