package reliability

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// After a killed propose, the latest run may be a copy that stops short.
func TestProposingFromAPartialCopyFinishesIt(t *testing.T) {
	t.Parallel()
	cfg := config(t, newRepo(t).Dir)
	runs, gated := open(t, cfg), writes("gated", "a")
	gated.Tier = tier.T4
	parked, err := mission.Run(t.Context(), cfg, mission.Options{Units: []mission.Unit{asks("a"), gated}}.Plan())
	require.ErrorIs(t, err, mission.ErrParked)
	partial, err := runs.Propose(t.Context(), parked.Run)
	require.NoError(t, err)
	path := filepath.Join(cfg.StateDir, "runs", partial, "events.jsonl")
	events, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(path, int64(bytes.Index(events, []byte("budget.reserved")))))

	next, err := runs.Propose(t.Context(), partial)
	require.NoError(t, err)
	require.Equal(t, partial, next)
	report, err := runs.Status(t.Context(), next)
	require.NoError(t, err)
	require.Equal(t, cents(3).String(), report.Cost.String())
}
