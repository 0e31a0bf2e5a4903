package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/muster/muster/model"
)

// messages is Anthropic's Messages API.
type messages struct{}

func (messages) parse(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		System   list[textPart]
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content list[struct {
				Type, Text, ID, Name string
				Input                json.RawMessage
				Content              list[textPart]
				CallID               string `json:"tool_use_id"`
				IsError              bool   `json:"is_error"`
			}]
		}
		MaxTokens int `json:"max_tokens"`
		Output    struct {
			Format struct{ Schema json.RawMessage }
		} `json:"output_config"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.System = textOf(body.System)
	r.Stream = body.Stream
	r.MaxTokens = body.MaxTokens
	r.Schema = body.Output.Format.Schema
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, in := range body.Messages {
		var m model.Message
		for _, b := range in.Content {
			m.Text = join(m.Text, b.Text)
			switch b.Type {
			case "tool_use":
				m.Calls = append(m.Calls, model.ToolCall{ID: b.ID, Name: b.Name, Args: b.Input})
			case "tool_result":
				m.Results = append(m.Results, model.ToolResult{ID: b.CallID, Text: textOf(b.Content), IsError: b.IsError})
			}
		}
		r.add(in.Role, m)
	}
	return nil
}

func (messages) stop(r Reply) string {
	return map[model.Stop]string{model.StopEnd: "end_turn", model.StopTools: "tool_use",
		model.StopLength: "max_tokens", model.StopRefused: "refusal"}[r.Stop]
}

func (messages) envelope(req Request, r Reply, output int64) object {
	body := object{"id": fmt.Sprint("msg_", req.N), "type": "message", "role": "assistant", "model": req.Model,
		"content": []object{}, "stop_reason": nil, "stop_sequence": nil}
	if !r.NoUsage {
		u := r.Usage
		body["usage"] = object{"input_tokens": u.Input, "output_tokens": output, "cache_read_input_tokens": u.CacheRead,
			"cache_creation_input_tokens": u.CacheWrite + u.CacheWrite1h,
			"cache_creation":              object{"ephemeral_5m_input_tokens": u.CacheWrite, "ephemeral_1h_input_tokens": u.CacheWrite1h}}
	}
	return body
}

const signature = "c2lnbmVk"

func (p messages) whole(req Request, r Reply) object {
	blocks := []object{}
	if r.Reasoning != "" {
		blocks = append(blocks, object{"type": "thinking", "thinking": r.Reasoning, "signature": signature})
	}
	if r.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": r.Text})
	}
	for _, c := range r.Calls {
		blocks = append(blocks, object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": c.Args})
	}
	body := p.envelope(req, r, r.Usage.Output)
	body["content"] = blocks
	body["stop_reason"] = p.stop(r)
	return body
}

func (p messages) stream(req Request, r Reply) (content, end []event) {
	content = []event{typed("message_start", object{"message": p.envelope(req, r, 1)}), typed("ping", object{})}
	var index int
	block := func(start object, kind, field, text string, last ...object) {
		content = append(content, typed("content_block_start", object{"index": index, "content_block": start}))
		var deltas []object
		for _, s := range pieces(text) {
			deltas = append(deltas, object{"type": kind, field: s})
		}
		for _, delta := range append(deltas, last...) {
			content = append(content, typed("content_block_delta", object{"index": index, "delta": delta}))
		}
		content = append(content, typed("content_block_stop", object{"index": index}))
		index++
	}
	if r.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", r.Reasoning,
			object{"type": "signature_delta", "signature": signature})
	}
	if r.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", r.Text)
	}
	for _, c := range r.Calls {
		block(object{"type": "tool_use", "id": c.ID, "name": c.Name, "input": object{}}, "input_json_delta", "partial_json", written(c.Args))
	}
	stop := object{"stop_reason": p.stop(r), "stop_sequence": nil}
	if r.Category != "" {
		stop["stop_details"] = object{"type": "refusal", "category": r.Category}
	}
	delta := object{"delta": stop}
	if !r.NoUsage {
		delta["usage"] = object{"output_tokens": r.Usage.Output}
	}
	return content, []event{typed("message_delta", delta), typed("message_stop", object{})}
}

func (messages) failure(status int, message string) event {
	return typed("error", object{"error": object{"type": errorType(status), "message": message}})
}

func errorType(status int) string {
	return cmp.Or(map[int]string{
		http.StatusBadRequest:      "invalid_request_error",
		http.StatusUnauthorized:    "authentication_error",
		http.StatusForbidden:       "permission_error",
		http.StatusNotFound:        "not_found_error",
		http.StatusTooManyRequests: "rate_limit_error",
		529:                        "overloaded_error",
	}[status], "api_error")
}
