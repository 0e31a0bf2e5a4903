package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// maxAnswer is far above any real answer. It stops a server that never ends.
const maxAnswer = 64 << 20

// Exchange is one streaming request. It keeps the first thing that went wrong,
// because each SDK wraps, flattens or logs such errors in its own way.
type Exchange struct {
	conn     model.Connection
	asEvents func(body []byte) []byte
	caller   context.Context
	cancel   context.CancelFunc
	watchdog *time.Timer

	dialled, connected, stalled atomic.Bool
	host                        string
	failure                     *model.Error
	read                        int
	tail                        []byte
}

type exchangeKey struct{}

// Begin returns the context to call the SDK with, which must use [Client].
// asEvents rewrites an answer that came as one JSON body into server-sent
// events. The caller defers Close.
func Begin(ctx context.Context, conn model.Connection, m tier.Model, asEvents func(body []byte) []byte) (context.Context, *Exchange) {
	if m.Local {
		conn.Stall = cmp.Or(conn.Stall, 15*time.Minute)
	}
	conn.Stall = cmp.Or(conn.Stall, 5*time.Minute)
	if conn.Transport == nil {
		conn.Transport = http.DefaultTransport
	}
	x := &Exchange{conn: conn, asEvents: asEvents, caller: ctx}
	ctx, x.cancel = context.WithCancel(ctx)
	x.watchdog = time.AfterFunc(conn.Stall, func() {
		x.stalled.Store(true)
		x.cancel()
	})
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { x.dialled.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) },
	})
	return context.WithValue(ctx, exchangeKey{}, x), x
}

// Close ends the request.
func (x *Exchange) Close() {
	x.watchdog.Stop()
	x.cancel()
}

// Client returns the HTTP client for calls made with a context from [Begin].
// It follows no redirect, so the key and the prompt go only where the user said.
func Client() *http.Client { return &http.Client{Transport: transport{}} }

type transport struct{}

func (transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x := req.Context().Value(exchangeKey{}).(*Exchange)
	if x.host != "" {
		return nil, errors.New("the SDK made a second request, which nothing was reserved for")
	}
	x.host = req.URL.Host
	resp, err := x.conn.Transport.RoundTrip(req)
	if err != nil {
		x.broke(err)
		return nil, err
	}
	content := x.open(resp)
	if x.failure != nil {
		_ = resp.Body.Close() // only read from
		return nil, x.failure
	}
	resp.Request = req
	if !framed(resp) {
		resp.Header.Set("Content-Type", "text/event-stream")
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{content, resp.Body}
	return resp, nil
}

// framed reports whether the answer is in Bedrock's binary form, which its SDK turns into events.
func framed(resp *http.Response) bool {
	return strings.HasPrefix(resp.Header.Get("Content-Type"), "application/vnd.amazon.eventstream")
}

// open returns the answer as server-sent events, or notes why there are none.
// It goes by the content, since small servers often mislabel it.
func (x *Exchange) open(resp *http.Response) io.Reader {
	body := bufio.NewReader(watched{x, resp.Body})
	if resp.StatusCode/100 != 2 {
		text, _ := io.ReadAll(io.LimitReader(body, 64<<10))
		x.failure = Refusal(resp, text, x.conn.Key)
		return nil
	}
	if framed(resp) {
		return body
	}
	first := [1]byte{' '}
	for len(bytes.TrimSpace(first[:])) == 0 {
		if _, err := body.Read(first[:]); err != nil {
			return body
		}
	}
	// The blank line completes a last event that the server left open.
	content := io.MultiReader(bytes.NewReader(first[:]), body, strings.NewReader("\n\n"))
	switch first[0] {
	case '<':
		x.failure = &model.Error{Status: resp.StatusCode, Unbilled: true, Message: x.host + " answered with a web page: check base_url"}
	case '{':
		text, _ := io.ReadAll(content)
		var line bytes.Buffer
		if err := json.Compact(&line, text); err != nil {
			x.broke(fmt.Errorf("the answer is not valid JSON: %w", err))
		} else if parseFailure(text).nested {
			x.Report(text, false)
		} else {
			return bytes.NewReader(x.asEvents(line.Bytes()))
		}
	}
	return content
}

// watched feeds the watchdog. It passes a read error on as the end of the body.
type watched struct {
	x    *Exchange
	body io.Reader
}

func (w watched) Read(p []byte) (int, error) {
	x := w.x
	n, err := w.body.Read(p)
	x.watchdog.Reset(x.conn.Stall)
	x.tail = append(x.tail[max(len(x.tail)-32, 0):], p[max(n-32, 0):n]...)
	x.read += n
	if x.read > maxAnswer {
		err = fmt.Errorf("the answer is longer than %d MiB", maxAnswer>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		x.broke(err)
		err = io.EOF
	}
	return n, err
}

// EndedWith reports whether the body so far ends in marker and white space.
func (x *Exchange) EndedWith(marker string) bool {
	return bytes.HasSuffix(bytes.TrimSpace(x.tail), []byte(marker))
}

func (x *Exchange) broke(err error) {
	// A transport that does not trace may have sent the request.
	failure := &model.Error{Unbilled: x.dialled.Load() && !x.connected.Load(), Message: fmt.Sprintf("the exchange with %s broke off: %v", x.host, err)}
	switch {
	case x.stalled.Load():
		failure.Message = fmt.Sprintf("%s stalled: nothing came for %s", x.host, x.conn.Stall)
	case failure.Unbilled:
		failure.Message = fmt.Sprintf("cannot reach %s: %v", x.host, err)
	}
	x.failure = cmp.Or(x.failure, failure)
}

// Report notes an error that came inside a successful response, as JSON. If it
// came before the answer had begun, it is a refusal like any other.
func (x *Exchange) Report(data []byte, begun bool) {
	f := parseFailure(data)
	x.failure = cmp.Or(x.failure, &model.Error{Status: f.status, Message: f.message, RetryAfter: f.retryAfter, Unbilled: !begun})
}

// Failure returns the error for an exchange that did not reach the end of a
// turn. cause is the SDK's error, which is nil for a stream that merely ended.
func (x *Exchange) Failure(cause error) error {
	if x.caller.Err() != nil {
		return x.caller.Err()
	}
	switch {
	case x.host == "" && !x.stalled.Load():
		x.failure = &model.Error{Status: http.StatusBadRequest, Unbilled: true, Message: fmt.Sprint("the request cannot be sent: ", cause)}
	case cause == nil:
		x.broke(errors.New("the stream ended before the answer did"))
	default:
		x.broke(cause)
	}
	x.failure.Message = tidy(x.failure.Message, x.conn.Key)
	return x.failure
}
