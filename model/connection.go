package model

import (
	"net/http"
	"time"
)

// Connection is how an adapter reaches its provider. The address is the
// BaseURL or the Cloud of each request's model. Nothing is taken from the environment.
type Connection struct {
	// Key may be empty for a server that asks for none. For Vertex it is an
	// access token.
	Key string
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
	// Stall is the longest silence to wait through. It defaults to 5 minutes,
	// or 15 for a local model, which may take that long to read a prompt.
	Stall time.Duration
}
