package mission_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func TestBadAnswerIsNeverCached(t *testing.T) {
	r := newRig(t, nil)
	server := r.serve(modeltest.Sequence(
		modeltest.Say("Sure! Two of them."), modeltest.Say(`{"count": "two"}`), modeltest.Say(`{}`),
		modeltest.Say("```json\n{\"count\": 2}\n```"),
	), tier.T1)
	type tally struct {
		Count int `json:"count" jsonschema:"how many there are"`
	}
	var got tally
	plan := func(ctx context.Context, h *mission.Handle) (err error) {
		got, err = mission.Ask[tally](ctx, h, "How many?", mission.AgentOptions{})
		return err
	}
	report, err := r.runPlan(plan)
	assert.Equal(t, fault.Model, fault.OriginOf(err))
	assert.True(t, server.Requests()[0].Contains("how many there are"))
	assert.True(t, server.Requests()[1].Contains("not JSON"))
	assert.Zero(t, r.lines(report, "answers"))

	r.cfg.Resume = report.Run
	view := filepath.Join(report.Dir, "workflows", "wf-1", "cache.json")
	for range 2 {
		_, err = r.runPlan(plan)
		require.NoError(t, err)
		assert.Equal(t, tally{2}, got)
		assert.Len(t, server.Requests(), 4)
		text, err := os.ReadFile(view)
		require.NoError(t, err)
		assert.Contains(t, string(text), `count\": 2`)
		require.NoError(t, os.WriteFile(view, []byte("damaged"), 0o600))
	}

	r.cfg.NoCache = true
	_, err = r.runPlan(plan)
	require.NoError(t, err)
	assert.Len(t, server.Requests(), 5)
	assert.Equal(t, 1, r.lines(report, "answers"))
}

func TestAskForAList(t *testing.T) {
	for _, answer := range []string{`{"answer": ["a", "b"]}`, `["a", "b"]`} {
		r := newRig(t, nil)
		r.serve(modeltest.Turns(modeltest.Say(answer)), tier.T1)
		_, err := r.runPlan(func(ctx context.Context, h *mission.Handle) error {
			got, err := mission.Ask[[]string](ctx, h, "Which?", mission.AgentOptions{})
			assert.Equal(t, []string{"a", "b"}, got)
			return err
		})
		require.NoError(t, err)
	}
}

func TestQuestionsSeeTheMissionsBeforeThem(t *testing.T) {
	r := newRig(t, nil)
	server := r.serve(func(req modeltest.Request) modeltest.Reply {
		return modeltest.Say(fmt.Sprint(req.Model, " ", req.Contains("a.txt")))
	}, tier.T1, tier.T2)
	var answers []string
	plan := func(ctx context.Context, h *mission.Handle) error {
		before, err := h.Swarm(ctx, []string{"Is it there?", "Is it there?", "And now?"}, mission.AgentOptions{})
		require.NoError(t, err)
		_, err = h.Mission(ctx, mission.Options{Units: []mission.Unit{writes("a")}})
		require.NoError(t, err)
		after, err := h.Agent(ctx, "Is it there?", mission.AgentOptions{})
		require.NoError(t, err)
		other, err := h.Agent(ctx, "Is it there?", mission.AgentOptions{Tier: tier.T2})
		answers = append(before, after, other)
		return err
	}
	for _, noCache := range []bool{false, false, true} {
		r.cfg.NoCache = noCache
		report, err := r.runPlan(plan)
		require.NoError(t, err)
		assert.Equal(t, []string{"T1 false", "T1 false", "T1 false", "T1 true", "T2 true"}, answers)
		assert.Len(t, server.Requests(), map[bool]int{false: 4, true: 9}[noCache])
		r.cfg.Resume = report.Run
	}
}
