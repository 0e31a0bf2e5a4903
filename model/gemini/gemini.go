package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/genai"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// New returns a provider that speaks the Gemini API, or Vertex AI's. A model's BaseURL may end
// in the API's version, "/v1" or "/v1beta"; the default is the latter.
func New(conn model.Connection) model.Provider {
	var made clients
	var negotiator wire.Negotiator
	return model.ProviderFunc(func(ctx context.Context, req model.Request) (model.Response, error) {
		c, err := made.of(ctx, conn, req.Model)
		if err != nil {
			return model.Response{}, err
		}
		return negotiator.Send(req, nil, func(req model.Request, _ wire.Objections) (model.Response, error) {
			return generate(ctx, c, conn, req)
		})
	})
}

func generate(ctx context.Context, client *genai.Client, conn model.Connection, req model.Request) (model.Response, error) {
	ctx, x := wire.Begin(ctx, conn, req.Model, func(body []byte) []byte { return fmt.Appendf(nil, "data: %s\n\n", body) })
	defer x.Close()
	history, err := contents(req.Messages)
	if err != nil {
		return model.Response{}, x.Failure(err)
	}
	var t turn
	for chunk, err := range client.Models.GenerateContentStream(ctx, req.Model.ID, history, config(req)) {
		if e, ok := errors.AsType[genai.APIError](err); ok {
			data, _ := json.Marshal(e)
			x.Report(data, len(t.parts) > 0)
		}
		if err != nil {
			return model.Response{}, x.Failure(err)
		}
		t.add(chunk)
	}
	if t.finish == "" {
		return model.Response{}, x.Failure(nil)
	}
	return t.response(req)
}

// turn joins the chunks of one answer.
type turn struct {
	parts  []*genai.Part
	finish genai.FinishReason
	usage  tier.Usage
}

func (t *turn) add(chunk *genai.GenerateContentResponse) {
	if u := chunk.UsageMetadata; u != nil {
		t.usage = wire.Split(int64(u.PromptTokenCount)+int64(u.ToolUsePromptTokenCount), int64(u.CachedContentTokenCount), 0,
			int64(u.CandidatesTokenCount)+int64(u.ThoughtsTokenCount))
	}
	if chunk.PromptFeedback != nil && chunk.PromptFeedback.BlockReason != "" {
		t.finish = genai.FinishReasonSafety
	}
	if len(chunk.Candidates) == 0 || chunk.Candidates[0] == nil {
		return
	}
	candidate := chunk.Candidates[0]
	t.finish = cmp.Or(candidate.FinishReason, t.finish)
	if candidate.Content != nil {
		for _, part := range candidate.Content.Parts {
			t.addPart(part)
		}
	}
}

// addPart joins streamed text into the parts that one whole answer would have
// had. A signature closes its part.
func (t *turn) addPart(part *genai.Part) {
	if part == nil || part.Text == "" && part.FunctionCall == nil && part.ThoughtSignature == nil {
		return
	}
	if n := len(t.parts); n > 0 && part.FunctionCall == nil {
		if last := t.parts[n-1]; last.FunctionCall == nil && last.ThoughtSignature == nil && last.Thought == part.Thought {
			last.Text += part.Text
			last.ThoughtSignature = part.ThoughtSignature
			return
		}
	}
	t.parts = append(t.parts, part)
}

func (t *turn) response(req model.Request) (_ model.Response, err error) {
	var message model.Message
	for _, part := range t.parts {
		if call := part.FunctionCall; call != nil {
			args, _ := json.Marshal(call.Args)
			message.Calls = append(message.Calls, model.ToolCall{
				ID: cmp.Or(call.ID, wire.CallID(req, len(message.Calls))), Name: call.Name, Args: wire.Args(string(args))})
		} else if !part.Thought {
			message.Text += part.Text
		}
	}
	message.Raw, err = json.Marshal(t.parts)

	// The reasons to withhold an answer are many, and more are added.
	stop := model.StopRefused
	switch t.finish {
	case genai.FinishReasonStop:
		stop = model.StopEnd
	case genai.FinishReasonMaxTokens, genai.FinishReasonContinuation:
		stop = model.StopLength
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonMalformedResponse, genai.FinishReasonUnexpectedToolCall:
		return model.Response{Usage: wire.Finish(message, stop, t.usage).Usage},
			&model.Error{Malformed: true, Message: fmt.Sprintf("the model wrote a broken tool call or answer (%s)", t.finish)}
	}
	return wire.Finish(message, stop, t.usage), err
}
