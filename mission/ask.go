package mission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/tier"
)

// askTries is how often a question is put before a bad answer stands.
const askTries = 3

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
	group.SetLimit(h.s.cfg.Parallel)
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

func (h *Handle) ask(ctx context.Context, prompt string, opts AgentOptions, schema json.RawMessage, check func(string) error) (string, error) {
	ctx, leave, err := h.enter(ctx)
	if err != nil {
		return "", err
	}
	defer leave()
	s := h.s
	q, err := h.question(prompt, opts)
	if err != nil {
		return "", err
	}
	q.Schema = schema
	if err := h.beginAsking(ctx, prompt); err != nil {
		return "", h.halt(err)
	}
	if s.cfg.NoCache {
		return s.answer(ctx, q, check)
	}
	tree, err := s.repo.Tree(ctx, q.Commit)
	if err != nil {
		return "", err
	}
	key, err := cache.Key(prompt, struct {
		Repo, Owner, Agent, Model, Tree, Schema string
	}{s.repo.ID(), s.meta.Owner, s.profile.Name, q.Model.ID, tree, string(schema)})
	if err != nil {
		return "", err
	}
	return s.answers.get(key, s.dir, func() (journal.Answer, error) {
		text, err := s.answer(ctx, q, check)
		if err != nil {
			return journal.Answer{}, err
		}
		a := journal.Answer{Key: key, Model: q.Model.ID, Answer: text}
		return a, s.journal.RecordIn(ctx, journal.AnswersLog, a)
	})
}

func (h *Handle) question(prompt string, opts AgentOptions) (q engine.Question, err error) {
	s, t := h.s, cmp.Or(opts.Tier, tier.T1)
	switch problem := textProblem(prompt); {
	case blank(prompt):
		return q, invalid("the question is empty")
	case problem != "":
		return q, invalid("the question %s", problem)
	case !t.Valid():
		return q, invalid("the question has the unknown tier %q", t)
	case opts.Local && s.profile.Remote:
		return q, invalid("the question is local, and the agent %s may send it to a remote model", s.profile.Name)
	}
	h.mu.Lock()
	q = engine.Question{Commit: h.commit, Prompt: prompt, Local: opts.Local}
	h.mu.Unlock()
	if q.Model, err = pick(s.models, routeKey{t, opts.Local, opts.Model}); err != nil {
		return q, invalid("the question cannot be asked: %w", err)
	}
	if opts.Model == "" {
		if q.Fallback = s.models; opts.Local {
			q.Fallback = s.models.LocalOnly()
		}
	}
	return q, nil
}

// beginAsking begins the run. One that starts with a question is confirmed
// first, once, however many ask at the same time.
func (h *Handle) beginAsking(ctx context.Context, prompt string) error {
	h.firstQuestion.Do(func() {
		// Without this, a panic would leave the run not begun, and not failed.
		defer fault.Recover(&h.unconfirmed, "beginning the run")
		s := h.s
		if s.cfg.Confirm != nil && !s.begun() {
			p := s.preview()
			p.Question = prompt
			s.price(&p, true, true)
			if h.unconfirmed = s.confirm(ctx, p); h.unconfirmed != nil {
				return
			}
		}
		h.unconfirmed = s.begin(ctx)
	})
	return h.unconfirmed
}

// answer puts a question until check accepts the answer.
func (s *session) answer(ctx context.Context, q engine.Question, check func(string) error) (string, error) {
	prompt := q.Prompt
	for try := 1; ; try++ {
		answer, err := s.engine.Ask(ctx, q)
		if err != nil {
			return "", err
		}
		if err = check(answer); err == nil {
			return answer, nil
		}
		if try == askTries {
			return "", fault.Errorf(fault.Model, "%s gave %d answers that do not fit; of the last: %w", q.Model.ID, askTries, err)
		}
		q.Prompt = fmt.Sprintf("%s\n\nAn earlier answer was not accepted: %v\nIt was: %.4000q", prompt, err, answer)
	}
}
