package clitest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/swarm/job"
	"github.com/muster/muster/tier"
)

func TestTheirCommandsReachTheCheck(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		server := modeltest.Start(t, modeltest.Turns(
			p.shell(`"$MUSTER_CHECK"; echo "status $?"`),
			p.shell(`touch done; echo why >"$MUSTER_ASK"; cd /; "$MUSTER_CHECK"; echo "status $?"`),
			modeltest.Say("Done.")))
		env, a := p.withKey(t, server)
		r := runHooked(t, job.Hooks{Agent: a, Check: passIfChanged}, env, job.KindWork, "", files{"a": ""})
		require.NoError(t, r.err)
		assert.Empty(t, r.Failure)
		assert.Regexp(t, `(?s)judged \[\].{1,2}status 1.*judged \[why\].{1,2}status 0`, allResults(server))
		assert.Equal(t, "why", r.Objection)
	}, claude, codex, gemini)
}

func allResults(server *modeltest.Server) (text string) {
	for _, request := range server.Requests() {
		for _, result := range request.Results() {
			text += result.Text + "\n"
		}
	}
	return text
}

// builtinOn is the built-in agent, with one model.
type builtinOn struct{ model tier.Model }

func (b builtinOn) Profile() agent.Profile {
	return agent.Profile{Name: "builtin", Models: tier.Registry{b.model}}
}

func (builtinOn) Run(ctx context.Context, t agent.Task) (agent.Result, error) {
	t.Provider = model.NewClient(providers.New(model.EnvKeys(nil)), "").Metered(nil)
	return agent.Builtin().Run(ctx, t)
}

func TestTheBuiltinAgentReachesTheCheck(t *testing.T) {
	server := modeltest.Start(t, modeltest.Turns(
		modeltest.Call("run_proofs", files{}),
		modeltest.Call("bash", files{"command": `touch done; echo why >"$MUSTER_ASK"; "$MUSTER_CHECK"`}),
		modeltest.Say("Done.")))
	r := runHooked(t, job.Hooks{Agent: builtinOn{server.Model("m", tier.T2)}, Check: passIfChanged}, bareEnv(t), job.KindWork, "none", files{"a": ""})
	require.NoError(t, r.err)
	assert.Equal(t, "why", r.Objection)
	assert.Equal(t, "Error: judged []\njudged [why]\n\n", allResults(server))
}

func passIfChanged(_ context.Context, snapshot job.Result) (job.Verdict, error) {
	return job.Verdict{Passed: snapshot.Commit != snapshot.From, Text: "judged [" + snapshot.Objection + "]"}, nil
}
