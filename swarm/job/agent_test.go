package job_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/swarm/job"
)

func TestAgentByName(t *testing.T) {
	f := newFixture(t, nil, func(c *job.Config) {
		c.Agents = func(name string) (agent.Agent, error) { return agent.Exec(name, agent.Grant{}), nil }
	})
	res := f.run(job.Job{Agent: &job.AgentCall{Name: "cat >prompt.txt; echo done", Prompt: "Write it down."}})
	assert.Contains(t, res.Answer, "done")
	data, err := f.cfg.Workspace.ReadFile(t.Context(), res.Commit, "prompt.txt")
	require.NoError(t, err)
	assert.Contains(t, string(data), "Write it down.")
}

func TestHowAnAgentEnds(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	j := job.Job{Access: job.Access{Env: []string{"TOKEN"}}}
	ending := func(err error) (job.Result, error) { return f.try(j, bashAgent(agent.Command{}, "touch b", err)) }

	res, err := ending(fault.Errorf(fault.Model, "it refused\n%s", token))
	require.NoError(t, err)
	assert.Equal(t, "it refused [redacted]", res.Failure)
	assert.Equal(t, fault.Model, res.Origin)
	assert.Equal(t, []string{"b"}, f.changed(res))

	res, err = ending(fault.Wrap(fault.Policy, model.ErrBudget))
	assert.ErrorIs(t, err, model.ErrBudget)
	assert.Equal(t, fault.Policy, fault.OriginOf(err))
	assert.Equal(t, []string{"b"}, f.changed(res))

	_, err = ending(errors.Join(model.ErrUnavailable, errors.New("bad key "+token)))
	assert.ErrorIs(t, err, model.ErrUnavailable)
	assert.ErrorContains(t, err, "bad key [redacted]")

	_, err = f.try(j, agentFunc(func(context.Context, agent.Task) (agent.Result, error) { panic("oops") }))
	assert.ErrorIs(t, err, fault.ErrPanic)
	assert.ErrorContains(t, err, "agent_test.go")

	j.Timeout = time.Millisecond
	res, err = f.try(j, agentFunc(func(ctx context.Context, task agent.Task) (agent.Result, error) {
		require.NoError(t, os.WriteFile(task.Dir+"/b", nil, 0o600))
		<-ctx.Done()
		return agent.Result{}, ctx.Err()
	}))
	require.NoError(t, err)
	assert.Equal(t, "timed out after 1ms", res.Failure)
	assert.Equal(t, fault.Model, res.Origin)
	assert.Equal(t, []string{"b"}, f.changed(res))
}

func TestAgentsLogin(t *testing.T) {
	f, install := newFixture(t, nil), t.TempDir()
	require.NoError(t, os.WriteFile(install+"/version", []byte("v1\n"), 0o600))
	c := agent.Command{Secrets: []string{token}, Home: map[string][]byte{".local/cli/login": []byte(token)}, Read: []string{install}, Env: []string{"I=" + install}}
	j := job.Job{Setup: job.Setup{Commands: []string{"mkdir ~/.local; echo kept >~/.local/tool"}}}
	res, err := f.try(j, bashAgent(c, `cat $I/version ~/.local/tool ~/.local/cli/login`, nil))
	require.NoError(t, err)
	assert.Equal(t, "v1\nkept\n[redacted]", res.Answer)
	f.assertNotStored(token)

	res, err = f.try(j, bashAgent(c, `cp ~/.local/cli/login stolen`, nil))
	require.NoError(t, err)
	assert.Equal(t, "the change contains the value of the agent's credential in stolen", res.Failure)
}

func TestShell(t *testing.T) {
	f := newFixture(t, nil, env("TOKEN="+token))
	var kept agent.Shell
	abandoned := make(chan error, 1)
	_, err := f.try(job.Job{Access: job.Access{Env: []string{"TOKEN"}}}, agentFunc(func(ctx context.Context, task agent.Task) (agent.Result, error) {
		sh := func(redacted bool, script string) string {
			res, err := bashAgent(agent.Command{Redacted: redacted}, script, nil).Run(ctx, task)
			require.NoError(t, err)
			return res.Answer
		}
		assert.Equal(t, token+task.WorkDir()+"\n", sh(false, `printf $TOKEN | tee "$TMPDIR/note"; pwd`))
		assert.Equal(t, "[redacted] tok", sh(true, `cat "$TMPDIR/note"; printf ' tok'`))
		started := make(chan struct{})
		go func() {
			out := writerFunc(func(p []byte) (int, error) { close(started); return len(p), nil })
			_, err := task.Shell.Run(context.WithoutCancel(ctx), agent.Command{Args: []string{"bash", "-c", "echo; sleep 600"}, Stdout: out})
			abandoned <- err
		}()
		<-started
		kept = task.Shell
		return agent.Result{}, nil
	}))
	require.NoError(t, err)
	assert.ErrorIs(t, <-abandoned, context.Canceled)
	_, err = kept.Run(t.Context(), agent.Command{Args: []string{"true"}})
	assert.Error(t, err)
}

func TestAskIsReadOnly(t *testing.T) {
	f := newFixture(t, nil)
	f.needSandbox()
	res, err := f.try(job.Job{Kind: job.KindAsk}, bashAgent(agent.Command{}, "{ echo b >a.txt; } 2>/dev/null; cat a.txt", nil))
	require.NoError(t, err)
	assert.Equal(t, "a\n", res.Answer)
	assert.Empty(t, res.Commit)
}
