package job_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

func TestAnAgentKeepsAllThatCanBeCommitted(t *testing.T) {
	f := newFixture(t, map[string]string{".gitattributes": "*.key filter=git-crypt\n", "old.key": "cipher", "a.txt": "a\n"}, env("TOKEN="+token))
	for _, c := range []struct{ script, failure string }{
		{"echo raw | tee old.key new.key", "git filter"},
		{"echo $TOKEN | tee -a a.txt leak; touch $TOKEN", "the value of TOKEN"},
		{"echo $TOKEN | gzip >leak.gz", "the value of TOKEN in leak.gz"},
		{"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; mkdir sub; touch sub/file .gitmodules", "submodule"},
		{"truncate -s 3G huge large", "2 GiB"},
		{"touch git~1; echo raw >new.key; echo $TOKEN >z", "git would refuse"},
	} {
		j := job.Job{Access: job.Access{Env: []string{"TOKEN"}}}
		script := "echo work >kept; " + c.script
		res, err := f.try(j, bashAgent(agent.Command{}, script, nil))
		require.NoError(t, err)
		assert.Contains(t, res.Failure, c.failure)
		require.NotEmpty(t, res.Tree, script)
		assert.Equal(t, []string{"kept"}, f.changed(res), script)
		f.assertNotStored(token)

		j.Command = script
		assert.Empty(t, f.run(j).Commit, "a command runs again from the start")
	}
}

func TestAJobThatIsStoppedReturnsItsSnapshot(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	stopped := func(command string) job.Result {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		log := writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
		j := job.Job{Kind: job.KindWork, Commit: f.base, Access: job.Access{Env: []string{"TOKEN"}}, Command: command + "; echo started; sleep 120"}
		res, err := f.Run(ctx, j, job.Hooks{Log: log})
		require.ErrorIs(t, err, context.Canceled)
		return res
	}
	res := stopped("echo 2 >VERSION")
	require.NotEmpty(t, res.Commit)
	assert.Equal(t, []string{"VERSION"}, f.changed(res))
	assert.Empty(t, stopped("echo $TOKEN >VERSION").Commit)
	f.assertNotStored(token)

	outage := fault.Wrap(fault.Infra, errors.New("the provider is down"))
	res, err := f.try(job.Job{}, bashAgent(agent.Command{}, "touch half", outage))
	require.ErrorIs(t, err, outage)
	require.NotEmpty(t, res.Commit)
	assert.Equal(t, []string{"half"}, f.changed(res))
}

func TestAnAgentsGitDoesNotStageWhatTheUserIgnores(t *testing.T) {
	f := newFixtureIgnoring(t, ".env\n")
	res, err := f.try(job.Job{Setup: setup("touch .env")}, bashAgent(agent.Command{}, "echo K=1 >.env; touch new; git add -A", nil))
	require.NoError(t, err)
	assert.Equal(t, []string{"new"}, f.changed(res))
	assert.Equal(t, "?? .env\n", f.pass(proof("touch .env; git status --porcelain")), "a proof's git is as in a fresh clone")
}

// newFixtureIgnoring gives the user a global excludes file.
func newFixtureIgnoring(t *testing.T, rules string) *fixture {
	settings := t.TempDir()
	gittest.At(t, settings).Write(map[string]string{"git/ignore": rules})
	return newFixture(t, nil, func(c *job.Config) {
		var err error
		c.Workspace, err = workspace.Open(t.Context(), workspace.Config{Repo: c.FilesDir, Dir: t.TempDir(), Env: append(c.Env, "XDG_CONFIG_HOME="+settings)})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, c.Workspace.Close()) })
	})
}
