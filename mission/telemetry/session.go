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
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/mission"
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
	meta       journal.Meta
	agent      string
	resumed    bool
	milestones map[string]bool
	spending   journal.Spending

	run   trace.Span
	tasks map[string]trace.Span
	calls map[int]trace.Span
}

func (s *session) apply(e mission.Event) error {
	s.resumed = s.resumed || e.Replayed
	switch {
	case e.Type == journal.TypeCreated:
		return journal.Decode(e.Record, func(m journal.Meta) { s.meta = m })
	case e.Type == journal.TypeStored:
		return journal.Decode(e.Record, s.store)
	case e.Replayed:
		return nil
	case e.Type == journal.TypeOpened:
		return journal.Decode(e.Record, func(o journal.Opened) { s.open(o, e.Time) })
	case s.run == nil:
		return nil
	case strings.HasPrefix(e.Type, "task."):
		return journal.Decode(e.Record, func(t swarm.Event) { s.task(e.Type, t, e.Time) })
	}
	switch e.Type {
	case journal.TypeWorking:
		return journal.Decode(e.Record, s.working)
	case journal.TypeReserved:
		return journal.Decode(e.Record, func(r journal.Reserved) { s.request(r, e.Time) })
	case journal.TypeSettled:
		return journal.Decode(e.Record, func(c journal.Settled) { s.settle(c, e.Time) })
	case journal.TypeRuling:
		return journal.Decode(e.Record, func(r journal.Ruling) {
			s.run.AddEvent(e.Type, trace.WithTimestamp(e.Time), trace.WithAttributes(
				taskKey.String(strings.TrimSuffix(r.Mission+"/"+r.Unit, "/")), verdictKey.String(string(r.Decision.Verdict))))
		})
	case journal.TypeEnded:
		return journal.Decode(e.Record, func(end journal.Ended) {
			s.run.SetAttributes(statusKey.String(end.Status))
			if end.Origin != "" {
				s.fail(s.run, end.Origin, end.Error)
			}
			s.close(e.Time)
		})
	}
	return nil
}

func (s *session) store(m journal.Stored) {
	for _, u := range m.Units {
		if u.Milestone {
			if s.milestones == nil {
				s.milestones = map[string]bool{}
			}
			s.milestones[m.Mission+"/"+u.ID] = true
		}
	}
}

func (s *session) start(parent trace.SpanContext, name string, kind trace.SpanKind, at time.Time, attrs ...attribute.KeyValue) trace.Span {
	_, span := s.tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), name,
		trace.WithSpanKind(kind), trace.WithTimestamp(at), trace.WithAttributes(runKey.String(s.id)), trace.WithAttributes(attrs...))
	return span
}

func (s *session) open(o journal.Opened, at time.Time) {
	// The rest of an exec: or acp: agent's name is a command line.
	s.agent, _, _ = strings.Cut(o.Agent, ":")
	s.tasks, s.calls = map[string]trace.Span{}, map[int]trace.Span{}
	s.run = s.start(s.parent, "invoke_workflow "+workflow, trace.SpanKindInternal, at,
		semconv.GenAIOperationNameInvokeWorkflow, semconv.GenAIWorkflowName(workflow), resumedKey.Bool(s.resumed))
	if s.meta.Owner != "" {
		s.run.SetAttributes(ownerKey.String(s.meta.Owner))
	}
	if s.text {
		s.run.SetAttributes(goalKey.String(cut(s.meta.Goal)))
	}
}

func (s *session) task(typ string, e swarm.Event, at time.Time) {
	outcome := strings.TrimPrefix(typ, "task.")
	if typ == swarm.EventStarted {
		s.endTask(e.Task, "reset", at)
		_, kind := journal.SplitTask(e.Task)
		if s.milestones[e.Task] {
			kind = swarm.KindMilestone
		}
		s.tasks[e.Task] = s.start(s.run.SpanContext(), "muster."+string(kind), trace.SpanKindInternal, at,
			taskKey.String(e.Task), kindKey.String(string(kind)), attemptKey.Int(e.Attempt))
		return
	}
	if span := s.tasks[e.Task]; span != nil && (typ == swarm.EventFailed || typ == swarm.EventRedo && !e.Free) {
		s.fail(span, e.Origin, e.Error)
	} else if span == nil {
		// It befell a task that is not running, such as a worker whose proof failed.
		attrs := []attribute.KeyValue{taskKey.String(e.Task)}
		if e.Origin != "" {
			attrs = append(attrs, originKey.String(string(e.Origin)))
		}
		if s.text && e.Error != "" {
			attrs = append(attrs, errorKey.String(cut(e.Error)))
		}
		s.run.AddEvent(typ, trace.WithTimestamp(at), trace.WithAttributes(attrs...))
	}
	s.endTask(e.Task, outcome, at)
	for _, task := range e.Reset {
		s.endTask(task, "reset", at)
	}
}

func (s *session) endTask(task, outcome string, at time.Time) {
	if span := s.tasks[task]; span != nil {
		span.SetAttributes(outcomeKey.String(outcome))
		span.End(trace.WithTimestamp(at))
		delete(s.tasks, task)
	}
}

// working names a worker's span for its agent, now that it is known to have one.
func (s *session) working(w journal.Working) {
	if w.Unmetered {
		s.run.SetAttributes(unmeteredKey.Bool(true))
	}
	span := s.tasks[w.Task]
	if _, kind := journal.SplitTask(w.Task); span == nil || w.Model == "" || kind != swarm.KindWorker {
		return
	}
	span.SetName("invoke_agent " + s.agent)
	span.SetAttributes(semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(s.agent), semconv.GenAIRequestModel(w.Model), unmeteredKey.Bool(w.Unmetered))
}

func (s *session) request(r journal.Reserved, at time.Time) {
	s.spending.Reserve(r)
	operation, provider := semconv.GenAIOperationNameChat, semconv.GenAIProviderNameKey.String(r.Provider)
	if r.Provider == "gemini" {
		operation, provider = semconv.GenAIOperationNameGenerateContent, semconv.GenAIProviderNameGCPGemini
	}
	parent := s.run
	if span := s.tasks[r.Task]; span != nil {
		parent = span
	}
	s.calls[r.ID] = s.start(parent.SpanContext(), operation.Value.AsString()+" "+r.Model, trace.SpanKindClient, at,
		operation, provider, semconv.GenAIRequestModel(r.Model), taskKey.String(r.Task), costKey.Float64(r.Worst.Float()))
}

func (s *session) settle(c journal.Settled, at time.Time) {
	span := s.calls[c.ID]
	if span == nil {
		return
	}
	delete(s.calls, c.ID)
	s.spending.Settle(c)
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
	for _, span := range s.calls {
		span.SetAttributes(semconv.ErrorTypeKey.String("unsettled"))
		span.SetStatus(codes.Error, "")
		span.End(trace.WithTimestamp(at))
	}
	for task := range s.tasks {
		s.endTask(task, "interrupted", at)
	}
	if s.run != nil {
		s.run.SetAttributes(costKey.Float64(s.spending.Total.Float()))
		s.run.End(trace.WithTimestamp(at))
	}
}

func cut(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }
