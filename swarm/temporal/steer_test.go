package temporal_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
)

// testSteering has a worker that shares no folder with the coordinator, so each
// change, a person's too, must reach it through the repository.
func testSteering(t *testing.T, f *fleet) {
	curious := promptUnit("curious")
	curious.Prompt += " Ask first."
	hard := promptUnit("hard")
	hard.Proofs = []string{"grep -q mended hard"}
	hard.Attempts = 1
	units := []mission.Unit{curious, hard}
	f.write("plan.json", mission.Options{Units: units})
	worker := f.worker("worker")
	first := f.report(f.run("state"), 1)
	require.Len(t, first.Parked, 1)
	assert.Equal(t, "May I?", first.Parked[0].Question)

	require.Zero(t, f.command("state", "answer", first.Run, "curious", "Go ahead.").wait(t))
	diff := f.command("state", "diff", first.Run, "hard", "--branch")
	require.Zero(t, diff.wait(t))
	var fix struct{ Branch string }
	require.NoError(t, json.Unmarshal([]byte(diff.out.String()), &fix))
	clone := gittest.At(t, t.TempDir())
	clone.Git("clone", "-q", "--branch", fix.Branch, f.repo.Dir, ".")
	clone.Commit("Mend it", map[string]string{"hard": clone.Read("HEAD", "hard") + "mended\n"})
	clone.Git("push", "-q", "origin", fix.Branch)
	require.Zero(t, f.command("state", "retry", first.Run, "hard", "--from", fix.Branch).wait(t))
	clone.Git("push", "-q", "origin", "--delete", fix.Branch)
	f.report(f.command("state", "run", "--resume", first.Run), 0)

	clone.Git("switch", "-q", "main")
	base := clone.Commit("Main moves", map[string]string{"else": "x\n"})
	clone.Git("push", "-q", "origin", "main")
	f.write("plan.json", mission.Options{Units: append(units, promptUnit("late", "hard"))})
	got := f.report(f.command("state", "amend", first.Run, "--base", "main", "--yes"), 0)
	assert.Equal(t, base, got.Base)
	assert.Equal(t, "muster/"+first.Run, got.Branch)
	assert.Equal(t, []string{"README", "curious", "else", "hard", "late"}, f.repo.Files(got.Branch))
	assert.Equal(t, "hard\nmended\n", f.repo.Read(got.Branch, "hard"))
	assert.Contains(t, worker.log.String(), got.Run+"/mission-1/late/", "the successor's jobs are on the fleet too")
	assert.Empty(t, f.repo.Git("for-each-ref", "refs/muster"))

	starts := map[string]int{}
	for _, r := range f.models.Requests() {
		if r.Turn() == 0 {
			starts[wanted.FindStringSubmatch(r.Prompt())[1]]++
		}
	}
	assert.Equal(t, map[string]int{"curious": 2, "hard": 1, "late": 1}, starts)
}
