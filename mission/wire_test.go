package mission_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

func TestARemotePlanEndsAsALocalOneDoes(t *testing.T) {
	r := newRig(t, nil)
	ship := writes("ship")
	ship.Tier = tier.T4
	for want, unit := range map[mission.Status]mission.Unit{
		mission.Parked: ship,
		mission.Failed: {ID: "a", Command: "true", Proofs: []string{"false"}},
	} {
		plan := func(ctx context.Context, h *mission.Handle) error {
			_, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{{ID: "a", Command: "echo \xff", Proofs: []string{"true"}}}})
			assert.ErrorAs(t, err, new(mission.Mistakes))
			assert.ErrorContains(t, err, "UTF-8")
			// An empty list is no list, and so no field that the run lacks.
			unit.Access.Env = []string{}
			report, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{unit}})
			assert.Equal(t, want, report.Units[0].Status)
			return fmt.Errorf("my mission: %w", err)
		}
		local, _ := r.runPlan(plan)
		remote, err := r.runPlan(mission.OverWire(t, plan))
		require.Error(t, err)
		assert.Equal(t, want, remote.Status)
		assert.Equal(t, local.Origin, remote.Origin)
		assert.Equal(t, local.Cause, remote.Cause)
		assert.Equal(t, local.Error, remote.Error)
	}
}
