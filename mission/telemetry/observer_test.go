package telemetry_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/missiontest"
	"github.com/muster/muster/mission/telemetry"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

type traced struct {
	*tracetest.SpanRecorder
	*telemetry.Observer
	request sdktrace.ReadOnlySpan
}

func newTraced(t *testing.T, text bool) traced {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	ctx, request := provider.Tracer("test").Start(t.Context(), "request")
	request.End()
	return traced{recorder, telemetry.New(ctx, telemetry.Config{Provider: provider, Text: text}), recorder.Ended()[0]}
}

func (tr traced) named(name string) (spans []sdktrace.ReadOnlySpan) {
	for _, s := range tr.Ended() {
		if s.Name() == name {
			spans = append(spans, s)
		}
	}
	return spans
}

func attrs(s sdktrace.ReadOnlySpan) map[string]string {
	m := map[string]string{}
	for _, a := range s.Attributes() {
		m[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return m
}

// withModel has the built-in agent work, with a model that writes one file.
func withModel(observe func(mission.Event)) missiontest.Script {
	reply := model.ProviderFunc(func(_ context.Context, req model.Request) (model.Response, error) {
		r := model.Response{Message: model.Message{Role: model.Assistant, Text: "private answer"}, Stop: model.StopEnd, Usage: &tier.Usage{Input: 100, CacheRead: 900, Output: 50}}
		if len(req.Messages) == 1 {
			r.Stop, r.Message.Calls = model.StopTools, []model.ToolCall{{ID: "1", Name: "bash", Args: []byte(`{"command":"touch a"}`)}}
		}
		return r, nil
	})
	return missiontest.Script{Configure: func(c *mission.Config) {
		c.Goal, c.Observe, c.Agent, c.Runner = "private goal", observe, agent.Builtin(), nil
		c.Models = tier.Registry{{ID: "m", Provider: "gemini", Tier: tier.T1, InputPer1k: tier.Dollars(0.001), CacheReadPer1k: tier.Dollars(0.001), OutputPer1k: tier.Dollars(0.02)}}
		c.Providers = model.SourceFunc(func(context.Context, string, tier.Model) (model.Provider, error) { return reply, nil })
	}}
}

var prompted = mission.Unit{ID: "a", Prompt: "private prompt", Proofs: []string{"echo private output; test -e a"}}

func TestModelCallsNestUnderTheirTaskAndAResumeRepeatsNone(t *testing.T) {
	tr := newTraced(t, false)
	script := withModel(tr.Observe)
	script.Decisions = map[string]missiontest.Decision{"ship": missiontest.Approve}
	_, err := missiontest.Run(t.Context(), mission.Options{
		Units:      []mission.Unit{prompted, {ID: "ship", Needs: []string{"v1"}, Tier: tier.T4, Command: "true", Proofs: []string{"true"}}},
		Milestones: []mission.Milestone{{ID: "v1", Units: []string{"a"}}},
	}.Plan(), script)
	require.NoError(t, err)
	assert.Len(t, tr.Ended(), len(tr.Started()), "every span has ended")

	runs, agents, calls := tr.named("invoke_workflow muster"), tr.named("invoke_agent builtin"), tr.named("generate_content m")
	require.Len(t, runs, 2)
	require.Len(t, agents, 1)
	require.Len(t, calls, 2)
	assert.Subset(t, attrs(runs[0]), map[string]string{"muster.run.status": "parked", "muster.run.resumed": "false", "muster.cost_usd": "0.004"})
	assert.Subset(t, attrs(runs[1]), map[string]string{"muster.run.status": "delivered", "muster.run.resumed": "true", "muster.cost_usd": "0"})
	assert.Equal(t, codes.Unset, runs[0].Status().Code, "to park is not to fail")
	assert.Subset(t, attrs(calls[0]), map[string]string{
		"gen_ai.operation.name": "generate_content", "gen_ai.provider.name": "gcp.gemini", "gen_ai.request.model": "m", "muster.cost_usd": "0.002",
		"gen_ai.usage.input_tokens": "1000", "gen_ai.usage.cache_read.input_tokens": "900", "gen_ai.usage.output_tokens": "50",
	})
	assert.Equal(t, tr.request.SpanContext(), runs[0].Parent())
	assert.Equal(t, runs[0].SpanContext(), agents[0].Parent())
	assert.Equal(t, agents[0].SpanContext(), calls[1].Parent())
	assert.False(t, calls[1].EndTime().After(agents[0].EndTime()))
	require.Len(t, tr.named("muster.worker"), 1)
	assert.Equal(t, runs[1].SpanContext(), tr.named("muster.worker")[0].Parent())
	assert.Len(t, tr.named("muster.milestone"), 1)
}

func TestTextIsLeftOutUnlessAskedFor(t *testing.T) {
	for _, text := range []bool{false, true} {
		tr := newTraced(t, text)
		failing := mission.Unit{ID: "b", Attempts: 2, Command: "echo private output; exit 1", Proofs: []string{"true"}}
		unproven := mission.Unit{ID: "c", Command: "true", Proofs: []string{"echo private output; exit 1"}}
		_, err := missiontest.Run(t.Context(), mission.Options{Units: []mission.Unit{prompted, failing, unproven}}.Plan(), withModel(tr.Observe))
		require.Error(t, err)
		assert.Len(t, tr.Ended(), len(tr.Started()))
		run := tr.named("invoke_workflow muster")[0]
		assert.Equal(t, codes.Error, run.Status().Code)
		assert.Equal(t, "code", attrs(run)["error.type"])

		var all string
		var outcomes []string
		for _, s := range tr.Ended() {
			all += fmt.Sprintln(s.Name(), attrs(s), s.Status(), s.Events())
			if attrs(s)["muster.task.id"] == "mission-1/b" {
				outcomes = append(outcomes, attrs(s)["muster.task.outcome"]+" "+s.Status().Code.String())
			}
		}
		assert.Equal(t, []string{"redo Error", "failed Error"}, outcomes)
		if text {
			assert.Contains(t, all, "private goal")
			assert.Contains(t, all, "private output")
		} else {
			assert.NotContains(t, all, "private")
		}
	}
}

func TestCloseEndsWhatWasLeftOpen(t *testing.T) {
	tr := newTraced(t, false)
	lost := false
	_, err := missiontest.Run(t.Context(), mission.Options{Units: []mission.Unit{prompted}}.Plan(), withModel(func(e mission.Event) {
		if lost = lost || e.Type == (event.Settled{}).Type(); !lost {
			tr.Observe(e)
		}
	}))
	require.NoError(t, err)
	tr.Close()
	assert.Len(t, tr.Ended(), len(tr.Started()))
	assert.Equal(t, "unsettled", attrs(tr.named("generate_content m")[0])["error.type"])
	assert.Equal(t, "interrupted", attrs(tr.named("invoke_agent builtin")[0])["muster.task.outcome"])
}
