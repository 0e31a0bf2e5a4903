package job_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

// Some of the names are those of a job's other folders, and of files beside a checkout.
func TestACheckoutIsNamedAsACloneIs(t *testing.T) {
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		repo := gittest.New(t, map[string]string{"a.txt": "a\n"})
		for source, want := range map[string]string{"zapr.git": "zapr", "home": "home", "cache": "cache", "state": "state", "a b:c": "a-b-c"} {
			bare := filepath.Join(t.TempDir(), source)
			repo.Git("clone", "-q", "--bare", ".", bare)
			ws, err := workspace.Open(t.Context(), workspace.Config{Repo: bare, Dir: t.TempDir(), Env: gittest.Env(t)})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, ws.Close()) })
			f := newFixture(t, nil, level, func(c *job.Config) { c.Workspace = ws })
			j := cleanProof(setup(`basename "$PWD" >~/saw`), `cat a.txt ~/saw; basename "$(git rev-parse --show-toplevel)"; test ! -e saw`)
			assert.Equal(t, "a\n"+want+"\n"+want+"\n", f.pass(j))
		}
	})
}
