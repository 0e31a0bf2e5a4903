package modeltest

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Script answers a request. It is called from many goroutines at once, and may
// block until [Request.Context] is done.
type Script func(Request) Reply

// Request is what a client sent, in no protocol's terms.
type Request struct {
	// N counts the server's requests, from 1.
	N int
	// Protocol is the provider name of the API that was called, such as
	// [tier.OpenAICompatible].
	Protocol string
	Model    string
	// System joins all system and developer instructions.
	System string
	// Messages alternate: neighbours with the same role are joined. A tool
	// result has the name of its call.
	Messages []model.Message
	// Tools are the names of the tools on offer.
	Tools     []string
	Schema    json.RawMessage
	MaxTokens int
	Stream    bool
	// Key is the API key, from whichever header the protocol uses.
	Key    string
	Header http.Header
	Body   []byte

	ctx       context.Context
	freeform  []string // tools that take text, not JSON
	wantUsage bool     // a chat stream asked for its usage
}

// Context is done when the client has gone or the server is closing.
func (r Request) Context() context.Context { return r.ctx }

// Prompt joins the text of the user's messages.
func (r Request) Prompt() string {
	var prompt string
	for _, m := range r.Messages {
		if m.Role == model.User {
			prompt = join(prompt, m.Text)
		}
	}
	return prompt
}

// Turn counts the assistant's turns so far: 0 in a new conversation.
func (r Request) Turn() int {
	var turns int
	for _, m := range r.Messages {
		if m.Role == model.Assistant {
			turns++
		}
	}
	return turns
}

// Results returns the tool results in the last message.
func (r Request) Results() []model.ToolResult {
	if len(r.Messages) == 0 {
		return nil
	}
	return r.Messages[len(r.Messages)-1].Results
}

// Contains reports whether s is in the instructions, a message or a result.
func (r Request) Contains(s string) bool {
	return strings.Contains(r.System, s) || slices.ContainsFunc(r.Messages, func(m model.Message) bool {
		return strings.Contains(m.Text, s) || slices.ContainsFunc(m.Results, func(t model.ToolResult) bool {
			return strings.Contains(t.Text, s)
		})
	})
}

func (r *Request) add(role string, m model.Message) {
	m.Role = model.User
	switch role {
	case "system", "developer":
		r.System = join(r.System, m.Text)
		return
	case "assistant", "model":
		m.Role = model.Assistant
	}
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != m.Role {
		r.Messages = append(r.Messages, model.Message{Role: m.Role})
	}
	n := len(r.Messages)
	for i, result := range m.Results {
		for _, call := range r.Messages[max(n-2, 0)].Calls {
			if call.ID == result.ID && result.Name == "" {
				m.Results[i].Name = call.Name
			}
		}
	}
	last := &r.Messages[n-1]
	last.Text = join(last.Text, m.Text)
	last.Calls = append(last.Calls, m.Calls...)
	last.Results = append(last.Results, m.Results...)
}

func join(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n" + b
}

// Reply is the scripted model's turn, or its failure.
type Reply struct {
	Text string
	// Calls get an ID if they have none. Args that are a JSON string are sent
	// as the text in it, which is how to script broken arguments.
	Calls []model.ToolCall
	// Reasoning is sent as the protocol's signed or encrypted thinking.
	Reasoning string
	// Stop defaults to what Calls implies.
	Stop model.Stop
	// Category is the policy behind a refusal, such as "cyber". Only Anthropic's stream names it.
	Category string
	// Usage defaults to 100 tokens in and 20 out. NoUsage leaves it out.
	Usage   *tier.Usage
	NoUsage bool

	// Status, if not 0, answers with that HTTP error and the message in Error.
	Status     int
	Error      string
	RetryAfter time.Duration
	// Break makes a stream that began well go wrong before its end.
	Break Break
	// Plain answers a streaming request with one JSON body.
	Plain bool
}

// Break is a way for a stream to go wrong.
type Break int

// The ways.
const (
	Cut         Break = iota + 1 // it ends
	Stall                        // it goes silent until the client gives up
	StreamError                  // it carries a server error with the message in Reply.Error
)

// Say is a reply that ends the turn with text.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply that calls one tool, with args marshalled as JSON.
func Call(tool string, args any) Reply {
	return Reply{Calls: []model.ToolCall{{Name: tool, Args: encode(args)}}}
}

// Fail is a reply with an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Error: message} }

// Turns gives every conversation the same replies, one a turn, and then
// repeats the last. It keeps no state, so conversations may run side by side.
func Turns(replies ...Reply) Script {
	return func(r Request) Reply { return replies[min(r.Turn(), len(replies)-1)] }
}

// Sequence gives the replies one a request, and then repeats the last.
func Sequence(replies ...Reply) Script {
	var n atomic.Int64
	return func(Request) Reply { return replies[min(int(n.Add(1)), len(replies))-1] }
}
