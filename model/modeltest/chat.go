package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/muster/muster/model"
)

// chat is OpenAI's chat completions.
type chat struct{}

func (chat) parse(r *Request) error {
	type function struct {
		ID       string
		Function struct{ Name, Arguments string }
	}
	var body struct {
		Model    string
		Stream   bool
		Tools    []function
		Messages []struct {
			Role    string
			Content list[textPart]
			Calls   []function `json:"tool_calls"`
			CallID  string     `json:"tool_call_id"`
		}
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		Options             struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		Format struct {
			JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
		} `json:"response_format"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.Stream = body.Stream
	r.Schema = body.Format.JSONSchema.Schema
	r.MaxTokens = cmp.Or(body.MaxCompletionTokens, body.MaxTokens)
	r.wantUsage = body.Options.IncludeUsage
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
	}
	for _, in := range body.Messages {
		m := model.Message{Text: textOf(in.Content)}
		if in.Role == "tool" {
			m = model.Message{Results: []model.ToolResult{{ID: in.CallID, Text: m.Text}}}
		}
		for _, c := range in.Calls {
			m.Calls = append(m.Calls, model.ToolCall{ID: c.ID, Name: c.Function.Name, Args: parsed(c.Function.Arguments)})
		}
		r.add(in.Role, m)
	}
	return nil
}

func (chat) envelope(req Request, kind string, choices ...object) object {
	return object{"id": fmt.Sprint("chatcmpl-", req.N), "object": kind, "created": 1, "model": req.Model,
		"choices": append([]object{}, choices...)}
}

func (chat) finish(r Reply) string {
	return map[model.Stop]string{model.StopEnd: "stop", model.StopTools: "tool_calls",
		model.StopLength: "length", model.StopRefused: "content_filter"}[r.Stop]
}

func (chat) usage(r Reply) object {
	u := r.Usage
	return object{"prompt_tokens": u.Prompt(), "completion_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
		"prompt_tokens_details": object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite}}
}

func (chat) call(index int, c model.ToolCall, args string) object {
	return object{"index": index, "id": c.ID, "type": "function", "function": object{"name": c.Name, "arguments": args}}
}

func (p chat) whole(req Request, r Reply) object {
	message := object{"role": "assistant", "content": r.Text}
	if r.Reasoning != "" {
		message["reasoning_content"] = r.Reasoning
	}
	var calls []object
	for i, c := range r.Calls {
		calls = append(calls, p.call(i, c, written(c.Args)))
		message["tool_calls"] = calls
	}
	body := p.envelope(req, "chat.completion", object{"index": 0, "message": message, "finish_reason": p.finish(r)})
	if !r.NoUsage {
		body["usage"] = p.usage(r)
	}
	return body
}

func (p chat) stream(req Request, r Reply) (content, end []event) {
	const kind = "chat.completion.chunk"
	delta := func(d object) {
		content = append(content, event{data: p.envelope(req, kind, object{"index": 0, "delta": d, "finish_reason": nil})})
	}
	delta(object{"role": "assistant", "content": ""})
	for _, s := range pieces(r.Reasoning) {
		delta(object{"reasoning_content": s})
	}
	for _, s := range pieces(r.Text) {
		delta(object{"content": s})
	}
	for i, c := range r.Calls {
		delta(object{"tool_calls": []object{p.call(i, c, "")}})
		for _, s := range pieces(written(c.Args)) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": s}}}})
		}
	}
	end = []event{{data: p.envelope(req, kind, object{"index": 0, "delta": object{}, "finish_reason": p.finish(r)})}}
	if req.wantUsage && !r.NoUsage {
		last := p.envelope(req, kind)
		last["usage"] = p.usage(r)
		end = append(end, event{data: last})
	}
	return content, append(end, event{})
}

func (chat) failure(status int, message string) event {
	return event{data: object{"error": object{"message": message, "type": errorType(status)}}}
}
