package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/workspace/internal/hosted"
)

// Listen listens on a host:port, with TLS if a certificate and its key are
// named. Without them it refuses any address but loopback. It returns the URL
// for clients too.
func Listen(addr, certFile, keyFile string) (l net.Listener, url string, err error) {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, "", fmt.Errorf("the broker's address must be host:port: %w", err)
	}
	if certFile == "" && keyFile == "" {
		if !hosted.Loopback(host) {
			return nil, "", fmt.Errorf("cannot listen on %s: plain HTTP is for loopback only, so give a TLS certificate and key, or use 127.0.0.1", addr)
		}
		l, err = net.Listen("tcp", addr)
		if err != nil {
			return nil, "", err
		}
		return l, "http://" + l.Addr().String(), nil
	}
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, "", fmt.Errorf("loading the broker's TLS certificate and key: %w", err)
	}
	l, err = tls.Listen("tcp", addr, &tls.Config{Certificates: []tls.Certificate{cert}})
	if err != nil {
		return nil, "", err
	}
	return l, "https://" + l.Addr().String(), nil
}

// Serve answers on l until ctx ends. Then it gives open requests a few seconds,
// closes l and returns nil.
func Serve(ctx context.Context, l net.Listener, h http.Handler) error {
	server := &http.Server{
		Handler:        h,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serving the broker: %w", err)
		}
		return nil
	})
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	return group.Wait()
}
