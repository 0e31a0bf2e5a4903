package lfs

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

// maxSilence is how long a connection may carry nothing, as for git.
const maxSilence = 5 * time.Minute

// Network reaches hosts as the user's git would.
type Network struct {
	own, others *http.Transport // only own has the client certificate
}

// NewNetwork takes proxies and certificates from the user's environment and from
// their http.* settings, whose names are in lower case.
func NewNetwork(env []string, settings map[string]string) (Network, error) {
	get := func(name string) string { return text.Getenv(env, name) }
	roots, err := authorities(
		cmp.Or(get("GIT_SSL_CAINFO"), settings["http.sslcainfo"], get("SSL_CERT_FILE")),
		cmp.Or(get("GIT_PROXY_SSL_CAINFO"), settings["http.proxysslcainfo"]),
		cmp.Or(get("GIT_SSL_CAPATH"), settings["http.sslcapath"], get("SSL_CERT_DIR")))
	if err != nil {
		return Network{}, err
	}
	var identity []tls.Certificate
	if file := cmp.Or(get("GIT_SSL_CERT"), settings["http.sslcert"]); file != "" {
		pair, err := tls.LoadX509KeyPair(file, cmp.Or(get("GIT_SSL_KEY"), settings["http.sslkey"], file))
		if err != nil {
			return Network{}, fmt.Errorf("read the client certificate: %w", err)
		}
		identity = append(identity, pair)
	}
	transport := func(identity []tls.Certificate) *http.Transport {
		return &http.Transport{
			Proxy:       func(req *http.Request) (*url.URL, error) { return proxyFor(req.URL, env, settings["http.proxy"]) },
			DialContext: dial, MaxIdleConnsPerHost: transfers, TLSHandshakeTimeout: time.Minute,
			TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: identity},
		}
	}
	return Network{own: transport(identity), others: transport(nil)}, nil
}

// authorities adds the user's to the machine's, since objects are often on another company's host.
func authorities(file, proxyFile, folders string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, name := range []string{file, proxyFile} {
		pem, err := os.ReadFile(name)
		if err != nil && name != "" {
			return nil, fmt.Errorf("read the certificate authorities: %w", err)
		}
		roots.AppendCertsFromPEM(pem)
	}
	for _, folder := range filepath.SplitList(folders) {
		entries, _ := os.ReadDir(folder) // a host that needed one is then not trusted
		for _, e := range entries {
			pem, _ := os.ReadFile(filepath.Join(folder, e.Name()))
			roots.AppendCertsFromPEM(pem)
		}
	}
	return roots, nil
}

func isUntrusted(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

// proxyFor follows curl. Package http would read this process's environment, not the user's.
func proxyFor(to *url.URL, env []string, setting string) (*url.URL, error) {
	get := func(name string) string {
		return cmp.Or(text.Getenv(env, name), text.Getenv(env, strings.ToUpper(name)))
	}
	byScheme := text.Getenv(env, "http_proxy")
	if to.Scheme == "https" {
		byScheme = get("https_proxy")
	}
	proxy := cmp.Or(setting, byScheme, get("all_proxy"))
	direct := strings.Fields(strings.ReplaceAll(strings.ToLower(get("no_proxy")), ",", " "))
	if proxy == "" || slices.ContainsFunc(direct, func(pattern string) bool { return covers(pattern, strings.ToLower(to.Hostname())) }) {
		return nil, nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	u, err := url.Parse(proxy)
	if err != nil {
		return nil, errors.New("the proxy's address is not valid") // and may hold a password
	}
	return u, nil
}

func covers(pattern, host string) bool {
	if network, err := netip.ParsePrefix(pattern); err == nil {
		address, err := netip.ParseAddr(host)
		return err == nil && network.Contains(address)
	}
	return pattern == "*" || strings.HasSuffix("."+host, "."+strings.TrimPrefix(pattern, "."))
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return lively{conn}, nil
}

// lively ends a connection that stalls, however long its whole transfer takes.
type lively struct{ net.Conn }

func (c lively) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(maxSilence)) // the read reports a closed connection
	return c.Conn.Read(p)
}

func (c lively) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(maxSilence))
	return c.Conn.Write(p)
}
