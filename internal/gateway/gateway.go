package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// maxBody is Anthropic's own limit on a request. It bounds a line of a reply too.
const maxBody = 32 << 20

// Config describes the gateway for one task.
type Config struct {
	// Model is the task's model. Its Provider chooses the API.
	Model tier.Model
	// Others may be asked for too, each at its own price. Any other is refused.
	Others tier.Registry
	// BaseURL is the upstream. It defaults to the provider's own.
	BaseURL string
	// Key is asked before each request, so that a key can change during a task.
	Key func(context.Context) (string, error)
	// Meter, if set, pays for each request.
	Meter model.Meter
	// Retrier is shared by the gateways of one owner. It defaults to a new one.
	Retrier *Retrier
	// Stall is the longest silence from upstream to wait through. It defaults to 5 minutes.
	Stall time.Duration
	// Stop is called when the agent cannot go on: the budget is spent, or the
	// model is denied or down. It may be called more than once.
	Stop func(error)
}

// Gateway is a running gateway.
type Gateway struct {
	// URL has no path. The API's paths begin with /v1.
	URL string
	// Key opens this gateway, until it is closed, and nothing else.
	Key string

	cfg      Config
	api      api
	server   *http.Server
	upstream *http.Client
	cancel   context.CancelFunc
	busy     sync.WaitGroup
	// broken counts the replies in a row that began and did not finish.
	broken atomic.Int32
}

// Start listens on a free loopback port. It refuses a metered model with no price.
func Start(ctx context.Context, cfg Config) (*Gateway, error) {
	api, ok := apiOf(cfg.Model.Provider)
	if !ok {
		return nil, unavailable(cfg.Model, fmt.Errorf("the gateway does not speak the API of provider %q", cfg.Model.Provider))
	}
	if cfg.Meter != nil && !cfg.Model.Priced() {
		return nil, unavailable(cfg.Model, errors.New("it has no price, so the budget cannot cover it: state input_per_1k and output_per_1k"))
	}
	cfg.Stall = cmp.Or(cfg.Stall, 5*time.Minute)
	if cfg.Retrier == nil {
		cfg.Retrier = NewRetrier()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the agent's gateway: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	g := &Gateway{URL: "http://" + listener.Addr().String(), Key: "muster-" + rand.Text(), cfg: cfg, api: api, cancel: cancel}
	// A redirect would carry the key to a host that the user did not name.
	g.upstream = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	g.server = &http.Server{
		Handler:           http.HandlerFunc(g.serve),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				g.busy.Add(1)
			case http.StateClosed:
				g.busy.Done()
			}
		},
	}
	g.busy.Go(func() { _ = g.server.Serve(listener) })
	return g, nil
}

// Close ends the requests in flight, and returns when all of them are settled.
func (g *Gateway) Close() {
	g.cancel()
	_ = g.server.Close()
	g.busy.Wait()
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	key := cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if subtle.ConstantTimeCompare([]byte(key), []byte(g.Key)) != 1 {
		refuse(w, http.StatusUnauthorized, "that is not this task's key")
		return
	}
	if r.Method != http.MethodPost || r.URL.Path != g.api.path {
		refuse(w, http.StatusNotFound, "only POST "+g.api.path+" is served")
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	req, err := admit(g.api, append(tier.Registry{g.cfg.Model}, g.cfg.Others...), body)
	if err == nil && g.cfg.Meter != nil && !req.model.Priced() {
		err = fmt.Errorf("model %q has no price", req.model.ID)
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	x := exchange{g: g, w: w, r: r, req: req}
	err = g.cfg.Retrier.do(r.Context(), req.model, x.try)
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	g.cfg.Stop(err)
	if !x.answered {
		// Programs do not retry a 400.
		refuse(w, http.StatusBadRequest, err.Error())
	}
}

// refuse answers in a shape that the clients of both APIs read.
func refuse(w http.ResponseWriter, status int, why string) {
	message, _ := json.Marshal("Muster's gateway: " + why)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, message)
}

func unavailable(m tier.Model, cause error) error {
	return fault.Errorf(fault.Infra, "%w: %s: %w", model.ErrUnavailable, m.ID, cause)
}
