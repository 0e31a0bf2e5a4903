package gittest

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
)

// HTTPConfig says how to serve a repository.
type HTTPConfig struct {
	// Token is the password that opens it, under any name. Empty: anyone may.
	Token string
	// Authorize, if set, decides in place of Token. It returns a status, and
	// 200 lets the request through. The token is "" when none was sent.
	Authorize func(token string, push bool) int
	// TLS serves HTTPS under a private certificate authority.
	TLS bool
}

// HTTPServer is `git http-backend` behind basic authentication.
type HTTPServer struct {
	URL    string // of the repository; its siblings on disk are served beside it
	CAFile string // with TLS
	server *httptest.Server
	count  atomic.Int64
}

// ServeOverHTTP serves r, which should be bare, until the test ends. Like a careless
// host, it echoes the token that it refuses.
func (r *Repo) ServeOverHTTP(cfg HTTPConfig) *HTTPServer {
	r.t.Helper()
	git, err := exec.LookPath("git")
	must(r.t, err)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test", "GIT_CONFIG_NOSYSTEM=1",
	}}
	if cfg.Authorize == nil {
		cfg.Authorize = func(token string, _ bool) int {
			if cfg.Token != "" && token != cfg.Token {
				return http.StatusUnauthorized
			}
			return http.StatusOK
		}
	}
	s := &HTTPServer{}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.count.Add(1)
		_, token, _ := req.BasicAuth()
		if status := cfg.Authorize(token, strings.HasSuffix(req.URL.RequestURI(), "git-receive-pack")); status != http.StatusOK {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "refused the token "+token, status)
			return
		}
		// Git sends a large push in chunks, which package cgi does not take.
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		req.ContentLength = int64(len(body))
		req.TransferEncoding = nil
		backend.ServeHTTP(w, req)
	}))
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if cfg.TLS {
		s.server.StartTLS()
		s.CAFile = filepath.Join(r.t.TempDir(), "ca.pem")
		must(r.t, os.WriteFile(s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw}), 0o600))
	} else {
		s.server.Start()
	}
	r.t.Cleanup(s.Close)
	s.URL = s.server.URL + "/" + filepath.Base(r.Dir)
	return s
}

// Requests returns how many requests the server has had.
func (s *HTTPServer) Requests() int { return int(s.count.Load()) }

// Close takes the server down before the test ends.
func (s *HTTPServer) Close() { s.server.Close() }
