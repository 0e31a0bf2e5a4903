package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// maxBroken is how many replies in a row may break off, each at its full
// price, before the model counts as down.
const maxBroken = 3

// exchange is one request from the agent, and its tries upstream.
type exchange struct {
	g   *Gateway
	w   http.ResponseWriter
	r   *http.Request
	req request
	key string
	// answered is set once the agent has had a status.
	answered bool
}

// try pays for and sends the request once. A [*model.Error] means that nothing
// has gone to the agent.
func (x *exchange) try(ctx context.Context) (err error) {
	cfg := x.g.cfg
	x.key, err = cfg.Key(ctx)
	if err != nil {
		return unavailable(x.req.model, err)
	}
	charge := model.Charge{Cost: x.req.worst}
	if cfg.Meter != nil {
		settle, err := cfg.Meter.Reserve(ctx, x.req.model, charge.Cost)
		if err != nil {
			return err
		}
		defer func() {
			if err := settle(charge); err != nil {
				cfg.Stop(fmt.Errorf("recording the cost of a request to %s: %w", x.req.model.ID, err))
			}
		}()
	}
	watched, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	watchdog := time.AfterFunc(cfg.Stall, func() { abandon(fmt.Errorf("nothing came for %s", cfg.Stall)) })
	defer watchdog.Stop()
	resp, sent, err := x.send(watched)
	if err != nil {
		if !sent {
			charge.Cost = tier.Dollars(0)
		}
		return &model.Error{Message: string(x.hide([]byte(err.Error()))), Unbilled: !sent}
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		charge.Cost = tier.Dollars(0)
		return x.failure(resp)
	}
	if refusal := x.peek(resp, watchdog); refusal != nil {
		charge.Cost = tier.Dollars(0)
		if !isComplaint(refusal) {
			return refusal
		}
		x.relay(resp, watchdog)
		return nil
	}
	t := x.relay(resp, watchdog)
	if t.final {
		charge = model.Charge{Cost: x.req.model.Cost(t.usage), Usage: t.usage}
	}
	if t.ended {
		x.g.broken.Store(0)
	} else if ctx.Err() == nil && x.g.broken.Add(1) >= maxBroken {
		return unavailable(x.req.model, fmt.Errorf("%d replies in a row broke off before their end", maxBroken))
	}
	return nil
}

// send reports whether the request may have reached the provider.
func (x *exchange) send(ctx context.Context) (_ *http.Response, sent bool, _ error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, http.MethodPost, x.g.api.endpoint(x.g.cfg.BaseURL), bytes.NewReader(x.req.body))
	if err != nil {
		return nil, false, err
	}
	if x.r.URL.Query().Has("beta") {
		out.URL.RawQuery = "beta=true"
	}
	copyHeaders(out.Header, x.r.Header, "user-agent", "anthropic-beta", "anthropic-version", "x-app", "x-claude-code-",
		"openai-beta", "x-openai-", "x-codex-", "originator", "session-id", "thread-id")
	out.Header.Set("Content-Type", "application/json")
	if x.key != "" {
		x.g.api.authorize(out.Header, x.key)
	}
	resp, err := x.g.upstream.Do(out)
	return resp, connected.Load(), err
}

// failure gives the agent a complaint about its request, which it may be able
// to mend. Anything else is for the retry policy.
func (x *exchange) failure(resp *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	body = x.hide(body)
	e := wire.Refusal(resp, body, x.key)
	if !isComplaint(e) {
		return e
	}
	x.begin(resp)
	_, _ = x.w.Write(body)
	return nil
}

// isComplaint reports whether e is about the request itself. Anthropic reports a
// spending limit with the same status, and the day on which it ends.
func isComplaint(e *model.Error) bool {
	return e.Status == http.StatusBadRequest && e.RetryAfter == 0 || errors.Is(e, model.ErrContext)
}

func (x *exchange) begin(resp *http.Response) {
	copyHeaders(x.w.Header(), resp.Header, "content-type", "request-id", "x-request-id", "x-codex-", "x-reasoning-", "openai-model")
	x.w.WriteHeader(resp.StatusCode)
	x.answered = true
}

// relay passes a reply on as it arrives. It counts before it writes, because an
// agent hangs up as soon as it has the last event.
func (x *exchange) relay(resp *http.Response, watchdog *time.Timer) (t usageReader) {
	x.begin(resp)
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxBody))
		t.whole(x.g.api, body)
		_, _ = x.w.Write(x.hide(body))
		return t
	}
	flusher := http.NewResponseController(x.w)
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, maxBody)
	for lines.Scan() {
		watchdog.Reset(x.g.cfg.Stall)
		t.line(x.g.api, lines.Bytes())
		fmt.Fprintf(x.w, "%s\n", x.hide(lines.Bytes()))
		if len(lines.Bytes()) == 0 && flusher.Flush() != nil {
			break
		}
	}
	return t
}

// hide takes out the key, which providers echo in errors. A placeholder such as
// "x", which a local server accepts, is left: it is in ordinary text too.
func (x *exchange) hide(text []byte) []byte {
	if len(x.key) < 8 {
		return text
	}
	return bytes.ReplaceAll(text, []byte(x.key), []byte("[redacted]"))
}

func copyHeaders(to, from http.Header, prefixes ...string) {
	for name, values := range from {
		for _, prefix := range prefixes {
			if strings.HasPrefix(strings.ToLower(name), prefix) {
				to[name] = values
			}
		}
	}
}
