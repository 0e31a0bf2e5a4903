package mission

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/engine"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/tier"
)

// askTries is how often a question is put before a bad answer stands.
const askTries = 3

// questions is what a session knows of its plan's questions.
type questions struct {
	answers answers
	// first begins the run, and unconfirmed is why that failed.
	first       sync.Once
	unconfirmed error
}

// ask implements [host].
func (s *session) ask(ctx context.Context, asked question) (string, error) {
	if err := s.haltedBy(); err != nil {
		return "", err
	}
	d := s.draft
	q, err := d.route(asked)
	if err != nil {
		return "", err
	}
	q.Commit = s.start()
	if err := s.beginAsking(ctx, q.Prompt); err != nil {
		return "", s.halt(err)
	}
	if s.cfg.NoCache {
		return s.answer(ctx, q, asked.check)
	}
	tree, err := d.site.repo.Tree(ctx, q.Commit)
	if err != nil {
		return "", err
	}
	key, err := cache.Key(q.Prompt, struct {
		Repo, Owner, Agent, Model, Tree, Schema string
	}{d.site.repo.Store.ID(), d.created.Owner, d.profile.Name, q.Model.ID, string(tree), string(q.Schema)})
	if err != nil {
		return "", err
	}
	return s.questions.answers.get(key, s.dir, func() (journal.Answer, error) {
		text, err := s.answer(ctx, q, asked.check)
		if err != nil {
			return journal.Answer{}, err
		}
		a := journal.Answer{Key: key, Model: q.Model.ID, Answer: text}
		return a, s.journal.RecordIn(ctx, journal.AnswersLog, a)
	})
}

// route checks a question and chooses its model. It leaves the commit open.
func (d *draft) route(asked question) (q engine.Question, err error) {
	opts := asked.Options
	t := cmp.Or(opts.Tier, tier.T1)
	switch problem := textProblem(asked.Prompt); {
	case blank(asked.Prompt):
		return q, invalid("the question is empty")
	case problem != "":
		return q, invalid("the question %s", problem)
	case !t.Valid():
		return q, invalid("the question has the unknown tier %q", t)
	case opts.Local && d.profile.Remote:
		return q, invalid("the question is local, and the agent %s may send it to a remote model", d.profile.Name)
	}
	q = engine.Question{Prompt: asked.Prompt, Schema: asked.Schema, Local: opts.Local}
	q.Model, err = pick(d.models, routeKey{t, opts.Local, opts.Model})
	if err != nil {
		return q, invalid("the question cannot be asked: %w", err)
	}
	switch {
	case opts.Model != "":
	case opts.Local:
		q.Fallback = d.models.LocalOnly()
	default:
		q.Fallback = d.models
	}
	return q, nil
}

// beginAsking begins the run. One that starts with a question is confirmed
// first, once, however many ask at the same time.
func (s *session) beginAsking(ctx context.Context, prompt string) error {
	qs := &s.questions
	qs.first.Do(func() {
		// Without this, a panic would leave the run not begun, and not failed.
		defer fault.Recover(&qs.unconfirmed, "beginning the run")
		if s.cfg.Confirm != nil && !s.stored() {
			qs.unconfirmed = s.confirm(ctx, s.draft.previewQuestion(prompt, s.left()))
		}
		if qs.unconfirmed == nil {
			qs.unconfirmed = s.begin(ctx)
		}
	})
	return qs.unconfirmed
}

// answer puts a question until check accepts the answer.
func (s *session) answer(ctx context.Context, q engine.Question, check func(string) error) (string, error) {
	prompt := q.Prompt
	for try := 1; ; try++ {
		answer, err := s.engine.Ask(ctx, q)
		if err != nil {
			return "", err
		}
		misfit := check(answer)
		if misfit == nil {
			return answer, nil
		}
		if try == askTries {
			return "", fault.Errorf(fault.Model, "%s gave %d answers that do not fit; of the last: %w", q.Model.ID, askTries, misfit)
		}
		q.Prompt = fmt.Sprintf("%s\n\nAn earlier answer was not accepted: %v\nIt was: %.4000q", prompt, misfit, answer)
	}
}
