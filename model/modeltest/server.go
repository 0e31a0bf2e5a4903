package modeltest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Server is a scripted model. It tells protocols apart by the end of the path,
// so a client's base URL may be URL with or without "/v1".
type Server struct {
	// URL is http://127.0.0.1:PORT.
	URL string

	script Script
	http   *httptest.Server
	stop   context.CancelFunc

	mu       sync.Mutex
	requests []Request
}

// New starts a server, which the caller closes.
func New(script Script) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{script: script, stop: stop}
	s.http = httptest.NewUnstartedServer(s)
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Start()
	s.URL = s.http.URL
	return s
}

// Start starts a server that closes when the test ends.
func Start(t testing.TB, script Script) *Server {
	s := New(script)
	t.Cleanup(s.Close)
	return s
}

// Close cancels the requests in flight and waits for their scripts.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
}

// Model returns a registry entry for this server, over chat completions, at
// $0.001 per thousand tokens in and $0.002 out. Change its Provider for
// another protocol.
func (s *Server) Model(id string, t tier.Tier) tier.Model {
	return tier.Model{ID: id, Provider: tier.OpenAICompatible, Tier: t, BaseURL: s.URL + "/v1",
		InputPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0.002)}
}

// Requests returns every request that reached the script, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// protocol translates between one API and the script.
type protocol interface {
	parse(*Request) error
	// whole is the body of an answer that is not streamed.
	whole(Request, Reply) object
	// stream returns the events that carry the content, and those that end it.
	stream(Request, Reply) (content, end []event)
	failure(status int, message string) event
}

// ServeHTTP lets a test put the server behind a listener of its own.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := Request{ctx: r.Context(), Header: r.Header, Body: body, Key: cmp.Or(r.Header.Get("X-Api-Key"),
		r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))}
	var p protocol
	last := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
	switch name, method, _ := strings.Cut(last, ":"); {
	case r.Method != http.MethodPost:
	case last == "completions":
		p = chat{}
		req.Protocol = tier.OpenAICompatible
	case last == "responses":
		p = responses{}
		req.Protocol = tier.OpenAI
	case last == "messages":
		p = messages{}
		req.Protocol = tier.Anthropic
	case method == "generateContent", method == "streamGenerateContent":
		p = gemini{}
		req.Protocol = tier.Gemini
		req.Model = name
		req.Stream = method != "generateContent"
	case last == "count_tokens", method == "countTokens":
		writeJSON(w, http.StatusOK, object{"input_tokens": len(body) / 4, "totalTokens": len(body) / 4})
		return
	}
	if p == nil {
		http.NotFound(w, r)
		return
	}
	if err := p.parse(&req); err != nil {
		writeJSON(w, http.StatusBadRequest, p.failure(http.StatusBadRequest, err.Error()).data)
		return
	}
	s.mu.Lock()
	req.N = len(s.requests) + 1
	s.requests = append(s.requests, req)
	s.mu.Unlock()
	answer(w, p, req, s.script(req).filled(req.N))
}

func (r Reply) filled(n int) Reply {
	r.Calls = slices.Clone(r.Calls)
	for i := range r.Calls {
		r.Calls[i].ID = cmp.Or(r.Calls[i].ID, fmt.Sprintf("call_%d_%d", n, i))
		r.Calls[i] = withArgs(r.Calls[i])
	}
	if r.Stop == "" && len(r.Calls) > 0 {
		r.Stop = model.StopTools
	}
	r.Stop = cmp.Or(r.Stop, model.StopEnd)
	r.Usage = cmp.Or(r.Usage, &tier.Usage{Input: 100, Output: 20})
	return r
}

func withArgs(call model.ToolCall) model.ToolCall {
	if len(call.Args) == 0 {
		call.Args = []byte("{}")
	}
	return call
}

func answer(w http.ResponseWriter, p protocol, req Request, reply Reply) {
	if reply.Status != 0 {
		if reply.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64))
		}
		writeJSON(w, reply.Status, p.failure(reply.Status, reply.Error).data)
		return
	}
	if !req.Stream || reply.Plain {
		writeJSON(w, http.StatusOK, p.whole(req, reply))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	content, end := p.stream(req, reply)
	writeEvents(w, content...)
	switch reply.Break {
	case Cut:
	case Stall:
		<-req.ctx.Done()
	case StreamError:
		writeEvents(w, p.failure(http.StatusInternalServerError, reply.Error))
	default:
		writeEvents(w, end...)
	}
}
