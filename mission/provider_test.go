package mission_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// chatSource reaches a scripted server over chat completions, with no vendor's
// SDK. `go mod tidy` follows the tests of what a module imports, so one here
// would reach the go.sum of every importer of mission.
var chatSource = model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) {
	return model.ProviderFunc(chat), nil
})

type chatMessage struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []chatTool `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

// chatTool is a tool on offer, or a call of one.
type chatTool struct {
	ID       string       `json:"id,omitempty"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments,omitempty"`
}

func chatRequest(req model.Request) ([]byte, error) {
	req = wire.SchemaInPrompt(req)
	messages := []chatMessage{{Role: "system", Content: req.System}}
	for _, m := range req.Messages {
		for _, result := range m.Results {
			messages = append(messages, chatMessage{Role: "tool", Content: result.Text, CallID: result.ID})
		}
		message := chatMessage{Role: string(m.Role), Content: m.Text}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, chatTool{call.ID, chatFunction{call.Name, string(call.Args)}})
		}
		messages = append(messages, message)
	}
	var tools []chatTool
	for _, tool := range req.Tools {
		tools = append(tools, chatTool{Function: chatFunction{Name: tool.Name}})
	}
	return json.Marshal(map[string]any{
		"model": req.Model.ID, "messages": messages, "tools": tools, "max_tokens": req.OutputLimit(),
	})
}

func chat(ctx context.Context, req model.Request) (model.Response, error) {
	body, err := chatRequest(req)
	if err != nil {
		return model.Response{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, req.Model.BaseURL+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return model.Response{}, err
	}
	post.Close = true
	answer, err := http.DefaultClient.Do(post)
	if err != nil {
		return model.Response{}, err
	}
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	if err != nil {
		return model.Response{}, err
	}
	if answer.StatusCode != http.StatusOK {
		return model.Response{}, &model.Error{Status: answer.StatusCode, Message: gjson.GetBytes(data, "error.message").Str, Unbilled: true}
	}
	return chatResponse(gjson.ParseBytes(data)), nil
}

func chatResponse(body gjson.Result) model.Response {
	stops := map[string]model.Stop{"stop": model.StopEnd, "tool_calls": model.StopTools, "length": model.StopLength, "content_filter": model.StopRefused}
	choice := body.Get("choices.0")
	r := model.Response{
		Message: model.Message{Role: model.Assistant, Text: choice.Get("message.content").Str},
		Stop:    stops[choice.Get("finish_reason").Str],
	}
	for _, call := range choice.Get("message.tool_calls").Array() {
		r.Message.Calls = append(r.Message.Calls, model.ToolCall{
			ID: call.Get("id").Str, Name: call.Get("function.name").Str, Args: json.RawMessage(call.Get("function.arguments").Str),
		})
	}
	if usage := body.Get("usage"); usage.Exists() {
		r.Usage = &tier.Usage{Input: usage.Get("prompt_tokens").Int(), Output: usage.Get("completion_tokens").Int()}
	}
	return r
}
