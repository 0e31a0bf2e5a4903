package lfs

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster/muster/internal/git"
)

const maxRedirects = 5

// Client talks to one LFS server, for one fetch or push.
//
// The server's replies name the hosts that hold its objects. Such a host gets the
// headers that the reply gives for it, and nothing of the user's: Login, Header and
// a client certificate go only to the scheme, host and port of URL.
type Client struct {
	URL    *url.URL // without a user
	Login  Login
	Header http.Header
	// AskLogin, if set, is called when the server wants a login and there is none.
	AskLogin func(context.Context) Login
	Network  Network
}

// Login is for HTTP's basic authentication.
type Login struct{ Username, Password string }

func (l Login) encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(l.Username + ":" + l.Password))
}

// ServerError is a request that failed. It holds no secret.
type ServerError struct {
	Server string // the host
	Status int    // 0 if there was no reply
	Said   string
	// Untrusted says that the host's certificate or scheme was not accepted.
	Untrusted bool
}

func (e *ServerError) Error() string {
	if e.Status == 0 || e.Status == http.StatusOK {
		return e.Server + ": " + e.Said
	}
	return strings.TrimSuffix(fmt.Sprintf("%s answered %d: %s", e.Server, e.Status, e.Said), ": ")
}

// Passing reports whether the same request may succeed later.
func (e *ServerError) Passing() bool {
	switch e.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return e.Status == 0 && !e.Untrusted
}

type request struct {
	action
	method string
	// authenticated says that the action carries all the authority that it needs.
	authenticated bool
	contentType   string
	size          int64
	body          func() (io.ReadCloser, error)
}

// SameServer reports whether two URLs have one scheme, host and port.
func SameServer(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// act makes a request, and gives the body of a good reply to use, if that is not nil.
// Only a download follows redirects, and leaves its headers behind with its first server.
func (c *Client) act(ctx context.Context, r request, use func(io.Reader) error) error {
	to, err := url.Parse(r.Href)
	if err != nil {
		return &ServerError{Server: c.URL.Host, Status: http.StatusOK, Said: "its reply has a link that is not valid"}
	}
	to = c.URL.ResolveReference(to)
	for redirects := 0; ; redirects++ {
		next, err := c.exchange(ctx, r, to, redirects < maxRedirects, use)
		if next == nil {
			return err
		}
		if !SameServer(next, to) {
			r.Header = nil
			r.authenticated = true
		}
		to = next
	}
}

func (c *Client) exchange(ctx context.Context, r request, to *url.URL, mayFollow bool, use func(io.Reader) error) (next *url.URL, err error) {
	if to.Scheme != "https" && to.Scheme != c.URL.Scheme {
		return nil, &ServerError{Server: c.URL.Host, Said: "its reply has a link that is not https", Untrusted: true}
	}
	req, err := c.prepare(ctx, r, to)
	if err != nil {
		return nil, err
	}
	transport := c.Network.others
	if SameServer(to, c.URL) {
		transport = c.Network.own
	}
	// Unlike an http.Client, a transport does not put the URL, which may be signed, in its errors.
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, c.lost(ctx, to, err)
	}
	defer resp.Body.Close()
	if next, err := resp.Location(); err == nil && mayFollow && r.method == http.MethodGet && resp.StatusCode/100 == 3 {
		return next, nil
	}
	if resp.StatusCode/100 != 2 {
		var said struct{ Message string }
		_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&said) // the status will do
		return nil, &ServerError{Server: to.Host, Status: resp.StatusCode, Said: c.quote(said.Message, req.Header.Get("Authorization"))}
	}
	if use == nil {
		return nil, nil
	}
	body := &watched{r: resp.Body}
	if err := use(body); body.err == nil {
		return nil, err
	}
	return nil, c.lost(ctx, to, body.err)
}

func (c *Client) prepare(ctx context.Context, r request, to *url.URL) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, "", nil)
	if err != nil {
		return nil, err
	}
	req.URL = to
	req.Header.Set("User-Agent", "git-lfs/3 (muster)") // some hosts route by it
	if r.contentType == mediaType {
		req.Header.Set("Accept", mediaType)
	}
	if r.body != nil {
		req.Header.Set("Content-Type", r.contentType)
		req.ContentLength = r.size
		req.GetBody = r.body
		req.Body, err = r.body()
	}
	if SameServer(to, c.URL) && !r.authenticated {
		for name, values := range c.Header {
			req.Header[name] = values
		}
		if c.Login != (Login{}) {
			req.Header.Set("Authorization", "Basic "+c.Login.encoded())
		}
	}
	if password, ok := to.User.Password(); ok {
		req.SetBasicAuth(to.User.Username(), password)
	}
	for name, value := range r.Header {
		req.Header.Set(name, value)
	}
	return req, err
}

// watched tells a connection that broke from a disk that is full.
type watched struct {
	r   io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func (c *Client) lost(ctx context.Context, to *url.URL, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &ServerError{Server: to.Host, Said: c.quote(err.Error()), Untrusted: isUntrusted(err)}
}

// quote makes a server's words fit for an error. A careless one echoes what it was sent.
func (c *Client) quote(said string, sent ...string) string {
	secrets := []string{c.Login.Password, url.QueryEscape(c.Login.Password)}
	if c.Login != (Login{}) {
		secrets = append(secrets, c.Login.encoded())
	}
	for _, values := range c.Header {
		sent = append(sent, values...)
	}
	for _, value := range sent {
		secret := value[strings.LastIndexByte(value, ' ')+1:]
		basic, _ := base64.StdEncoding.DecodeString(secret)
		_, password, _ := strings.Cut(string(basic), ":")
		secrets = append(secrets, secret, password)
	}
	for _, secret := range secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "[redacted]")
		}
	}
	return git.Summary(said)
}

func (c *Client) closeIdle() {
	c.Network.own.CloseIdleConnections()
	c.Network.others.CloseIdleConnections()
}
