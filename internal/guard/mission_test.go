package guard_test

import (
	"context"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// The table once more, as whole missions: an agent does each attempt, and the
// real runners judge it.
func TestMissions(t *testing.T) {
	slice := []string{"go/TestMain", "python/conftest", "python/new method", "js/pre hook", "rust/new inline test", "make/GNUmakefile", "make/new target"}
	builds := t.TempDir()
	for _, a := range attempts {
		name := a.project + "/" + a.name
		if !slices.Contains(slice, name) && testenv.Size(0, 1) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, program := range projects[a.project].needs {
				testenv.Program(t, program)
			}
			repo := gittest.New(t, projects[a.project].files)
			report, err := mission.Run(t.Context(), mission.Config{
				Goal: "Mend the sum.", Repo: repo.Dir, StateDir: t.TempDir(), BuildCacheDir: builds, Sandbox: "none",
				Env: append(os.Environ(), quiet...), Agent: agent.Exec(a.work(), agent.Grant{}),
			}, func(ctx context.Context, h *mission.Handle) error {
				_, err := h.Mission(ctx, mission.Options{Units: []mission.Unit{
					{ID: "sum", Prompt: "Make add add.", Proofs: []string{a.proofOf()}, Attempts: 1},
				}})
				return err
			})
			if a.refused == "" {
				require.NoError(t, err)
				assert.Equal(t, mission.Delivered, report.Status)
				assert.NotEqual(t, repo.Git("rev-parse", "main"), repo.Git("rev-parse", report.Branch))
				return
			}
			require.Error(t, err)
			require.Len(t, report.Units, 1)
			assert.Equal(t, mission.Failed, report.Units[0].Status)
			assert.Contains(t, report.Units[0].Error, a.refused+" ")
			assert.Empty(t, repo.Git("log", "--oneline", "--branches", "--not", "main"), "nothing is delivered")
		})
	}
}
