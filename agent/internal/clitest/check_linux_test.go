package clitest

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/swarm/job"
)

func TestTheirCommandsReachTheCheck(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		server := modeltest.Start(t, modeltest.Turns(
			p.shell(`"$MUSTER_CHECK"; echo "status $?"`),
			p.shell(`touch done; echo why >"$MUSTER_ASK"; cd /; "$MUSTER_CHECK"; echo "status $?"`),
			modeltest.Say("Done.")))
		env, a := p.withKey(t, server)
		check := func(_ context.Context, snapshot job.Result) (job.Verdict, error) {
			return job.Verdict{Passed: snapshot.Commit != snapshot.From, Text: "judged [" + snapshot.Objection + "]"}, nil
		}
		r := runHooked(t, job.Hooks{Agent: a, Check: check}, env, job.KindWork, "", files{"a": ""})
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
