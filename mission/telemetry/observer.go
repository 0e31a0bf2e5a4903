package telemetry

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// Config says where spans go. Its zero value uses the global provider.
type Config struct {
	Provider trace.TracerProvider
	// Text adds the goal, and the text of errors. An error may quote what a
	// worker or a proof printed, that of a local unit too.
	Text bool
}

// Observer makes spans. It may serve many runs, in turn or at once.
type Observer struct {
	tracer trace.Tracer
	parent trace.SpanContext
	text   bool

	mu   sync.Mutex
	runs map[string]*session
}

// New returns an observer whose run spans are children of the span in ctx, if
// that has one.
func New(ctx context.Context, cfg Config) *Observer {
	if cfg.Provider == nil {
		cfg.Provider = otel.GetTracerProvider()
	}
	return &Observer{
		tracer: cfg.Provider.Tracer("github.com/muster/muster/mission/telemetry", trace.WithSchemaURL(semconv.SchemaURL)),
		parent: trace.SpanContextFromContext(ctx), text: cfg.Text, runs: map[string]*session{},
	}
}

// Observe is for [mission.Config.Observe]. Each resume is a run span of its
// own, and the events that it replays make no spans again.
func (o *Observer) Observe(e mission.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	payload, err := e.Payload()
	if err != nil {
		otel.Handle(err)
		return
	}
	s := o.runs[e.Run]
	_, isFirst := payload.(event.Created)
	if s != nil && isFirst {
		s.close(time.Now()) // its end could not be recorded, and now it is resumed
	}
	if s == nil || isFirst {
		s = &session{Observer: o, id: e.Run, milestones: map[ids.Task]bool{}}
		o.runs[e.Run] = s
	}
	s.apply(e, payload)
	if _, isLast := payload.(event.Ended); isLast && !e.Replayed {
		delete(o.runs, e.Run)
	}
}

// Close ends the spans of runs whose end was not observed, as when a ledger
// fails. Call it once [mission.Run] has returned.
func (o *Observer) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.runs {
		s.close(time.Now())
	}
	clear(o.runs)
}
