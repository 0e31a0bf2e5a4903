package engine

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

// Question is a plan's question to a read-only agent.
type Question struct {
	Commit ids.Commit
	Prompt string
	Schema json.RawMessage
	Model  tier.Model
	// Fallback are the models that may stand in for Model.
	Fallback tier.Registry
	Local    bool
}

const questionTitle = "Your question"
const answerTitle = "How to answer"

// QuestionIn returns the plan's own words in the prompt that [Engine.Ask] made.
func QuestionIn(prompt string) string {
	_, question, _ := strings.Cut(prompt, "# "+questionTitle+"\n\n")
	return question[:max(0, strings.LastIndex(question, "\n\n# "+answerTitle+"\n"))]
}

// Ask returns the agent's answer.
func (e *Engine) Ask(ctx context.Context, q Question) (string, error) {
	briefing, err := e.brief(ctx, q.Commit)
	if err != nil {
		return "", err
	}
	var d document
	d.WriteString(briefing)
	d.section(questionTitle, q.Prompt)
	d.section(answerTitle, "Study the working directory as you need, and change nothing. Your last message is the answer.")
	result, err := e.withFallback(ctx, ids.Questions, route{q.Model, q.Fallback}, func(m tier.Model) (job.Result, error) {
		return e.consult(ctx, ids.Questions, q.Commit, e.cfg.Agent, job.AgentCall{Model: m, Prompt: d.String(), Schema: q.Schema}, q.Local)
	})
	return result.Answer, err
}

// consult runs an agent in a read-only checkout. Its failure is an error.
func (e *Engine) consult(ctx context.Context, task ids.Task, commit ids.Commit, a agent.Agent, ask job.AgentCall, here bool) (job.Result, error) {
	profile := a.Profile()
	ask.Name = profile.Name
	if profile.Unmetered {
		if err := e.record(ctx, event.Working{Task: task, Model: ask.Model.ID, Unmetered: true}); err != nil {
			return job.Result{}, err
		}
	}
	result, err := e.jobs.run(ctx, call{
		job:  job.Job{ID: e.jobs.newID(task), Kind: job.KindAsk, Commit: string(commit), Agent: &ask, Timeout: spec.DefaultTimeout, Local: here},
		task: task, heading: "a question to " + ask.Model.ID, agent: a,
	})
	if err == nil && result.Failure != "" {
		err = fault.Errorf(result.Origin, "the agent gave no answer: %s\n%s", result.Failure, result.Output)
	}
	return result, err
}
