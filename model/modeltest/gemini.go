package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/muster/muster/model"
)

// gemini is Google's generateContent API.
type gemini struct{}

func (gemini) parse(r *Request) error {
	var body struct {
		SystemInstruction struct{ Parts []textPart }
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
		Contents          []struct {
			Role  string
			Parts []struct {
				Text             string
				Thought          bool
				FunctionCall     *model.ToolCall
				FunctionResponse *struct {
					ID, Name string
					Response struct{ Output, Error json.RawMessage }
				}
			}
		}
		GenerationConfig struct {
			MaxOutputTokens    int
			ResponseJSONSchema json.RawMessage
		}
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	r.System = textOf(body.SystemInstruction.Parts)
	r.MaxTokens = body.GenerationConfig.MaxOutputTokens
	r.Schema = body.GenerationConfig.ResponseJSONSchema
	for _, tool := range body.Tools {
		for _, function := range tool.FunctionDeclarations {
			r.Tools = append(r.Tools, function.Name)
		}
	}
	for _, in := range body.Contents {
		var m model.Message
		for _, part := range in.Parts {
			switch result := part.FunctionResponse; {
			case part.FunctionCall != nil:
				m.Calls = append(m.Calls, withArgs(*part.FunctionCall))
			case result != nil:
				m.Results = append(m.Results, model.ToolResult{ID: result.ID, Name: result.Name, IsError: result.Response.Error != nil,
					Text: written(result.Response.Output) + written(result.Response.Error)})
			case !part.Thought:
				m.Text += part.Text
			}
		}
		r.add(in.Role, m)
	}
	return nil
}

func (gemini) parts(r Reply) (parts []object, finish string) {
	finish = cmp.Or(map[model.Stop]string{model.StopLength: "MAX_TOKENS", model.StopRefused: "SAFETY"}[r.Stop], "STOP")
	if r.Reasoning != "" {
		parts = append(parts, object{"text": r.Reasoning, "thought": true, "thoughtSignature": signature})
	}
	for _, s := range pieces(r.Text) {
		parts = append(parts, object{"text": s})
	}
	for _, c := range r.Calls {
		if c.Args[0] == '"' {
			// Gemini never passes broken arguments on.
			return parts, "MALFORMED_FUNCTION_CALL"
		}
		parts = append(parts, object{"functionCall": c})
	}
	return parts, finish
}

func (gemini) chunk(req Request, r Reply, finish string, parts ...object) object {
	candidate := object{"index": 0, "content": object{"role": "model", "parts": append([]object{}, parts...)}}
	body := object{"candidates": []object{candidate}, "modelVersion": req.Model}
	if finish == "" {
		return body
	}
	candidate["finishReason"] = finish
	if !r.NoUsage {
		u := r.Usage
		body["usageMetadata"] = object{"promptTokenCount": u.Prompt(), "cachedContentTokenCount": u.CacheRead,
			"candidatesTokenCount": u.Output - u.Output/2, "thoughtsTokenCount": u.Output / 2, "totalTokenCount": u.Prompt() + u.Output}
	}
	return body
}

func (p gemini) whole(req Request, r Reply) object {
	parts, finish := p.parts(r)
	return p.chunk(req, r, finish, parts...)
}

func (p gemini) stream(req Request, r Reply) (content, end []event) {
	parts, finish := p.parts(r)
	for _, part := range parts {
		content = append(content, event{data: p.chunk(req, r, "", part)})
	}
	return content, []event{{data: p.chunk(req, r, finish, object{"text": ""})}}
}

func (gemini) failure(status int, message string) event {
	name := strings.ToUpper(strings.ReplaceAll(http.StatusText(status), " ", "_"))
	return event{data: object{"error": object{"code": status, "message": message, "status": name}}}
}
