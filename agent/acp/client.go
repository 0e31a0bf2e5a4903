package acp

import (
	"context"
	"fmt"
	"slices"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/text"
)

// client is Muster's side of a session.
type client struct {
	unoffered
	rec      *transcript.Recorder
	readOnly bool

	mu sync.Mutex
	// said is the message since the last tool call, which makes the last one the answer.
	said     *text.Ends
	finished bool
}

func (c *client) SessionUpdate(_ context.Context, n sdk.SessionNotification) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch u := n.Update; {
	case c.finished:
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		if c.said == nil {
			c.said = text.NewEnds(transcript.MaxAnswer)
		}
		fmt.Fprint(c.said, u.AgentMessageChunk.Content.Text.Text)
	case u.ToolCall != nil:
		c.endMessage()
		c.rec.Act(u.ToolCall.Title)
	case u.ToolCallUpdate != nil:
		content, _ := u.ToolCallUpdate.Content.Value()
		for _, part := range content {
			if part.Content != nil && part.Content.Content.Text != nil {
				c.rec.Output(part.Content.Content.Text.Text)
			}
		}
	}
	return nil
}

// RequestPermission allows all but a question's edits: the sandbox is the boundary.
func (c *client) RequestPermission(_ context.Context, r sdk.RequestPermissionRequest) (sdk.RequestPermissionResponse, error) {
	wanted := []sdk.PermissionOptionKind{sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways}
	verb := "allow "
	kind, _ := r.ToolCall.Kind.Value()
	if c.readOnly && slices.Contains([]sdk.ToolKind{sdk.ToolKindEdit, sdk.ToolKindDelete, sdk.ToolKindMove}, kind) {
		wanted = []sdk.PermissionOptionKind{sdk.PermissionOptionKindRejectOnce, sdk.PermissionOptionKindRejectAlways}
		verb = "refuse "
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished {
		title, _ := r.ToolCall.Title.Value()
		c.endMessage()
		c.rec.Act(verb + title)
	}
	for _, want := range wanted {
		for _, option := range r.Options {
			if option.Kind == want {
				return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{Selected: &sdk.RequestPermissionOutcomeSelected{OptionId: option.OptionId}}}, nil
			}
		}
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{Cancelled: &sdk.RequestPermissionOutcomeCancelled{}}}, nil
}

func (c *client) endMessage() string {
	if c.said == nil {
		return ""
	}
	text := c.said.String()
	c.said = nil
	c.rec.Say(text)
	return text
}

// finish returns the answer. Messages that are still queued are then ignored,
// because the task's log is about to close.
func (c *client) finish() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	return c.endMessage()
}

// unoffered refuses the methods whose capabilities Muster does not announce.
type unoffered struct{}

func (unoffered) ReadTextFile(context.Context, sdk.ReadTextFileRequest) (r sdk.ReadTextFileResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodFsReadTextFile)
}

func (unoffered) WriteTextFile(context.Context, sdk.WriteTextFileRequest) (r sdk.WriteTextFileResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodFsWriteTextFile)
}

func (unoffered) CreateTerminal(context.Context, sdk.CreateTerminalRequest) (r sdk.CreateTerminalResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodTerminalCreate)
}

func (unoffered) KillTerminal(context.Context, sdk.KillTerminalRequest) (r sdk.KillTerminalResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodTerminalKill)
}

func (unoffered) TerminalOutput(context.Context, sdk.TerminalOutputRequest) (r sdk.TerminalOutputResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodTerminalOutput)
}

func (unoffered) ReleaseTerminal(context.Context, sdk.ReleaseTerminalRequest) (r sdk.ReleaseTerminalResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodTerminalRelease)
}

func (unoffered) WaitForTerminalExit(context.Context, sdk.WaitForTerminalExitRequest) (r sdk.WaitForTerminalExitResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodTerminalWaitForExit)
}

func (unoffered) CreateElicitation(context.Context, sdk.CreateElicitationRequest) (r sdk.CreateElicitationResponse, _ error) {
	return r, sdk.NewMethodNotFound(sdk.ClientMethodElicitationCreate)
}

func (unoffered) CompleteElicitation(context.Context, sdk.CompleteElicitationNotification) error {
	return nil
}
