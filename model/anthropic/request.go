package anthropic

import (
	"encoding/json"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// cacheControl is in the rejection of a proxy that lacks automatic caching.
const cacheControl = "cache_control"

func params(req model.Request, objections wire.Objections) sdk.MessageNewParams {
	p := sdk.MessageNewParams{Model: req.Model.ID, MaxTokens: int64(req.OutputLimit())}
	p.OutputConfig.Effort = sdk.OutputConfigEffort(req.Model.Effort)
	// On these clouds, not every model takes a marker for the whole request.
	marked := req.Model.Cloud == tier.Bedrock || req.Model.Cloud == tier.Vertex
	if !marked && !objections[cacheControl] {
		// This marker follows the end of the history without editing a message.
		p.CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	if req.System != "" {
		// And this one lets all workers share the tools and instructions.
		p.System = []sdk.TextBlockParam{{Text: req.System, CacheControl: sdk.NewCacheControlEphemeralParam()}}
	}
	if len(req.Schema) > 0 {
		p.OutputConfig.Format = param.Override[sdk.JSONOutputFormatParam](struct {
			Type   string          `json:"type"`
			Schema json.RawMessage `json:"schema"`
		}{"json_schema", req.Schema})
	}
	for _, tool := range req.Tools {
		p.Tools = append(p.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{Name: tool.Name, Description: sdk.String(tool.Description),
			InputSchema: param.Override[sdk.ToolInputSchemaParam](wire.Parameters(tool))}})
	}
	for i, m := range req.Messages {
		blocks := blocks(m)
		if marked && i == len(req.Messages)-1 && len(blocks) > 0 && !objections[cacheControl] {
			*blocks[len(blocks)-1].GetCacheControl() = sdk.NewCacheControlEphemeralParam()
		}
		switch {
		case len(m.Raw) > 0:
			p.Messages = append(p.Messages, param.Override[sdk.MessageParam](struct {
				Role    model.Role      `json:"role"`
				Content json.RawMessage `json:"content"`
			}{model.Assistant, m.Raw}))
		case len(blocks) == 0:
		case m.Role == model.Assistant:
			p.Messages = append(p.Messages, sdk.NewAssistantMessage(blocks...))
		default:
			p.Messages = append(p.Messages, sdk.NewUserMessage(blocks...))
		}
	}
	return p
}

// blocks holds no empty text, which the API refuses.
func blocks(m model.Message) (out []sdk.ContentBlockParamUnion) {
	for _, result := range m.Results {
		if strings.TrimSpace(result.Text) == "" {
			result.Text = "(no output)"
		}
		out = append(out, sdk.NewToolResultBlock(result.ID, result.Text, result.IsError))
	}
	if strings.TrimSpace(m.Text) != "" {
		out = append(out, sdk.NewTextBlock(m.Text))
	}
	for _, call := range m.Calls {
		out = append(out, sdk.NewToolUseBlock(call.ID, wire.Object(call.Args), call.Name))
	}
	return out
}
