// Package hosted holds what the credential sources and the forges share: where a
// repository is on its server, and which connections may carry a secret.
package hosted

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/workspace"
)

// Locate returns the one spelling of a remote repository's URL: no user, default
// port or ".git", a host in lower case, and ssh:// for the user@host:path form.
func Locate(repo string) (*url.URL, error) {
	clean, err := workspace.CleanURL(repo)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(clean, "://") {
		hostEnd := strings.IndexByte(clean, ']') + 1
		host, rest, found := strings.Cut(clean[hostEnd:], ":")
		host = clean[:hostEnd] + host
		if !found || strings.Contains(host, "/") {
			return nil, fmt.Errorf("%q is a local path: give the repository's URL", clean)
		}
		clean = "ssh://" + host + "/" + rest
	}
	u, err := url.Parse(clean)
	if err != nil {
		return nil, err
	}
	port := map[string]string{"http": ":80", "https": ":443", "ssh": ":22"}[u.Scheme]
	return &url.URL{
		Scheme: u.Scheme,
		Host:   strings.TrimSuffix(strings.ToLower(u.Host), port),
		Path:   strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+u.Path), "/"), ".git"),
	}, nil
}

// Loopback reports whether a host name or address is this machine's own.
func Loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// Endpoint parses the URL of a service that is sent secrets. Its errors do not
// quote the URL, which may hold one.
func Endpoint(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("it is not valid: write https://host[:port]")
	case strings.ContainsAny(rawURL, "@?#"):
		return nil, errors.New("it holds a user, a query or a fragment: write https://host[:port]")
	case u.Scheme == "http" && !Loopback(u.Hostname()):
		return nil, errors.New("plain HTTP is for loopback only: use https")
	}
	return u, nil
}

// Client returns a copy of base, or of the default client if base is nil, that
// has a time limit and follows no redirect to another server.
func Client(base *http.Client) *http.Client {
	var client http.Client
	if base != nil {
		client = *base
	}
	if client.Transport == nil {
		client.Transport = http.DefaultTransport
	}
	if client.Timeout == 0 {
		client.Timeout = 30 * time.Second
	}
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if first := via[0].URL; len(via) > 5 || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &client
}

// Quote makes what a server said fit for an error: one short line, without the secret.
func Quote(said, secret string) string {
	if secret != "" {
		said = strings.ReplaceAll(said, secret, "[redacted]")
	}
	return fmt.Sprintf("%.600s", strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, said))
}

// Cut returns text, or if it has more than limit characters, its start and mark.
func Cut(text string, limit int, mark string) *string {
	if runes := []rune(text); len(runes) > limit {
		text = string(runes[:limit-len(mark)]) + mark
	}
	return &text
}
