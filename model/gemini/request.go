package gemini

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"google.golang.org/genai"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
)

func config(req model.Request) *genai.GenerateContentConfig {
	c := &genai.GenerateContentConfig{HTTPOptions: address(req.Model), MaxOutputTokens: int32(min(req.OutputLimit(), math.MaxInt32))}
	// The SDK would ask again for the rest of an answer, and only one request is reserved for.
	c.AutomaticContinuation = new(false)
	if req.Model.Effort != "" {
		c.ThinkingConfig = &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevel(strings.ToUpper(req.Model.Effort))}
	}
	if req.System != "" {
		c.SystemInstruction = genai.NewContentFromText(req.System, genai.RoleUser)
	}
	if len(req.Schema) > 0 {
		c.ResponseMIMEType = "application/json"
		c.ResponseJsonSchema = req.Schema
	}
	var functions []*genai.FunctionDeclaration
	for _, tool := range req.Tools {
		functions = append(functions, &genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description, ParametersJsonSchema: wire.Parameters(tool)})
	}
	if functions != nil {
		c.Tools = []*genai.Tool{{FunctionDeclarations: functions}}
	}
	return c
}

func contents(messages []model.Message) ([]*genai.Content, error) {
	var history []*genai.Content
	for i, m := range messages {
		parts, err := parts(m)
		if err != nil {
			return nil, fmt.Errorf("message %d is from another provider: %w", i+1, err)
		}
		role := genai.RoleUser
		if m.Role == model.Assistant {
			role = genai.RoleModel
		}
		if len(parts) > 0 {
			history = append(history, &genai.Content{Role: role, Parts: parts})
		}
	}
	return history, nil
}

func parts(m model.Message) (out []*genai.Part, err error) {
	if len(m.Raw) > 0 {
		err = json.Unmarshal(m.Raw, &out)
		return out, err
	}
	for _, result := range m.Results {
		key := "output"
		if result.IsError {
			key = "error"
		}
		out = append(out, &genai.Part{FunctionResponse: &genai.FunctionResponse{
			ID: wire.ProviderID(result.ID), Name: result.Name, Response: map[string]any{key: result.Text}}})
	}
	if m.Text != "" {
		out = append(out, genai.NewPartFromText(m.Text))
	}
	for _, c := range m.Calls {
		call := &genai.FunctionCall{ID: wire.ProviderID(c.ID), Name: c.Name}
		if err := json.Unmarshal(wire.Object(c.Args), &call.Args); err != nil {
			return nil, err
		}
		out = append(out, &genai.Part{FunctionCall: call})
	}
	return out, nil
}
