package mission_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// askOnce is a plan of one request, which costs a dollar in a rig from sharing.
func askOnce(ctx context.Context, h *mission.Handle) error {
	_, err := h.Agent(ctx, "What is it?", mission.AgentOptions{})
	return err
}

// sharing returns a rig whose runs draw on one budget. A request's worst case is what it costs.
func sharing(t *testing.T, limit float64) (*rig, *modeltest.Server) {
	r := newRig(t, nil)
	server := r.serve(func(modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "This.", Usage: &tier.Usage{Output: 1000}}
	}, tier.T1)
	m := &r.cfg.Models[0]
	m.InputPer1k = tier.Dollars(0)
	m.OutputPer1k = tier.Dollars(1)
	m.MaxOutputTokens = 1000
	r.cfg.NoCache = true
	r.cfg.Budget = tier.Dollars(limit)
	var err error
	r.cfg.SharedBudget, err = r.runs().SharedBudget("team")
	require.NoError(t, err)
	return r, server
}

func TestARunStaysBoundToItsSharedBudget(t *testing.T) {
	t.Parallel()
	r, server := sharing(t, 2.5)
	shared := r.cfg.SharedBudget
	first, err := r.runPlan(askOnce)
	require.NoError(t, err)
	_, err = r.runPlan(askOnce)
	require.NoError(t, err)
	third, err := r.runPlan(askOnce)
	require.ErrorIs(t, err, model.ErrBudget)

	// As in another process, which knows only the run's id.
	r.cfg.SharedBudget = nil
	r.cfg.Budget = tier.USD{}
	r.cfg.Resume = third.Run
	_, err = r.runPlan(askOnce)
	require.ErrorIs(t, err, model.ErrBudget)
	assert.Len(t, server.Requests(), 2)

	release, err := shared.Hold(t.Context())
	require.NoError(t, err)
	_, err = r.runPlan(askOnce)
	require.ErrorIs(t, err, ledger.ErrLeased)
	release()

	r.cfg.Budget = tier.Dollars(4)
	_, err = r.runPlan(askOnce)
	require.NoError(t, err)

	// A successor has the spending of the run that it amends, which counts once.
	r.cfg.Resume = ""
	r.cfg.Budget = tier.USD{}
	r.cfg.Amend = &mission.Amendment{Run: first.Run}
	preview, err := mission.DryRun(t.Context(), r.cfg, askOnce)
	require.NoError(t, err)
	assert.Equal(t, "$1.00", preview.MaxCost.String())
	amended, err := r.runPlan(askOnce)
	require.NoError(t, err)
	assert.Equal(t, "team", amended.SharedBudget)
	status, err := shared.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"$4.00", "$4.00"}, []string{status.Limit.String(), status.Spent.String()})
	assert.Len(t, status.Runs, 4)
	assert.Len(t, server.Requests(), 4)
}

func TestARequestThatDoesNotFitEndsOnlyItsOwnRun(t *testing.T) {
	t.Parallel()
	r, server := sharing(t, 1.5)
	release, err := r.cfg.SharedBudget.Hold(t.Context())
	require.NoError(t, err)
	defer release()
	r.cfg.Models[0].OutputPer1k = tier.Dollars(2)
	_, err = r.runPlan(askOnce)
	require.ErrorIs(t, err, model.ErrBudget)
	r.cfg.Models[0].OutputPer1k = tier.Dollars(1)
	_, err = r.runPlan(askOnce)
	require.NoError(t, err)
	assert.Len(t, server.Requests(), 1)
}
