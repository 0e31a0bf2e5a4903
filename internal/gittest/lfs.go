package gittest

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// LFSRules is a line of .gitattributes that puts *.bin in Git LFS.
const LFSRules = "*.bin filter=lfs diff=lfs merge=lfs -text\n"

const lfsMediaType = "application/vnd.git-lfs+json"

// OID returns the id that content has in Git LFS.
func OID(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// Pointer returns what a commit holds for content in Git LFS.
func Pointer(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", OID(content), len(content))
}

// LFSServer serves a repository and its LFS batch API over HTTPS. As large hosts
// do, it keeps the objects on a second server, behind signed links.
type LFSServer struct {
	URL    string // of the repository
	Dir    string
	CAFile string

	token   string
	storage *httptest.Server

	mu      sync.Mutex
	objects map[string]string
	// logins are the Authorization headers that the second server was sent.
	logins    []string
	intercept func(http.ResponseWriter, *http.Request) bool
}

// ServeWithLFS serves r, which should be bare, to those who have token, with an object for each of contents.
func (r *Repo) ServeWithLFS(token string, contents ...string) *LFSServer {
	r.t.Helper()
	s := &LFSServer{Dir: r.Dir, token: token, objects: map[string]string{}, CAFile: filepath.Join(r.t.TempDir(), "ca.pem")}
	for _, content := range contents {
		s.objects[OID(content)] = content
	}
	backend, err := url.Parse(r.ServeOverHTTP(HTTPConfig{Token: token}).URL)
	must(r.t, err)
	git := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: backend.Scheme, Host: backend.Host})
	git.Transport = &http.Transport{DisableKeepAlives: true}
	s.storage = s.start(r.t, s.serveObject)
	front := s.start(r.t, func(w http.ResponseWriter, req *http.Request) {
		if strings.Contains(req.URL.Path, ".git/info/lfs/") {
			s.serveAPI(w, req)
		} else {
			git.ServeHTTP(w, req)
		}
	})
	s.URL = front.URL + backend.Path
	must(r.t, os.WriteFile(s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	return s
}

func (s *LFSServer) start(t testing.TB, serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil || !intercept(w, req) {
			serve(w, req)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// Intercept has f see each request to either server first, and say whether it has answered.
func (s *LFSServer) Intercept(f func(http.ResponseWriter, *http.Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Set gives an object a content, or with "" removes it.
func (s *LFSServer) Set(oid, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[oid] = content
}

// Get returns an object's content, or "".
func (s *LFSServer) Get(oid string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[oid]
}

// StorageLogins returns the Authorization headers that reached the server of objects.
func (s *LFSServer) StorageLogins() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logins
}

type lfsAction struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header,omitempty"`
}

type lfsError struct {
	Code    int    `json:"code,omitempty"`
	Message string `json:"message"`
}

type lfsObject struct {
	OID     string               `json:"oid"`
	Size    int                  `json:"size"`
	Actions map[string]lfsAction `json:"actions,omitempty"`
	Error   *lfsError            `json:"error,omitempty"`
}

type lfsBatch struct {
	Operation string      `json:"operation,omitempty"`
	Objects   []lfsObject `json:"objects"`
}

func (s *LFSServer) serveAPI(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", lfsMediaType)
	var batch lfsBatch
	var verified lfsObject
	switch _, token, _ := req.BasicAuth(); {
	case token != s.token:
		w.Header().Set("LFS-Authenticate", `Basic realm="lfs"`)
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.NewEncoder(w).Encode(lfsError{Message: "refused the token " + token})
	case !strings.HasPrefix(req.Header.Get("Accept"), lfsMediaType) || !strings.HasPrefix(req.Header.Get("Content-Type"), lfsMediaType):
		w.WriteHeader(http.StatusNotAcceptable)
	case strings.HasSuffix(req.URL.Path, "/lfs/verify") && json.NewDecoder(req.Body).Decode(&verified) == nil:
		// Only now does an upload count.
		s.Set(verified.OID, s.Get("unverified "+verified.OID))
	case strings.HasSuffix(req.URL.Path, "/objects/batch") && json.NewDecoder(req.Body).Decode(&batch) == nil:
		for i := range batch.Objects {
			s.answer(batch.Operation, &batch.Objects[i])
		}
		_ = json.NewEncoder(w).Encode(lfsBatch{Objects: batch.Objects})
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s *LFSServer) answer(operation string, o *lfsObject) {
	link := lfsAction{Href: s.storage.URL + "/" + o.OID + "?signature=signed-link", Header: map[string]string{"X-Ticket": o.OID}}
	switch has := s.Get(o.OID) != ""; {
	case operation == "download" && has:
		o.Actions = map[string]lfsAction{"download": link}
	case operation == "download":
		o.Error = &lfsError{http.StatusNotFound, "Object does not exist"}
	case !has:
		o.Actions = map[string]lfsAction{"upload": link, "verify": {Href: strings.TrimSuffix(s.URL, ".git") + ".git/info/lfs/verify"}}
	}
}

func (s *LFSServer) serveObject(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	s.logins = append(s.logins, req.Header.Values("Authorization")...)
	s.mu.Unlock()
	switch oid := path.Base(req.URL.Path); {
	case req.Header.Get("X-Ticket") != oid:
		w.WriteHeader(http.StatusForbidden)
	case req.Method == http.MethodGet:
		_, _ = io.WriteString(w, s.Get(oid))
	case req.ContentLength < 0:
		w.WriteHeader(http.StatusLengthRequired)
	default:
		content, _ := io.ReadAll(req.Body)
		s.Set("unverified "+oid, string(content))
	}
}

// WithLFS runs a script in dir, where git uses the real git-lfs, and returns what it printed.
func WithLFS(t testing.TB, dir, script string, env ...string) string {
	t.Helper()
	testenv.Program(t, "git-lfs")
	cmd := exec.Command("bash", "-ec", "git lfs install --skip-repo >/dev/null; git config --global user.name Test; git config --global user.email test@example.com\n"+script)
	cmd.Dir = dir
	cmd.Env = append(Env(t), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// CloneWithLFS returns a fresh clone of a branch by the real git-lfs, whose fsck has passed in it.
func CloneWithLFS(t testing.TB, from, branch string, env ...string) string {
	t.Helper()
	dir := t.TempDir()
	WithLFS(t, dir, `git clone -q -b "$BRANCH" "$FROM" .; git lfs fsck; test -z "$(git status --porcelain)"`, append(env, "FROM="+from, "BRANCH="+branch)...)
	return dir
}

// Clone is [CloneWithLFS] from the server.
func (s *LFSServer) Clone(t testing.TB, branch string) string {
	t.Helper()
	return CloneWithLFS(t, strings.Replace(s.URL, "://", "://user:"+s.token+"@", 1), branch, "GIT_SSL_CAINFO="+s.CAFile)
}
