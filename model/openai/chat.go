package openai

import (
	"context"
	"fmt"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
)

// Words in a server's rejection that change the request. The limit starts as
// max_tokens because servers that know only that name ignore the newer one
// silently, whereas those that want the newer one say so.
const (
	newerLimit    = "max_completion_tokens"
	streamOptions = "stream_options"
	cacheControl  = "cache_control"
)

// Chat returns a provider that speaks chat completions. Keep it between
// requests: it remembers which parameters a server rejects.
func Chat(conn model.Connection) model.Provider {
	var negotiator wire.Negotiator
	return model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		if len(req.Tools) > 0 {
			// Local servers enforce a schema on every token, which rules out calls.
			req = wire.SchemaInPrompt(req)
		}
		return negotiator.Send(req, []string{newerLimit, streamOptions, cacheControl}, func(req model.Request, objections wire.Objections) (model.Response, error) {
			return complete(ctx, conn, req, objections)
		})
	})
}

func complete(ctx context.Context, conn model.Connection, req model.Request, objections wire.Objections) (model.Response, error) {
	ctx, x := wire.Begin(ctx, conn, req.Model, func(body []byte) []byte {
		// Wrapped, because the SDK takes even "error": null for a failure.
		return fmt.Appendf(nil, "data: {\"whole\":%s}\n\n", body)
	})
	defer x.Close()
	service := sdk.NewChatCompletionService(options(conn, req.Model)...)
	stream := service.NewStreaming(ctx, chatParams(req, objections))
	defer stream.Close()

	var turn chatTurn
	for stream.Next() {
		if err := turn.add([]byte(stream.Current().RawJSON())); err != nil {
			return model.Response{}, x.Failure(err)
		}
	}
	ended := turn.finish != "" || turn.begun && x.EndedWith("[DONE]")
	if err := stream.Err(); err != nil || !ended || turn.finish == "error" {
		return model.Response{}, failure(x, err, turn.begun)
	}
	return turn.response(req)
}

func chatParams(req model.Request, objections wire.Objections) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{Model: req.Model.ID, ReasoningEffort: sdk.ReasoningEffort(req.Model.Effort)}
	limit := sdk.Int(int64(req.OutputLimit()))
	if objections[newerLimit] {
		params.MaxCompletionTokens = limit
	} else {
		params.MaxTokens = limit
	}
	if !objections[streamOptions] {
		params.StreamOptions.IncludeUsage = sdk.Bool(true)
	}
	if req.Model.IsClaude() && !objections[cacheControl] {
		params.SetExtraFields(map[string]any{cacheControl: map[string]string{"type": "ephemeral"}})
	}
	if len(req.Schema) > 0 {
		params.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "answer", Schema: req.Schema}}
	}
	for _, tool := range req.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: sdk.String(tool.Description)}
		function.SetExtraFields(map[string]any{"parameters": wire.Parameters(tool)})
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	if req.System != "" {
		params.Messages = append(params.Messages, sdk.SystemMessage(req.System))
	}
	for _, m := range req.Messages {
		params.Messages = append(params.Messages, chatMessages(m)...)
	}
	return params
}

func chatMessages(m model.Message) (out []sdk.ChatCompletionMessageParamUnion) {
	switch {
	case m.Role != model.Assistant:
		for _, result := range m.Results {
			out = append(out, sdk.ToolMessage(wire.ResultText(result), result.ID))
		}
		if m.Text != "" {
			out = append(out, sdk.UserMessage(m.Text))
		}
	case len(m.Raw) > 0:
		out = append(out, param.Override[sdk.ChatCompletionMessageParamUnion](m.Raw))
	case m.Text != "" || len(m.Calls) > 0:
		out = append(out, param.Override[sdk.ChatCompletionMessageParamUnion](assistantMessage(m)))
	}
	return out
}
