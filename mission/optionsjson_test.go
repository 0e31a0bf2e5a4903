package mission_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
)

func TestOptionsDecodeAsAPlanFileDoes(t *testing.T) {
	const plan = `{"$schema": "plan.schema.json", "x-note": [1], "guards": ["true"],
		"units": [{"id": "a", "command": "true", "proofs": ["true"], "timeout": "10m", "access": {"network": true}}]}`
	var opts mission.Options
	require.NoError(t, json.Unmarshal([]byte(plan), &opts))
	file, err := planfile.ParsePlan("plan.json", plan)
	require.NoError(t, err)
	assert.Equal(t, file.Options, opts)

	// The stored digests of a run are taken over this encoding.
	encoded, err := json.Marshal(opts)
	require.NoError(t, err)
	assert.Equal(t, `{"units":[{"id":"a","command":"true","proofs":["true"],"timeout":600000000000,"access":{"network":true}}],"guards":["true"]}`, string(encoded))
	var again mission.Options
	require.NoError(t, json.Unmarshal(encoded, &again))
	assert.Equal(t, opts, again)
}

func TestOptionsRefuseWhatTheyWouldMisread(t *testing.T) {
	for plan, want := range map[string]string{
		`{"gaurds": ["true"]}`:                   `"gaurds"`,
		`{"units": [{"marker": ["legal"]}]}`:     `"marker"`,
		`{"units": [{"access": {"net": true}}]}`: `"net"`,
		`{"milestones": [{"proof": []}]}`:        `"proof"`,
		`{"units": [{"timeout": 3600}]}`:         "timeout 3600",
		`{"units": [{"timeout": "30"}]}`:         `timeout "30"`,
		`{"units": [{"timeout": true}]}`:         "timeout true",
		`[]`:                                     "a plan is an object",
	} {
		assert.ErrorContains(t, json.Unmarshal([]byte(plan), new(mission.Options)), want, plan)
	}
}

func TestPreviewsSurviveJSON(t *testing.T) {
	want := mission.UnitPreview{Unit: mission.Unit{ID: "ship", Timeout: time.Minute}, Parks: "it is T4"}
	encoded, err := json.Marshal(want)
	require.NoError(t, err)
	var got mission.UnitPreview
	require.NoError(t, json.Unmarshal(encoded, &got))
	assert.Equal(t, want, got)
}
