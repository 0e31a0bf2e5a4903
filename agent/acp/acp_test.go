package acp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/acp"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The other side of the protocol is a bash script here. Package clitest runs a real agent.
const (
	verbs = `
take() { read -r line; echo "$line" >>heard; [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]}; }
reply() { echo '{"jsonrpc":"2.0","id":'$id,$1}; }
update() { echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{'$1}}}; }
say() { update '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}'; }
ask() { echo '{"jsonrpc":"2.0","id":"q","method":"'$1'","params":{"sessionId":"s",'$2}}; read -r line; echo "$line" >>answers; }
take; reply '"result":{"protocolVersion":1}'; take
`
	prompted = verbs + `reply '"result":{"sessionId":"s"}'; take
`
	// It stays alive, as real agents do.
	done = `
reply '"result":{"stopReason":"end_turn"}'; sleep 600`
)

func TestASession(t *testing.T) {
	for readOnly, choice := range map[bool]string{false: "yes", true: "no"} {
		shell := agenttest.NewShell(t, map[string]string{"agent.sh": prompted + `
echo 'a banner'
say 'Let me look.'
update '"sessionUpdate":"tool_call","toolCallId":"t","title":"Read a.go"'
ask session/request_permission '"toolCall":{"toolCallId":"u","title":"Edit a.go","kind":"edit"},"options":[
  {"optionId":"always","name":"","kind":"allow_always"},{"optionId":"no","name":"","kind":"reject_once"},{"optionId":"yes","name":"","kind":"allow_once"}]'
ask fs/write_text_file '"path":"'$PWD'/written","content":"x"'
say '[1,'; say '2]'` + done})
		task := shell.Task("Do the work.")
		var log strings.Builder
		var progress []string
		task.ReadOnly, task.Schema, task.Log = readOnly, json.RawMessage(`{"type":"array"}`), &log
		task.Progress = func(s string) { progress = append(progress, s) }

		result, err := acp.New("bash agent.sh", agent.Grant{}).Run(t.Context(), task)
		require.NoError(t, err)
		assert.Equal(t, "[1,2]", result.Answer)
		assert.Regexp(t, `(?s)"cwd":"`+shell.Dir+`".*Do the work.*array`, shell.Read("heard"))
		assert.Regexp(t, `(?s)"optionId":"`+choice+`".*Method not found`, shell.Read("answers"))
		assert.NoFileExists(t, shell.Dir+"/written")
		assert.Contains(t, progress, "Read a.go")
		assert.Contains(t, log.String(), "Let me look.\n> Read a.go\n")
		assert.True(t, shell.Last.Network)
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		script, want string
		origin       fault.Origin
	}{
		{"no-such-agent --acp", "not installed", fault.Infra},
		{"echo 'unknown flag' >&2; exit 2", "status 2: unknown flag", fault.Infra},
		{"echo hello", "speaks the Agent Client Protocol", fault.Infra},
		{strings.Replace(verbs, `"protocolVersion":1`, `"protocolVersion":99`, 1), "version 99", fault.Infra},
		{verbs + `reply '"error":{"code":-32000,"message":"Authentication required"}'; sleep 600`, "not logged in (Authentication required); hand it a key with --agent-env", fault.Infra},
		{prompted + `reply '"error":{"code":429,"message":"Rate limit exceeded"}'; sleep 600`, "Rate limit exceeded", fault.Infra},
		{prompted + `reply '"result":{"stopReason":"refusal"}'; sleep 600`, "refusal", fault.Model},
		{prompted + `exit 7`, "status 7", fault.Model},
		{prompted + `head -c 20000000 /dev/zero; sleep 600`, "failed", fault.Infra},
	} {
		shell := agenttest.NewShell(t, map[string]string{"agent.sh": c.script})
		_, err := acp.New("bash agent.sh", agent.Grant{}).Run(t.Context(), shell.Task("Do the work."))
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, c.origin, fault.OriginOf(err), c.want)
	}
}

func TestCancellingEndsASilentAgent(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	task := agenttest.NewShell(t, nil).Task("Do the work.")
	task.Progress = func(action string) {
		if action == "wait" {
			cancel()
		}
	}
	_, err := acp.New(prompted+`update '"sessionUpdate":"tool_call","toolCallId":"t","title":"wait"'; sleep 600`, agent.Grant{}).Run(ctx, task)
	require.ErrorIs(t, err, context.Canceled)
}

func TestCancellingEndsAnAgentThatReadsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	task := agenttest.NewShell(t, nil).Task(strings.Repeat("more than a pipe holds ", 40_000))
	task.Progress = func(action string) {
		if action == "wait" {
			cancel()
		}
	}
	script := verbs + `reply '"result":{"sessionId":"s"}'; read -rn1; update '"sessionUpdate":"tool_call","toolCallId":"t","title":"wait"'; sleep 600`
	_, err := acp.New(script, agent.Grant{}).Run(ctx, task)
	require.ErrorIs(t, err, context.Canceled)
}

func ExampleNew() {
	gemini := acp.New("gemini --acp", agent.Grant{Env: []string{"GEMINI_API_KEY=…"}})
	p := gemini.Profile()
	fmt.Println(p.Name, p.Remote, p.Unmetered)
	// Output: acp:gemini --acp true true
}
