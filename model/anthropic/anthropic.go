package anthropic

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// New returns a provider that speaks the Messages API. A model's BaseURL may
// end in "/v1" or leave it out.
func New(conn model.Connection) model.Provider {
	var negotiator wire.Negotiator
	return model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		return negotiator.Send(req, []string{cacheControl}, func(req model.Request, objections wire.Objections) (model.Response, error) {
			return generate(ctx, conn, req, objections)
		})
	})
}

// service is built bare. The SDK's client would add the credentials, address
// and headers that it finds in the environment.
func service(ctx context.Context, conn model.Connection, m tier.Model) sdk.MessageService {
	opts := []option.RequestOption{option.WithEnvironmentProduction(), option.WithHTTPClient(wire.Client()), option.WithMaxRetries(0)}
	opts = append(opts, platform(ctx, conn.Key, m)...)
	if base := wire.BaseURL(m); base != "" {
		opts = append(opts, option.WithBaseURL(strings.TrimSuffix(strings.TrimRight(base, "/"), "/v1")))
	}
	return sdk.NewMessageService(opts...)
}

func asEvents(body []byte) []byte {
	return fmt.Appendf(nil, "event: message_start\ndata: {\"type\":\"message_start\",\"message\":%s}\n\n"+
		"event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n", body)
}

func generate(ctx context.Context, conn model.Connection, req model.Request, objections wire.Objections) (model.Response, error) {
	ctx, x := wire.Begin(ctx, conn, req.Model, asEvents)
	defer x.Close()
	messages := service(ctx, conn, req.Model)
	stream := messages.NewStreaming(ctx, params(req, objections))
	defer stream.Close()

	var t turn
	for stream.Next() {
		event := stream.Current()
		if err := t.add(event); err != nil {
			return model.Response{}, x.Failure(err)
		}
		if event.Type == "message_stop" && t.StopReason != "" {
			return t.response()
		}
	}
	if e, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		x.Report([]byte(e.RawJSON()), t.ID != "")
	}
	return model.Response{}, x.Failure(stream.Err())
}

// turn joins the events of one answer.
type turn struct {
	sdk.Message
	// args keeps each call's arguments by block: the SDK empties broken ones.
	args map[int]json.RawMessage
	// uncounted says that the output was never counted, only the prompt.
	uncounted bool
}

func (t *turn) add(event sdk.MessageStreamEventUnion) error {
	switch i := int(event.Index); event.Type {
	case "content_block_stop":
		if i >= 0 && i < len(t.Content) && t.Content[i].Type == "tool_use" {
			if t.args == nil {
				t.args = map[int]json.RawMessage{}
			}
			t.args[i] = wire.Args(string(t.Content[i].Input))
			t.Content[i].Input = wire.Object(t.args[i])
		}
	case "message_delta":
		t.uncounted = !event.Usage.JSON.OutputTokens.Valid()
	}
	return t.Accumulate(event)
}

func (t *turn) response() (_ model.Response, err error) {
	var message model.Message
	var raw []json.RawMessage
	for i, block := range t.Content {
		switch block.Type {
		case "text":
			message.Text += block.Text
			if strings.TrimSpace(block.Text) == "" {
				continue // the API writes blank blocks, but does not accept them
			}
		case "tool_use":
			args, ok := t.args[i]
			if !ok {
				args = wire.Args(string(block.Input))
			}
			message.Calls = append(message.Calls, model.ToolCall{ID: block.ID, Name: block.Name, Args: args})
		}
		raw = append(raw, json.RawMessage(block.RawJSON()))
	}
	if raw != nil {
		message.Raw, err = json.Marshal(raw)
	}

	stop := model.StopEnd
	switch t.StopReason {
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded, sdk.StopReasonPauseTurn:
		stop = model.StopLength
	case sdk.StopReasonRefusal:
		stop = model.StopRefused
	case sdk.StopReasonSchemaEnforcementFailed:
		return model.Response{Usage: wire.Finish(message, stop, t.usage()).Usage},
			&model.Error{Malformed: true, Message: "the model's output did not follow its schema"}
	}
	return wire.Finish(message, stop, t.usage()), err
}

func (t *turn) usage() tier.Usage {
	if t.uncounted {
		return tier.Usage{}
	}
	u := t.Usage
	hour := u.CacheCreation.Ephemeral1hInputTokens
	return tier.Usage{Input: u.InputTokens, Output: u.OutputTokens, CacheRead: u.CacheReadInputTokens,
		CacheWrite: max(u.CacheCreationInputTokens-hour, 0), CacheWrite1h: hour}
}
