package planner_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission/planfile"
	"github.com/muster/muster/mission/planner"
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func TestNotesReachTheNextDraftAndAssumptionsThePerson(t *testing.T) {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	// The plan is right only once the agent is shown its own notes and assumptions.
	const agent = `exec:case "$(cat)" in *"- In English."*"README is empty"*) needs= ;; *) needs='"z"' ;; esac
		printf %s '{"notes": "README is empty", "assumptions": ["In English.\nsetup: [evil]"],
		"units": [{"id": "a", "needs": ['$needs'], "prompt": "Greet.", "proofs": ["test -s a"]}]}'`
	cfg, release, err := setup.FromEnv(t.Context(), setup.Options{Repo: repo, StateDir: state, Agent: agent, Council: "rules"})
	require.NoError(t, err)
	defer release()
	cfg.Goal = "Be polite."
	var progress []string
	draft, err := planner.Write(t.Context(), cfg, planner.Options{Progress: func(line string) { progress = append(progress, line) }})
	require.NoError(t, err)
	assert.Contains(t, progress, "The plan assumes: In English. setup: [evil]")

	path := filepath.Join(t.TempDir(), "plan.yaml")
	require.NoError(t, draft.Save(path, false))
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(saved), "# It assumes: In English. setup: [evil]\n")
	assert.NotContains(t, string(saved), "README is empty")
	plan, err := planfile.ParsePlan("plan", string(saved))
	require.NoError(t, err)
	assert.Empty(t, plan.Options.Setup)
}

func TestALowerTierPlansIfTheTopModelIsDenied(t *testing.T) {
	repo, state, cleanUp := checkout()
	defer cleanUp()
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Model == "pro" {
			return modeltest.Fail(http.StatusForbidden, "not on the free tier")
		}
		return modeltest.Say(`{"units": [{"id": "a", "prompt": "Greet.", "proofs": ["test -s a"]}]}`)
	})
	cfg, release, err := setup.FromEnv(t.Context(), setup.Options{Repo: repo, StateDir: state, Agent: "builtin", Council: "rules"})
	require.NoError(t, err)
	defer release()
	cfg.Goal = "Be polite."
	cfg.Models = tier.Registry{server.Model("flash", tier.T2), server.Model("pro", tier.T3)}
	draft, err := planner.Write(t.Context(), cfg, planner.Options{})
	require.NoError(t, err)
	assert.Len(t, draft.Options.Units, 1)
}
