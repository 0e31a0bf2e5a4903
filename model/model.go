package model

import (
	"context"
	"encoding/json"

	"github.com/muster/muster/tier"
)

// Provider answers requests, and is safe for concurrent use.
//
// An adapter tries once, sends [Request.OutputLimit] as the limit, and reports
// a failed exchange as an [*Error]. A refusal or a cut-off answer is not an
// error: see [Response.Stop].
type Provider interface {
	Generate(ctx context.Context, req Request) (Response, error)
}

// ProviderFunc makes a function a [Provider].
type ProviderFunc func(context.Context, Request) (Response, error)

// Generate calls f.
func (f ProviderFunc) Generate(ctx context.Context, req Request) (Response, error) {
	return f(ctx, req)
}

// Source gives the provider for an owner's model. It is asked before each
// try, so that a key can change during a run.
type Source interface {
	Provider(ctx context.Context, owner string, m tier.Model) (Provider, error)
}

// SourceFunc makes a function a [Source].
type SourceFunc func(ctx context.Context, owner string, m tier.Model) (Provider, error)

// Provider calls f.
func (f SourceFunc) Provider(ctx context.Context, owner string, m tier.Model) (Provider, error) {
	return f(ctx, owner, m)
}

// Request is a conversation so far. Providers cache by prefix, so a request
// is cheapest when it only appends messages to the one before.
type Request struct {
	Model    tier.Model `json:"model"`
	System   string     `json:"system,omitempty"`
	Messages []Message  `json:"messages"`
	Tools    []Tool     `json:"tools,omitempty"`
	// Schema is a JSON Schema that the answer's text should follow. Not every
	// server enforces it, so the caller still validates.
	Schema json.RawMessage `json:"schema,omitempty"`
	// MaxTokens limits the output, reasoning included. 0 is [DefaultMaxTokens],
	// which a [Client] raises if it cuts an answer off.
	MaxTokens int `json:"max_tokens,omitempty"`
}

// DefaultMaxTokens leaves room for reasoning and a large file, and keeps what
// a request reserves from the budget small.
const DefaultMaxTokens = 16_000

// OutputLimit returns MaxTokens or its default, within the model's own limit.
// With a small context, the default is a quarter of it: servers refuse a
// request whose prompt and limit do not fit together.
func (r Request) OutputLimit() int {
	limit := r.MaxTokens
	if limit <= 0 {
		limit = DefaultMaxTokens
		if r.Model.ContextTokens > 0 {
			limit = min(limit, max(r.Model.ContextTokens/4, 1))
		}
	}
	if r.Model.MaxOutputTokens > 0 {
		limit = min(limit, r.Model.MaxOutputTokens)
	}
	return limit
}

// Role is who wrote a message.
type Role string

// The roles. Tool results are the user's.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`
	// Calls are an assistant's. The next message must have a result for each.
	Calls []ToolCall `json:"calls,omitempty"`
	// Results are a user's, and are sent before its Text.
	Results []ToolResult `json:"results,omitempty"`
	// Raw is an assistant's turn as its provider wrote it, reasoning and
	// signatures included. When set, it is sent in place of Text and Calls,
	// and means nothing to another model.
	Raw json.RawMessage `json:"raw,omitempty"`
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments, an object.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// ToolCall asks for a tool to be run.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is always valid JSON. It is an object, unless the model wrote broken
	// arguments: then it is a string that holds what the model wrote.
	Args json.RawMessage `json:"args"`
}

// ToolResult answers the [ToolCall] with the same ID and Name.
type ToolResult struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Text    string `json:"text"`
	IsError bool   `json:"is_error,omitempty"`
}

// Stop is why a turn ended.
type Stop string

// Only a turn that ends with StopTools has calls: those of a turn that was cut
// off or refused are dropped, so that nobody runs them.
const (
	StopEnd     Stop = "end"
	StopTools   Stop = "tools"
	StopLength  Stop = "length"
	StopRefused Stop = "refused"
)

// Response is the assistant's next turn.
type Response struct {
	Message Message `json:"message"`
	Stop    Stop    `json:"stop"`
	// Usage is nil when the provider did not report it.
	Usage *tier.Usage `json:"usage,omitempty"`
}
