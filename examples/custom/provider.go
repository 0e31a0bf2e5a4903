package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// house is the URL of a model service. A provider only translates: Muster
// reserves the budget and retries around it.
type house string

type houseRequest struct {
	System    string          `json:"system"`
	Messages  []model.Message `json:"messages"`
	Tools     []model.Tool    `json:"tools"`
	MaxTokens int             `json:"max_tokens"`
}

type houseReply struct {
	Text  string           `json:"text"`
	Calls []model.ToolCall `json:"calls"`
	// Without Usage, the request is charged at its worst case.
	Usage *tier.Usage `json:"usage"`
}

func (url house) Generate(ctx context.Context, r model.Request) (model.Response, error) {
	body, err := json.Marshal(houseRequest{r.System, r.Messages, r.Tools, r.MaxTokens})
	if err != nil {
		return model.Response{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(url), bytes.NewReader(body))
	if err != nil {
		return model.Response{}, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return model.Response{}, &model.Error{Message: err.Error()}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return model.Response{}, &model.Error{Status: resp.StatusCode, Message: resp.Status, Unbilled: true}
	}
	var reply houseReply
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return model.Response{}, fmt.Errorf("reading the model's reply: %w", err)
	}
	stop := model.StopEnd
	if len(reply.Calls) > 0 {
		stop = model.StopTools
	}
	return model.Response{Message: model.Message{Role: model.Assistant, Text: reply.Text, Calls: reply.Calls}, Stop: stop, Usage: reply.Usage}, nil
}
