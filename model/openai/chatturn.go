package openai

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"github.com/muster/muster/internal/truncation"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// chatMessage is an assistant's message or a delta of one. The SDK's types
// lack the fields in which other servers carry reasoning.
type chatMessage struct {
	Role             string     `json:"role"`
	Content          content    `json:"content"`
	Refusal          string     `json:"refusal,omitempty"`
	Calls            []chatCall `json:"tool_calls,omitempty"`
	Reasoning        string     `json:"reasoning,omitempty"`
	ReasoningContent string     `json:"reasoning_content,omitempty"`
	ReasoningDetails []fields   `json:"reasoning_details,omitempty"`
}

type fields map[string]json.RawMessage

type chatCall struct {
	Index    int    `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	// Extra holds the thought signature of a Gemini model.
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

// content is text, which some servers send as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text content }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

// arguments is JSON in a string, which some servers send without the string.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(a)) != nil {
		*a = arguments(data)
	}
	return nil
}

func assistantMessage(m model.Message) chatMessage {
	out := chatMessage{Role: "assistant", Content: content(m.Text)}
	for _, c := range m.Calls {
		call := chatCall{ID: c.ID, Type: "function"}
		call.Function.Name = c.Name
		call.Function.Arguments = arguments(wire.Object(c.Args))
		out.Calls = append(out.Calls, call)
	}
	return out
}

type chatChunk struct {
	// Whole is an answer that was not streamed.
	Whole   *chatChunk
	Choices []struct {
		Delta, Message *chatMessage
		FinishReason   string `json:"finish_reason"`
	}
	Usage *struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Total      int64 `json:"total_tokens"`
		Details    struct {
			Read  int64 `json:"cached_tokens"`
			Write int64 `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

// chatTurn joins the chunks of one answer.
type chatTurn struct {
	begun                                      bool
	text, refusal, reasoning, reasoningContent strings.Builder
	details                                    []*detail
	calls                                      []*partialCall
	finish                                     string
	usage                                      tier.Usage
}

type partialCall struct {
	chatCall
	args strings.Builder
}

// detail is one of OpenRouter's reasoning blocks, whose text comes in pieces.
type detail struct {
	fields fields
	key    string // of the text
	text   strings.Builder
}

func (t *chatTurn) add(data []byte) error {
	chunk := new(chatChunk)
	if err := json.Unmarshal(data, chunk); err != nil {
		return err
	}
	whole := chunk.Whole != nil
	chunk = cmp.Or(chunk.Whole, chunk)
	if u := chunk.Usage; u != nil {
		// Some servers count reasoning in the total alone.
		t.usage = wire.Split(u.Prompt, u.Details.Read, u.Details.Write, max(u.Completion, u.Total-u.Prompt))
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	t.begun = true
	t.finish = cmp.Or(choice.FinishReason, t.finish)
	delta := cmp.Or(choice.Delta, choice.Message, &chatMessage{})
	if whole {
		t.finish = cmp.Or(t.finish, "stop")
		delta = cmp.Or(choice.Message, delta)
	}
	t.text.WriteString(string(delta.Content))
	t.refusal.WriteString(delta.Refusal)
	t.reasoning.WriteString(delta.Reasoning)
	t.reasoningContent.WriteString(delta.ReasoningContent)
	for _, d := range delta.ReasoningDetails {
		t.addDetail(d)
	}
	for i, call := range delta.Calls {
		if whole {
			call.Index = i
		}
		t.addCall(call)
	}
	return nil
}

// addCall goes by id as well as index: some servers give every call index 0.
func (t *chatTurn) addCall(delta chatCall) {
	var call *partialCall
	for _, c := range t.calls {
		if c.Index == delta.Index && (delta.ID == "" || c.ID == "" || delta.ID == c.ID) {
			call = c
		}
	}
	if call == nil {
		call = &partialCall{chatCall: delta}
		t.calls = append(t.calls, call)
	}
	call.ID = cmp.Or(call.ID, delta.ID)
	call.Function.Name = cmp.Or(call.Function.Name, delta.Function.Name)
	if delta.Extra != nil {
		call.Extra = delta.Extra
	}
	call.args.WriteString(string(delta.Function.Arguments))
}

func (t *chatTurn) addDetail(piece fields) {
	key := map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(piece["type"])]
	n := len(t.details)
	if n == 0 || key == "" || t.details[n-1].key != key || string(t.details[n-1].fields["index"]) != string(piece["index"]) {
		t.details = append(t.details, &detail{fields: maps.Clone(piece), key: key})
	}
	last := t.details[len(t.details)-1]
	for name, value := range piece {
		var text string
		if name == key && json.Unmarshal(value, &text) == nil {
			last.text.WriteString(text)
		} else if string(value) != "null" && string(value) != `""` {
			last.fields[name] = value
		}
	}
}

func (t *chatTurn) response(req model.Request) (_ model.Response, err error) {
	if err := truncation.Check(req.Model, int(t.usage.Prompt()), truncation.LeastTokens(req.Messages)); err != nil {
		return model.Response{Usage: &t.usage}, err
	}
	written := t.text.String() + t.refusal.String()
	turn := model.Message{Text: withoutThinking(written)}
	for _, call := range t.calls {
		turn.Calls = append(turn.Calls, model.ToolCall{ID: call.ID, Name: call.Function.Name, Args: wire.Args(call.args.String())})
	}
	if len(t.calls) == 0 && len(req.Tools) > 0 {
		turn.Text, turn.Calls = textCalls(turn.Text, req.Tools)
	}
	for i := range turn.Calls {
		turn.Calls[i].ID = cmp.Or(turn.Calls[i].ID, wire.CallID(req, i))
	}
	raw := assistantMessage(turn)
	if len(t.calls) > 0 {
		// Some models need the reasoning in their text back.
		raw.Content = content(written)
	}
	raw.Reasoning = t.reasoning.String()
	raw.ReasoningContent = t.reasoningContent.String()
	for i, call := range t.calls {
		raw.Calls[i].Extra = call.Extra
	}
	for _, d := range t.details {
		if d.key != "" {
			d.fields[d.key], _ = json.Marshal(d.text.String())
		}
		raw.ReasoningDetails = append(raw.ReasoningDetails, d.fields)
	}
	turn.Raw, err = json.Marshal(raw)

	stop := model.StopEnd
	switch {
	case t.finish == "content_filter", t.refusal.Len() > 0:
		stop = model.StopRefused
	case t.finish == "length", t.finish == "model_length":
		stop = model.StopLength
	}
	return wire.Finish(turn, stop, t.usage), err
}
