package openai

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
)

// encrypted is in the rejection of a model that has no reasoning to return.
const encrypted = "encrypted"

// Responses returns a provider that speaks the Responses API. It asks OpenAI
// to store nothing, and carries the encrypted reasoning in the history instead.
func Responses(conn model.Connection) model.Provider {
	var negotiator wire.Negotiator
	return model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		return negotiator.Send(req, []string{encrypted}, func(req model.Request, objections wire.Objections) (model.Response, error) {
			return respond(ctx, conn, req, objections)
		})
	})
}

func respond(ctx context.Context, conn model.Connection, req model.Request, objections wire.Objections) (model.Response, error) {
	ctx, x := wire.Begin(ctx, conn, req.Model, func(body []byte) []byte {
		return fmt.Appendf(nil, "data: {\"type\":\"response.completed\",\"response\":%s}\n\n", body)
	})
	defer x.Close()
	params, err := responseParams(req, objections)
	if err != nil {
		return model.Response{}, x.Failure(err)
	}
	service := responses.NewResponseService(options(conn, req.Model)...)
	stream := service.NewStreaming(ctx, params)
	defer stream.Close()

	var items []responses.ResponseOutputItemUnion
	var begun bool
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.output_item.added":
			begun = true
		case "response.output_item.done":
			items = append(items, event.Item)
		case "error":
			x.Report([]byte(event.RawJSON()), begun)
			return model.Response{}, x.Failure(nil)
		case "response.failed":
			x.Report([]byte(event.Response.Error.RawJSON()), begun)
			return model.Response{}, x.Failure(nil)
		case "response.completed", "response.incomplete":
			if !event.Response.JSON.Output.Valid() && len(items) == 0 {
				return model.Response{}, x.Failure(errors.New("the answer has no output"))
			}
			// Some servers do not repeat the items at the end.
			if len(event.Response.Output) == 0 {
				event.Response.Output = items
			}
			return responseTurn(event.Response)
		}
	}
	return model.Response{}, failure(x, stream.Err(), begun)
}

func responseTurn(r responses.Response) (_ model.Response, err error) {
	var turn model.Message
	var raw []json.RawMessage
	var answer, commentary []string
	stop := model.StopEnd
	for _, item := range r.Output {
		switch item.Type {
		case "message":
			var text string
			for _, part := range item.Content {
				text += part.Text + part.Refusal
				if part.Type == "refusal" {
					stop = model.StopRefused
				}
			}
			if item.Phase == "commentary" {
				commentary = append(commentary, text)
			} else {
				answer = append(answer, text)
			}
		case "function_call":
			call := item.AsFunctionCall()
			turn.Calls = append(turn.Calls, model.ToolCall{ID: call.CallID, Name: call.Name, Args: wire.Args(call.Arguments)})
		}
		raw = append(raw, json.RawMessage(item.RawJSON()))
	}
	if len(answer) == 0 {
		answer = commentary
	}
	turn.Text = strings.Join(answer, "\n")
	turn.Raw, err = json.Marshal(raw)

	if r.IncompleteDetails.Reason == "content_filter" {
		stop = model.StopRefused
	} else if r.Status == responses.ResponseStatusIncomplete {
		stop = model.StopLength
	}
	u := r.Usage
	return wire.Finish(turn, stop, wire.Split(u.InputTokens, u.InputTokensDetails.CachedTokens, u.InputTokensDetails.CacheWriteTokens, u.OutputTokens)), err
}

func responseParams(req model.Request, objections wire.Objections) (responses.ResponseNewParams, error) {
	params := responses.ResponseNewParams{Model: req.Model.ID, Store: sdk.Bool(false), MaxOutputTokens: sdk.Int(int64(req.OutputLimit()))}
	params.Reasoning.Effort = sdk.ReasoningEffort(req.Model.Effort)
	if !objections[encrypted] {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if req.System != "" {
		params.Instructions = sdk.String(req.System)
	}
	if len(req.Messages) > 0 {
		// The key sends a conversation's turns to the machine that has its cache.
		sum := sha256.Sum256([]byte(req.System + req.Messages[0].Text))
		params.PromptCacheKey = sdk.String(fmt.Sprintf("%x", sum[:16]))
	}
	// Strict mode takes only schemas in which every property is required.
	if len(req.Schema) > 0 {
		format := &responses.ResponseFormatTextJSONSchemaConfigParam{Name: "answer", Strict: sdk.Bool(false)}
		format.SetExtraFields(map[string]any{"schema": req.Schema})
		params.Text.Format.OfJSONSchema = format
	}
	for _, tool := range req.Tools {
		function := &responses.FunctionToolParam{Name: tool.Name, Description: sdk.String(tool.Description), Strict: sdk.Bool(false)}
		function.SetExtraFields(map[string]any{"parameters": wire.Parameters(tool)})
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: function})
	}
	for i, m := range req.Messages {
		items, err := inputItems(m)
		if err != nil {
			return params, fmt.Errorf("message %d is from another provider: %w", i+1, err)
		}
		params.Input.OfInputItemList = append(params.Input.OfInputItemList, items...)
	}
	return params, nil
}

func inputItems(m model.Message) (items []responses.ResponseInputItemUnionParam, err error) {
	if len(m.Raw) > 0 {
		var raw []json.RawMessage
		err = json.Unmarshal(m.Raw, &raw)
		for _, item := range raw {
			items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		return items, err
	}
	for _, result := range m.Results {
		item := responses.ResponseInputItemParamOfFunctionCallOutput(wire.ResultText(result))
		item.OfFunctionCallOutput.CallID = sdk.String(result.ID)
		items = append(items, item)
	}
	if m.Text != "" {
		role := responses.EasyInputMessageRoleUser
		if m.Role == model.Assistant {
			role = responses.EasyInputMessageRoleAssistant
		}
		items = append(items, responses.ResponseInputItemParamOfMessage(m.Text, role))
	}
	for _, call := range m.Calls {
		items = append(items, responses.ResponseInputItemParamOfFunctionCall(string(wire.Object(call.Args)), call.ID, call.Name))
	}
	return items, nil
}
