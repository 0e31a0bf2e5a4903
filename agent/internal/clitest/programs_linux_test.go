package clitest

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/model/modeltest"
)

const realKey = "sk-real-0123456789abcdef"

type files = map[string]string

// program is a real agent, and how a model asks it to run a command.
type program struct {
	name, agent     string
	keyVar, baseVar string
	shell           func(command string) modeltest.Reply
}

var (
	claude = program{"claude", "claude", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", func(command string) modeltest.Reply {
		return modeltest.Call("Bash", files{"command": command})
	}}
	codex = program{"codex", "codex", "OPENAI_API_KEY", "OPENAI_BASE_URL", func(command string) modeltest.Reply {
		return modeltest.Call("exec", fmt.Sprintf("text((await tools.exec_command({cmd: %q, yield_time_ms: 30000})).output)", command))
	}}
	gemini = program{"gemini", "acp:gemini --acp --model gemini-3.8-flash", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", func(command string) modeltest.Reply {
		return modeltest.Call("run_shell_command", files{"command": command})
	}}
)

// each runs a test for each program, in the namespace.
func each(t *testing.T, test func(*testing.T, program), programs ...program) {
	needs := []string{"node"}
	for _, p := range programs {
		needs = append(needs, p.name)
	}
	if isolated(t, needs...) {
		for _, p := range programs {
			t.Run(p.name, func(t *testing.T) { test(t, p) })
		}
	}
}

func bareEnv(t *testing.T) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
}

// withKey returns the environment of a user whose key is for server, and the agent.
func (p program) withKey(t *testing.T, server *modeltest.Server) ([]string, agent.Agent) {
	env := append(bareEnv(t), p.keyVar+"="+realKey, p.baseVar+"="+server.URL)
	a, err := agents.New(t.Context(), p.agent, agents.Config{Env: env, Grant: agent.Grant{Env: []string{p.keyVar, p.baseVar}}})
	require.NoError(t, err)
	return env, a
}
