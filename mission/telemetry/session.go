package telemetry

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm"
	"github.com/muster/muster/tier"
)

const (
	runKey       = attribute.Key("muster.run.id")
	resumedKey   = attribute.Key("muster.run.resumed")
	statusKey    = attribute.Key("muster.run.status")
	ownerKey     = attribute.Key("muster.owner")
	goalKey      = attribute.Key("muster.goal")
	taskKey      = attribute.Key("muster.task.id")
	kindKey      = attribute.Key("muster.task.kind")
	attemptKey   = attribute.Key("muster.task.attempt")
	outcomeKey   = attribute.Key("muster.task.outcome")
	originKey    = attribute.Key("muster.origin")
	errorKey     = attribute.Key("muster.error")
	verdictKey   = attribute.Key("muster.council.verdict")
	costKey      = attribute.Key("muster.cost_usd")
	unmeteredKey = attribute.Key("muster.unmetered")

	workflow = "muster"
	maxText  = 4096
)

// session holds the open spans of one start or resume of a run.
type session struct {
	*Observer
	id         string
	meta       event.Created
	agent      string
	resumed    bool
	milestones map[ids.Task]bool
	// spent counts a request that is not settled at its worst case.
	spent tier.USD

	run   trace.Span
	tasks map[ids.Task]trace.Span
	calls map[int]request
}

// request is a call of a model that has not been settled.
type request struct {
	span  trace.Span
	worst tier.USD
}

var kinds = map[ids.Step]swarm.Kind{ids.WorkStep: swarm.KindWorker, ids.ProofStep: swarm.KindProof, ids.LandStep: swarm.KindLand}

func (s *session) apply(e mission.Event, payload event.Payload) {
	s.resumed = s.resumed || e.Replayed
	switch p := payload.(type) {
	case event.Created:
		s.meta = p
	case event.MissionStored:
		s.store(p)
	case event.Opened:
		if !e.Replayed {
			s.open(p, e.Time)
		}
	}
	if s.run == nil {
		return
	}
	switch p := payload.(type) {
	case event.TaskStarted:
		s.startTask(p, e.Time)
	case event.TaskEvent:
		s.task(p, e.Time)
	case event.Working:
		s.working(p)
	case event.Reserved:
		s.request(p, e.Time)
	case event.Settled:
		s.settle(p, e.Time)
	case event.Ruling:
		subject := string(p.Mission)
		if p.Unit != "" {
			subject = string(p.Mission.Unit(p.Unit))
		}
		s.run.AddEvent(e.Type, trace.WithTimestamp(e.Time), trace.WithAttributes(taskKey.String(subject), verdictKey.String(string(p.Decision.Verdict))))
	case event.Ended:
		s.run.SetAttributes(statusKey.String(string(p.Status)))
		if p.Origin != "" {
			s.fail(s.run, p.Origin, p.Error)
		}
		s.close(e.Time)
	}
}

func (s *session) store(m event.MissionStored) {
	for _, u := range m.Units {
		if u.Milestone {
			s.milestones[m.Mission.Unit(u.Name).Work()] = true
		}
	}
}

func (s *session) start(parent trace.SpanContext, name string, kind trace.SpanKind, at time.Time, attrs ...attribute.KeyValue) trace.Span {
	_, span := s.tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), name,
		trace.WithSpanKind(kind), trace.WithTimestamp(at), trace.WithAttributes(runKey.String(s.id)), trace.WithAttributes(attrs...))
	return span
}

func (s *session) open(o event.Opened, at time.Time) {
	// The rest of an exec: or acp: agent's name is a command line.
	s.agent, _, _ = strings.Cut(o.Agent, ":")
	s.tasks = map[ids.Task]trace.Span{}
	s.calls = map[int]request{}
	s.run = s.start(s.parent, "invoke_workflow "+workflow, trace.SpanKindInternal, at,
		semconv.GenAIOperationNameInvokeWorkflow, semconv.GenAIWorkflowName(workflow), resumedKey.Bool(s.resumed))
	if s.meta.Owner != "" {
		s.run.SetAttributes(ownerKey.String(s.meta.Owner))
	}
	if s.text {
		s.run.SetAttributes(goalKey.String(cut(s.meta.Goal)))
	}
}

func (s *session) startTask(e event.TaskStarted, at time.Time) {
	s.endTask(e.Task, "reset", at)
	kind := kinds[e.Task.Step()]
	if s.milestones[e.Task] {
		kind = swarm.KindMilestone
	}
	s.tasks[e.Task] = s.start(s.run.SpanContext(), "muster."+string(kind), trace.SpanKindInternal, at,
		taskKey.String(string(e.Task)), kindKey.String(string(kind)), attemptKey.Int(e.Attempt))
}

// task ends the span of a task, and those of the tasks that were reset with it.
func (s *session) task(e event.TaskEvent, at time.Time) {
	setback, isFailure := setbackOf(e)
	switch span := s.tasks[setback.Task]; {
	case span == nil:
		// It befell a task that is not running, such as a worker whose proof failed.
		attrs := []attribute.KeyValue{taskKey.String(string(setback.Task))}
		if setback.Origin != "" {
			attrs = append(attrs, originKey.String(string(setback.Origin)))
		}
		if s.text && setback.Error != "" {
			attrs = append(attrs, errorKey.String(cut(setback.Error)))
		}
		s.run.AddEvent(e.Type(), trace.WithTimestamp(at), trace.WithAttributes(attrs...))
	case isFailure:
		s.fail(span, setback.Origin, setback.Error)
	}
	s.endTask(setback.Task, strings.TrimPrefix(e.Type(), "task."), at)
	for _, task := range setback.Reset {
		s.endTask(task, "reset", at)
	}
}

// setbackOf returns what an event has to say of its task, and whether that cost it an attempt.
func setbackOf(e event.TaskEvent) (_ event.Setback, isFailure bool) {
	switch e := e.(type) {
	case event.TaskFailed:
		return e.Setback, true
	case event.TaskRedo:
		return e.Setback, !e.Free
	case event.TaskParked:
		return event.Setback{Task: e.Task, Error: e.Reason}, false
	case event.TaskRejected:
		return event.Setback{Task: e.Task, Origin: fault.Policy, Error: e.Reason}, false
	}
	return event.Setback{Task: e.TaskID()}, false
}

func (s *session) endTask(task ids.Task, outcome string, at time.Time) {
	if span := s.tasks[task]; span != nil {
		span.SetAttributes(outcomeKey.String(outcome))
		span.End(trace.WithTimestamp(at))
		delete(s.tasks, task)
	}
}

// working names a worker's span for its agent, now that it is known to have one.
func (s *session) working(w event.Working) {
	if w.Unmetered {
		s.run.SetAttributes(unmeteredKey.Bool(true))
	}
	span := s.tasks[w.Task]
	if span == nil || w.Model == "" || w.Task.Step() != ids.WorkStep {
		return
	}
	span.SetName("invoke_agent " + s.agent)
	span.SetAttributes(semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(s.agent), semconv.GenAIRequestModel(w.Model), unmeteredKey.Bool(w.Unmetered))
}

func (s *session) request(r event.Reserved, at time.Time) {
	s.spent = s.spent.Add(r.Worst)
	operation := semconv.GenAIOperationNameChat
	provider := semconv.GenAIProviderNameKey.String(r.Provider)
	if r.Provider == "gemini" {
		operation = semconv.GenAIOperationNameGenerateContent
		provider = semconv.GenAIProviderNameGCPGemini
	}
	parent := s.run
	if span := s.tasks[r.Task]; span != nil {
		parent = span
	}
	span := s.start(parent.SpanContext(), operation.Value.AsString()+" "+r.Model, trace.SpanKindClient, at,
		operation, provider, semconv.GenAIRequestModel(r.Model), taskKey.String(string(r.Task)), costKey.Float64(r.Worst.Float()))
	s.calls[r.ID] = request{span, r.Worst}
}

func (s *session) settle(c event.Settled, at time.Time) {
	r, open := s.calls[c.ID]
	if !open {
		return
	}
	delete(s.calls, c.ID)
	s.spent = s.spent.Sub(r.worst).Add(c.Cost)
	span := r.span
	span.SetAttributes(costKey.Float64(c.Cost.Float()))
	// A request that was refused, or whose usage went missing, has no counts to give.
	if u := c.Usage; u != (tier.Usage{}) {
		span.SetAttributes(
			semconv.GenAIUsageInputTokensKey.Int64(u.Prompt()), semconv.GenAIUsageOutputTokensKey.Int64(u.Output),
			semconv.GenAIUsageCacheReadInputTokensKey.Int64(u.CacheRead), semconv.GenAIUsageCacheCreationInputTokensKey.Int64(u.CacheWrite+u.CacheWrite1h))
	}
	span.End(trace.WithTimestamp(at))
}

func (s *session) fail(span trace.Span, origin fault.Origin, text string) {
	if !s.text {
		text = ""
	}
	span.SetAttributes(semconv.ErrorTypeKey.String(string(origin)))
	span.SetStatus(codes.Error, cut(text))
}

// close ends all that is open.
func (s *session) close(at time.Time) {
	for _, r := range s.calls {
		r.span.SetAttributes(semconv.ErrorTypeKey.String("unsettled"))
		r.span.SetStatus(codes.Error, "")
		r.span.End(trace.WithTimestamp(at))
	}
	for task := range s.tasks {
		s.endTask(task, "interrupted", at)
	}
	if s.run != nil {
		s.run.SetAttributes(costKey.Float64(s.spent.Float()))
		s.run.End(trace.WithTimestamp(at))
	}
}

func cut(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }
