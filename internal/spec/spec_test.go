package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

func sample(id ids.Mission) *Mission {
	parse := &Unit{
		ID: id.Unit("parse"), Prompt: "Parse.", Proofs: []string{"one", "two"}, Tier: tier.T2, Model: "small", Attempts: 3,
		Settings: Settings{Local: true, Pinned: true, Paths: []string{"src"}, Unprotect: []string{"a_test.go"}, AlreadyPassing: Skip, Timeout: time.Minute},
	}
	gate := &Unit{ID: id.Unit("gate"), Proofs: []string{"e2e"}, Needs: []*Unit{parse}}
	ship := &Unit{
		ID: id.Unit("land"), Command: "ship", Proofs: []string{"one"}, Tier: tier.T4, Attempts: 1, Gate: "tier T4", Needs: []*Unit{gate},
		Settings: Settings{Supersedes: []ids.Unit{gate.ID}, Access: job.Access{Env: []string{"TOKEN"}}},
	}
	return &Mission{ID: id, Units: []*Unit{parse, ship, gate}, Shared: Shared{
		Guards: []string{"one"}, Setup: job.Setup{Commands: []string{"install"}}, Protect: []string{"LICENSE"}, Env: map[string]string{"A": "b"},
	}}
}

func TestDecodeUndoesEncode(t *testing.T) {
	m := sample("m")
	graph, err := m.Encode()
	require.NoError(t, err)
	decoded, err := Decode(graph, nil)
	require.NoError(t, err)
	assert.Equal(t, m.Shared, decoded.Shared)
	for i, u := range decoded.Units {
		want, got := *m.Units[i], *u
		assert.Equal(t, want.NeedNames(), got.NeedNames())
		want.Needs = got.Needs
		want.Mission = decoded
		want.setting = got.setting
		assert.Equal(t, want, got)
	}
	again, err := decoded.Encode()
	require.NoError(t, err)
	assert.Equal(t, graph.Hash, again.Hash)

	ship := decoded.Unit("m/land")
	assert.NotEqual(t, decoded.Guard("one"), ship.Proof("one"), "a proof with access shares no pass with a guard")
	assert.Equal(t, []string{"TOKEN"}, Missions{decoded}.Setting(ship.Proof("one")).Access.Env)
}

func TestDigestCoversTheWork(t *testing.T) {
	original := sample("m").Units[0].Digest()
	assert.Equal(t, original, sample("other").Units[0].Digest())
	for what, edit := range map[string]func(*Unit){
		"prompt": func(u *Unit) { u.Prompt += "!" },
		"proofs": func(u *Unit) { u.Proofs = u.Proofs[:1] },
		"paths":  func(u *Unit) { u.Paths = nil },
		"needs":  func(u *Unit) { u.Needs = []*Unit{{ID: "m/x"}} },
	} {
		u := sample("m").Units[0]
		edit(u)
		assert.NotEqual(t, original, u.Digest(), what)
	}
	patient := sample("m").Units[0]
	patient.Timeout = time.Hour
	patient.Attempts = 9
	assert.Equal(t, original, patient.Digest())
}
