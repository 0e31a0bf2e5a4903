package modeltest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/model"
)

// responses is OpenAI's Responses API.
type responses struct{}

type responsesTool struct {
	Type, Name string
	Tools      []responsesTool // of a namespace
}

func (r *Request) offer(tools []responsesTool) {
	for _, tool := range tools {
		switch {
		case tool.Tools != nil:
			r.offer(tool.Tools)
		case tool.Name != "":
			r.Tools = append(r.Tools, tool.Name)
		}
		if tool.Type == "custom" {
			r.freeform = append(r.freeform, tool.Name)
		}
	}
}

func (responses) parse(r *Request) error {
	var body struct {
		Model, Instructions string
		Stream              bool
		Tools               []responsesTool
		Input               list[struct {
			Type, Role, Text, Name, Arguments, Input string
			Content, Output                          list[textPart]
			CallID                                   string `json:"call_id"`
			Tools                                    []responsesTool
		}]
		MaxTokens int `json:"max_output_tokens"`
		Text      struct {
			Format struct{ Schema json.RawMessage }
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.Model = body.Model
	r.System = body.Instructions
	r.Stream = body.Stream
	r.MaxTokens = body.MaxTokens
	r.Schema = body.Text.Format.Schema
	r.offer(body.Tools)
	for _, item := range body.Input {
		r.offer(item.Tools)
		switch item.Type {
		case "", "message":
			r.add(item.Role, model.Message{Text: item.Text + textOf(item.Content)})
		case "function_call", "custom_tool_call":
			r.add("assistant", model.Message{Calls: []model.ToolCall{{ID: item.CallID, Name: item.Name, Args: parsed(item.Arguments + item.Input)}}})
		case "function_call_output", "custom_tool_call_output":
			r.add("user", model.Message{Results: []model.ToolResult{{ID: item.CallID, Text: textOf(item.Output)}}})
		}
	}
	return nil
}

func (responses) items(req Request, r Reply) []object {
	items := []object{}
	if r.Reasoning != "" {
		items = append(items, object{"type": "reasoning", "id": fmt.Sprint("rs_", req.N), "summary": []object{}, "encrypted_content": r.Reasoning})
	}
	if r.Text != "" || r.Stop == model.StopRefused {
		part := object{"type": "output_text", "text": r.Text, "annotations": []object{}}
		if r.Stop == model.StopRefused {
			part = object{"type": "refusal", "refusal": r.Text}
		}
		items = append(items, object{"type": "message", "id": fmt.Sprint("msg_", req.N), "role": "assistant",
			"status": "completed", "content": []object{part}})
	}
	for _, c := range r.Calls {
		kind := "function_call"
		field := "arguments"
		if slices.Contains(req.freeform, c.Name) {
			kind = "custom_tool_call"
			field = "input"
		}
		items = append(items, object{"type": kind, "id": "fc_" + c.ID, "call_id": c.ID, "name": c.Name,
			field: written(c.Args), "status": "completed"})
	}
	return items
}

func (responses) envelope(req Request, status string, output []object) object {
	return object{"id": fmt.Sprint("resp_", req.N), "object": "response", "created_at": 1, "model": req.Model,
		"status": status, "output": output}
}

func (p responses) whole(req Request, r Reply) object {
	body := p.envelope(req, "completed", p.items(req, r))
	if r.Stop == model.StopLength {
		body["status"] = "incomplete"
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	if !r.NoUsage {
		u := r.Usage
		body["usage"] = object{"input_tokens": u.Prompt(), "output_tokens": u.Output, "total_tokens": u.Prompt() + u.Output,
			"input_tokens_details":  object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
			"output_tokens_details": object{"reasoning_tokens": 0}}
	}
	return body
}

func (p responses) stream(req Request, r Reply) (content, end []event) {
	emit := func(name string, data object) {
		data["sequence_number"] = len(content)
		content = append(content, typed("response."+name, data))
	}
	emit("created", object{"response": p.envelope(req, "in_progress", []object{})})
	for i, item := range p.items(req, r) {
		begun := maps.Clone(item)
		var kind, text string
		switch item["type"] {
		case "message":
			begun["content"] = []object{}
			kind = "output_text"
			text = r.Text
		case "function_call":
			begun["arguments"] = ""
			kind = "function_call_arguments"
			text = item["arguments"].(string)
		}
		emit("output_item.added", object{"output_index": i, "item": begun})
		for _, s := range pieces(text) {
			emit(kind+".delta", object{"output_index": i, "item_id": item["id"], "content_index": 0, "delta": s})
		}
		emit("output_item.done", object{"output_index": i, "item": item})
	}
	final := p.whole(req, r)
	return content, []event{typed(fmt.Sprint("response.", final["status"]), object{"sequence_number": len(content), "response": final})}
}

func (responses) failure(status int, message string) event {
	return typed("error", chat{}.failure(status, message).data)
}
