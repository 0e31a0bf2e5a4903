package openai

import (
	"errors"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// options are for a bare service. The SDK's client would add the key, address
// and headers that it finds in the environment.
func options(conn model.Connection, m tier.Model) []option.RequestOption {
	opts := []option.RequestOption{option.WithEnvironmentProduction(), option.WithHTTPClient(wire.Client()), option.WithMaxRetries(0)}
	if base := wire.BaseURL(m); base != "" {
		opts = append(opts, option.WithBaseURL(base))
	}
	if conn.Key != "" {
		opts = append(opts, option.WithAPIKey(conn.Key))
	}
	return opts
}

// parserErrors are the words in which llama.cpp and Ollama reject their own
// model's tool call. They have no code for it, and give it the status of an outage.
var parserErrors = []string{"failed to parse tool call", "failed to parse input at pos", "invalid diff:", "error parsing tool call"}

func failure(x *wire.Exchange, err error, begun bool) error {
	if e, ok := errors.AsType[*ssestream.StreamError](err); ok {
		x.Report(e.Event.Data, begun)
	}
	err = x.Failure(err)
	if e, ok := errors.AsType[*model.Error](err); ok {
		message := strings.ToLower(e.Message)
		e.Malformed = slices.ContainsFunc(parserErrors, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	return err
}
