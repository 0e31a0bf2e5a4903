package mission

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/tier"
)

// AgentOptions choose the model for a question.
type AgentOptions struct {
	// Tier picks its cheapest model. The default is T1.
	Tier tier.Tier
	// Model pins a model by id.
	Model string
	// Local keeps the question from every remote model.
	Local bool
}

// Agent asks an agent that can read, and not change, the result of the
// missions so far. The answer is stored with the run, under a key that covers
// the prompt, the agent, the model and that tree, so a resume does not ask
// again. A failure is not stored.
func (h *Handle) Agent(ctx context.Context, prompt string, opts AgentOptions) (string, error) {
	return h.ask(ctx, prompt, opts, nil, func(answer string) error {
		if blank(answer) {
			return fmt.Errorf("it is empty")
		}
		return nil
	})
}

// Swarm is [Handle.Agent] for many prompts at once, and returns the answers in
// their order. One failure does not stop the others, whose answers are stored
// and returned with the first error.
func (h *Handle) Swarm(ctx context.Context, prompts []string, opts AgentOptions) ([]string, error) {
	answers := make([]string, len(prompts))
	var group errgroup.Group
	group.SetLimit(h.host.parallel())
	for i, prompt := range prompts {
		group.Go(func() (err error) {
			answers[i], err = h.Agent(ctx, prompt, opts)
			return err
		})
	}
	return answers, group.Wait()
}

// Ask is [Handle.Agent] with an answer of type T. The agent is given the JSON
// Schema of T, in which a field's `jsonschema` tag describes it, and a field
// with omitempty or omitzero is optional. An answer that does not fit is never
// stored. It is asked for again, and the third is an error of origin model.
func Ask[T any](ctx context.Context, h *Handle, prompt string, opts AgentOptions) (T, error) {
	var zero T
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		return zero, invalid("no answer can have the type %T: %w", zero, err)
	}
	fits, err := schema.Resolve(nil)
	if err != nil {
		return zero, invalid("no answer can have the type %T: %w", zero, err)
	}
	// Providers take only an object as the schema of an answer.
	wrapped := schema.Type != "object"
	if wrapped {
		schema = &jsonschema.Schema{
			Type: "object", Properties: map[string]*jsonschema.Schema{"answer": schema}, Required: []string{"answer"},
			AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		}
	}
	text, err := json.Marshal(schema)
	if err != nil {
		return zero, err
	}
	parse := func(answer string) (value T, err error) {
		data := []byte(answer)
		var envelope struct{ Answer json.RawMessage }
		if wrapped && json.Unmarshal(data, &envelope) == nil && envelope.Answer != nil {
			data = envelope.Answer
		}
		var instance any // what the validator walks
		if err := json.Unmarshal(data, &instance); err != nil {
			return value, fmt.Errorf("it is not JSON: %w", err)
		}
		if err := fits.Validate(instance); err != nil {
			return value, err
		}
		return value, json.Unmarshal(data, &value)
	}
	answer, err := h.ask(ctx, prompt, opts, text, func(answer string) error {
		_, err := parse(answer)
		return err
	})
	if err != nil {
		return zero, err
	}
	return parse(answer)
}

// question is a plan's call of an agent.
type question struct {
	Prompt  string
	Options AgentOptions
	// Schema is that of the answer, if it is to be JSON.
	Schema json.RawMessage
	// check says why an answer does not fit, if it does not.
	check func(answer string) error
}

func (h *Handle) ask(ctx context.Context, prompt string, opts AgentOptions, schema json.RawMessage, check func(string) error) (string, error) {
	q := question{prompt, opts, schema, check}
	return callHost(ctx, h, func(ctx context.Context) (string, error) { return h.host.ask(ctx, q) })
}
