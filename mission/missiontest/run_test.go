package missiontest_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/missiontest"
	"github.com/muster/muster/tier"
)

func plan(units ...mission.Unit) mission.Plan { return mission.Options{Units: units}.Plan() }

func TestCommandsThatReachOutNeedAStandIn(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "ran")
	touch, network := "touch "+mark, mission.Access{Network: true}
	harmless := []mission.Unit{{ID: "a", Command: "true", Proofs: []string{"true"}}}
	for name, opts := range map[string]mission.Options{
		"approved":     {Units: []mission.Unit{{ID: "a", Markers: []mission.Marker{mission.Irreversible}, Command: touch, Proofs: []string{"true"}}}},
		"with access":  {Units: []mission.Unit{{ID: "a", Access: network, Command: touch, Proofs: []string{"true"}}}},
		"proof access": {Units: harmless, Guards: []string{touch}, ProofAccess: network},
		"setup access": {Units: harmless, Setup: []string{touch}, SetupAccess: mission.Access{Env: []string{"HOME"}}},
	} {
		t.Run(name, func(t *testing.T) {
			script := missiontest.Script{
				Decisions: map[string]missiontest.Decision{"a": missiontest.Approve},
				// With no sandbox, a command that ran would leave its mark.
				Configure: func(c *mission.Config) { c.Sandbox = "none" },
			}
			_, err := missiontest.Run(t.Context(), opts.Plan(), script)
			require.ErrorIs(t, err, missiontest.ErrUnscripted)
			assert.ErrorContains(t, err, mark)

			script.Commands = map[string]string{touch: "", "true": "true"}
			_, err = missiontest.Run(t.Context(), opts.Plan(), script)
			require.NoError(t, err)
			assert.NoFileExists(t, mark)
		})
	}
}

func TestDecisions(t *testing.T) {
	deploy := func(id string, needs ...string) mission.Unit {
		return mission.Unit{ID: id, Needs: needs, Tier: tier.T4, Command: "deploy " + id, Proofs: []string{"true"}}
	}
	r, err := missiontest.Run(t.Context(), plan(deploy("staging"), deploy("prod", "staging"), deploy("rejected"), deploy("undecided")), missiontest.Script{
		Commands:  map[string]string{"deploy staging": "true", "deploy prod": "exit 1"},
		Decisions: map[string]missiontest.Decision{"staging": missiontest.Approve, "mission-1/prod": missiontest.Approve, "rejected": missiontest.Reject},
	})
	require.ErrorIs(t, err, mission.ErrParked)
	assert.Equal(t, []string{"deploy staging", "deploy prod"}, r.Commands, "one approval starts a command once")
	for id, want := range map[string]mission.Status{"staging": mission.Delivered, "prod": mission.Parked, "rejected": mission.Rejected, "undecided": mission.Parked} {
		assert.Equal(t, want, r.Unit(id).Status, id)
	}

	_, err = missiontest.Run(t.Context(), plan(deploy("a")), missiontest.Script{Decisions: map[string]missiontest.Decision{"a": "yes"}})
	assert.ErrorContains(t, err, "use Approve or Reject")
}

func TestAVetoedDiffGoesBackToTheAgent(t *testing.T) {
	r, err := missiontest.Run(t.Context(), plan(mission.Unit{ID: "a", Tier: tier.T3, Local: true, Prompt: "Write it.", Proofs: []string{"./bin/a"}, Unprotect: []string{"bin/a"}}), missiontest.Script{
		Work:      map[string][]missiontest.Work{"a": {{Write: missiontest.Files{"bin/a": "#!/bin/sh\n", "junk": "x"}}, {Remove: []string{"junk"}}}},
		DiffVotes: map[string][]council.Vote{"a": {{Verdict: council.NoGo, Reason: "take out the junk"}, {}}},
	})
	require.NoError(t, err)
	require.Len(t, r.Prompts["a"], 2)
	assert.Contains(t, r.Prompts["a"][1], "take out the junk")
	assert.Equal(t, missiontest.Files{"bin/a": "#!/bin/sh\n"}, r.Written)
}

func TestAnswersMatchTheQuestionAlone(t *testing.T) {
	var got []string
	ask := func(questions ...string) mission.Plan {
		return func(ctx context.Context, h *mission.Handle) (err error) {
			got, err = h.Swarm(ctx, questions, mission.AgentOptions{})
			return err
		}
	}
	// The rest of a prompt lists the repository's files.
	script := missiontest.Script{Files: missiontest.Files{"colour of sky.txt": ""}, Answers: map[string]string{"colour": "red", "colour of sky": "blue"}}
	_, err := missiontest.Run(t.Context(), ask("What is the colour of sky?", "Name a colour."), script)
	require.NoError(t, err)
	assert.Equal(t, []string{"blue", "red"}, got)

	_, err = missiontest.Run(t.Context(), ask("Why?"), script)
	require.ErrorIs(t, err, missiontest.ErrUnscripted)
	assert.ErrorContains(t, err, `"Why?"`)
}

func TestMistakesInAScript(t *testing.T) {
	p := plan(mission.Unit{ID: "a", Prompt: "Write it.", Model: tier.Builtin()[0].ID, Proofs: []string{"test -e a"}})
	_, err := missiontest.Run(t.Context(), p, missiontest.Script{Work: map[string][]missiontest.Work{"b": {{}}}})
	require.ErrorIs(t, err, missiontest.ErrUnscripted)
	assert.ErrorContains(t, err, `Script.Work["a"]`)

	_, err = missiontest.Run(t.Context(), p, missiontest.Script{Files: missiontest.Files{"../outside": ""}})
	assert.ErrorContains(t, err, "escapes")
}

func TestARealRepositoryIsOnlyRead(t *testing.T) {
	repo := gittest.New(t, map[string]string{"sub/a": "1\n"})
	refs, temp := repo.Git("for-each-ref"), t.TempDir()
	t.Setenv("TMPDIR", temp)
	r, err := missiontest.Run(t.Context(), plan(mission.Unit{ID: "a", Command: "cat sub/a b > c", Proofs: []string{"test -s c"}}),
		missiontest.Script{Repo: filepath.Join(repo.Dir, "sub"), Files: missiontest.Files{"b": "2\n"}})
	require.NoError(t, err)
	assert.Equal(t, missiontest.Files{"c": "1\n2\n"}, r.Written)
	assert.Equal(t, refs, repo.Git("for-each-ref"))
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func BenchmarkRun(b *testing.B) {
	p := plan(mission.Unit{ID: "a", Prompt: "Write it.", Proofs: []string{"test -e a"}})
	for b.Loop() {
		_, err := missiontest.Run(b.Context(), p, missiontest.Script{Work: map[string][]missiontest.Work{"a": {{Write: missiontest.Files{"a": ""}}}}})
		require.NoError(b, err)
	}
}
