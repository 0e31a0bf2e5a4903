package job_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/rmtree"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var linuxLevels = []string{"bwrap", "landlock+ns", "landlock"}

// fixture is a repository, a state dir and a runner.
type fixture struct {
	*job.Local
	t     testing.TB
	repo  *gittest.Repo
	cfg   job.Config
	state string
	base  string
	log   strings.Builder
}

// newFixture gives the runner an empty home folder and the best sandbox that the
// machine has, which may be none, unless change says otherwise.
func newFixture(t testing.TB, files map[string]string, change ...func(*job.Config)) *fixture {
	t.Helper()
	if files == nil {
		files = map[string]string{"a.txt": "a\n"}
	}
	f := &fixture{t: t, repo: gittest.New(t, files), state: t.TempDir()}
	ws, err := workspace.Open(t.Context(), workspace.Config{Repo: f.repo.Dir, Dir: filepath.Join(f.state, "workspaces"), Env: gittest.Env(t)})
	require.NoError(t, err)
	f.cfg = job.Config{Workspace: ws, Dir: filepath.Join(f.state, "jobs"), Hide: []string{f.state}, Env: gittest.Env(t), FilesDir: f.repo.Dir}
	for _, c := range change {
		c(&f.cfg)
	}
	if f.Local, err = job.NewLocal(t.Context(), f.cfg); err != nil {
		if f.cfg.Sandbox != "" {
			testenv.Missing(t, err.Error())
		}
		f.cfg.Sandbox = "none"
		f.Local, err = job.NewLocal(t.Context(), f.cfg)
		require.NoError(t, err)
	}
	t.Cleanup(func() {
		left, _ := filepath.Glob(filepath.Join(f.cfg.Dir, "tmp*", "*"))
		assert.Empty(t, left)
		_, err := job.GC(context.Background(), f.cfg.Dir, 0)
		assert.NoError(t, errors.Join(err, f.Close(), ws.Close(), rmtree.Remove(f.state)))
	})
	f.fetch()
	return f
}

func level(name string) func(*job.Config) { return func(c *job.Config) { c.Sandbox = name } }

func env(pairs ...string) func(*job.Config) {
	return func(c *job.Config) { c.Env = append(c.Env, pairs...) }
}

// userEnv gives jobs the toolchains of whoever runs the tests.
func userEnv(c *job.Config) { c.Env = os.Environ() }

func (f *fixture) needSandbox() {
	if f.Level() == "none" {
		testenv.Missing(f.t, "this machine has no sandbox")
	}
}

func (f *fixture) fetch() {
	base, err := f.cfg.Workspace.Fetch(f.t.Context(), "")
	require.NoError(f.t, err)
	f.base = base.Commit
}

func (f *fixture) commit(files map[string]string) {
	f.repo.Commit("Change", files)
	f.fetch()
}

func (f *fixture) try(j job.Job, a agent.Agent) (job.Result, error) {
	j.ID, j.Owner, j.Kind, j.Commit = "unit", f.cfg.Owner, cmp.Or(j.Kind, job.KindWork), cmp.Or(j.Commit, f.base)
	if a != nil && j.Agent == nil {
		j.Agent = &job.AgentCall{Name: "test", Prompt: "Do it."}
	}
	return f.Run(f.t.Context(), j, job.Hooks{Log: &f.log, Agent: a})
}

func (f *fixture) run(j job.Job) job.Result {
	f.t.Helper()
	res, err := f.try(j, nil)
	require.NoError(f.t, err)
	return res
}

// pass runs a job that must pass, and returns its output.
func (f *fixture) pass(j job.Job) string {
	f.t.Helper()
	res := f.run(j)
	require.Empty(f.t, res.Failure, res.Output)
	return res.Output
}

func proof(command string) job.Job { return job.Job{Kind: job.KindProof, Command: command} }

func (f *fixture) changed(res job.Result) (paths []string) {
	changes, err := objects.Of(f.cfg.Workspace).Changes(f.t.Context(), ids.Commit(res.From), ids.Commit(res.Commit))
	require.NoError(f.t, err)
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return paths
}

// assertNotStored looks for text in every file of the state dir.
func (f *fixture) assertNotStored(text string) {
	f.t.Helper()
	assert.NotContains(f.t, f.log.String(), text)
	require.NoError(f.t, filepath.WalkDir(f.state, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			assert.NotContains(f.t, string(data), text, path)
		}
		return err
	}))
}

type agentFunc func(context.Context, agent.Task) (agent.Result, error)

func (agentFunc) Profile() agent.Profile { return agent.Profile{Name: "test"} }

func (a agentFunc) Run(ctx context.Context, t agent.Task) (agent.Result, error) { return a(ctx, t) }

// bashAgent runs one command, answers with what it printed, and ends with err.
func bashAgent(c agent.Command, script string, err error) agent.Agent {
	return agentFunc(func(ctx context.Context, t agent.Task) (agent.Result, error) {
		var out strings.Builder
		c.Args, c.Stdout, c.Stderr = []string{"bash", "-c", script}, &out, &out
		_, runErr := t.Shell.Run(ctx, c)
		fmt.Fprint(t.Log, out.String())
		return agent.Result{Answer: out.String()}, cmp.Or(runErr, err)
	})
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
