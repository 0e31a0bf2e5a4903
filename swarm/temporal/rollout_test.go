package temporal_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/rollout"
	"github.com/muster/muster/tier"
)

// The coordinator is killed while a worker has the first repository's job, with money granted to it.
func testRollout(t *testing.T, f *fleet) {
	repos := []*gittest.Repo{f.repo, f.repo.Bare(), f.repo.Bare()}
	require.NoError(t, os.WriteFile(filepath.Join(f.dir, "repos.txt"), []byte(repos[0].Dir+"\n"+repos[1].Dir+"\n"+repos[2].Dir), 0o600))
	h := f.hold("a")
	f.write("plan.json", mission.Options{Units: []mission.Unit{promptUnit("a")}})
	f.worker("worker")
	coordinator := f.command("state", "run", "--goal", "GOAL.md", "--plan", "plan.json", "--models", "models.json", "--council", "rules", "--yes",
		"--repos", "repos.txt", "--parallel-repos", "1", "--temporal", f.server.address())
	f.reach(h, coordinator)
	coordinator.kill()
	coordinator = f.command("state", "run", "--resume", "latest", "--repos", "repos.txt", "--parallel-repos", "2")
	close(h.release)
	require.Zero(t, coordinator.wait(t))

	var report rollout.Report
	require.NoError(t, json.Unmarshal([]byte(coordinator.out.String()), &report))
	for i, repo := range repos {
		assert.Equal(t, "a\n", repo.Read(report.Repos[i].Branch, "a"))
	}
	assert.Len(t, f.models.Requests(), 6, "the job went on without its coordinator")
	assert.Equal(t, perReply(f.models.Model("m", tier.T1)).Times(6).String(), report.Cost.String())
}
