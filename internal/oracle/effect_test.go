package oracle

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// digestBuild prints a digest of the ignored folder, which is what an effect would publish.
const digestBuild = "grep -rs . dist | LC_ALL=C sort | git hash-object --stdin"

// addEffect adds a command that parks or has access, and units before and after it.
func addEffect(p *part) {
	var before *unit
	if p.oneIn(2) {
		before = addBreaker(p)
	} else {
		before = p.work("before", right, "", "")
	}
	later := p.name + "-later.txt"
	var effect *unit
	if p.oneIn(2) {
		effect = p.idle("ship", right, "test ! -e "+later, before.ID)
		p.work("later", right, "", "", effect.ID)
	} else {
		effect = p.command("ship", right, "", "test ! -e "+later, before.ID)
		if p.oneIn(2) {
			p.work("later", wrong, "", "", effect.ID)
		}
	}

	if p.oneIn(2) {
		effect.Tier = "T4"
		if p.oneIn(5) {
			return
		}
	}
	effect.Access = &access{Network: true}
	effect.Command = and(p.request(fmt.Sprintf("/start/%s/$(git rev-parse HEAD)/$(%s)", effect.ID, digestBuild)), effect.script)
	if effect.parks() && effect.writes != "" && p.oneIn(2) {
		effect.slow = true
		effect.Proofs = []string{and(p.request("/visible/"+effect.ID), "test ! -e "+later)}
		p.ProofAccess = &access{Network: true}
	}
}

// request returns a command that gets a path from the test's server, and passes if the answer is 200.
func (p *part) request(path string) string {
	return fmt.Sprintf(`exec 3<>/dev/tcp/%s && printf 'GET %%s HTTP/1.0\r\n\r\n' "%s" >&3 && grep -q '^HTTP/1.0 200' <&3`, p.server, path)
}

// A start is one run of an effect's command.
type start struct {
	commit string
	build  string
}

// A server on the loopback is the world that effects act on.
type server struct {
	// address is "host/port", as bash's /dev/tcp wants it.
	address string

	mu      sync.Mutex
	starts  map[string][]start
	visible map[string]bool
}

func newServer(t *testing.T) *server {
	s := &server{starts: map[string][]start{}, visible: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/start/{unit}/{commit}/{build}", func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		id := r.PathValue("unit")
		s.starts[id] = append(s.starts[id], start{commit: r.PathValue("commit"), build: r.PathValue("build")})
	})
	mux.HandleFunc("/visible/{unit}", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.visible[r.PathValue("unit")] {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	listening := httptest.NewServer(mux)
	t.Cleanup(listening.Close)
	s.address = strings.Replace(listening.Listener.Addr().String(), ":", "/", 1)
	return s
}

func (s *server) startsOf(id string) []start {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.starts[id])
}

// reveal lets the proof of a slow effect pass from now on.
func (s *server) reveal(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visible[id] = true
}
