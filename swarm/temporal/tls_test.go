package temporal_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/swarm/temporal"
)

// The development server has neither TLS nor keys, so a proxy adds them.
func testTLS(t *testing.T, r *rig) {
	const key = "api-key-canary"
	plain := &http.Transport{Protocols: new(http.Protocols)}
	plain.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(plain.CloseIdleConnections)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.cfg.Address})
	proxy.Transport, proxy.ErrorLog = plain, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		req.Header.Del("Authorization")
		proxy.ServeHTTP(w, req)
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	roots := x509.NewCertPool()
	roots.AddCert(front.Certificate())
	r.cfg.Address, r.cfg.TLS, r.cfg.APIKey = front.Listener.Addr().String(), &tls.Config{RootCAs: roots}, "wrong-key-canary"

	_, err := temporal.Dial(t.Context(), r.cfg)
	require.ErrorContains(t, err, "401")
	assert.NotContains(t, err.Error(), r.cfg.APIKey)

	r.cfg.APIKey = key
	r.reconnect()
	r.worker(temporal.WorkerConfig{})
	j := r.job(job.KindProof, "echo over TLS")
	result, err := r.run(j, job.Hooks{})
	require.NoError(t, err)
	assert.Equal(t, "over TLS\n", result.Output)
	assert.NotContains(t, r.history(j.ID), key)
}
