package agent_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// These tests replay what the programs print. Package clitest runs the real ones.

type args = map[string]string

var drivers = map[string]func(agent.CLIConfig) *agent.CLI{"claude": agent.Claude, "codex": agent.Codex}

// runCLI runs a driver whose program is a shell script.
func runCLI(t *testing.T, name, script string, cfg agent.CLIConfig) (*agenttest.Shell, agent.Result, error) {
	cfg.Env = append(cfg.Env, "PATH="+agenttest.Folder(t, args{name: "#!/bin/sh\n" + script}))
	a, shell := drivers[name](cfg), agenttest.NewShell(t, nil)
	task := shell.Task("Do the work.")
	task.Model = a.Profile().Models[0]
	result, err := a.Run(t.Context(), task)
	return shell, result, err
}

func prints(lines ...string) string { return "cat <<'END'\n" + strings.Join(lines, "\n") + "\nEND\n" }

func TestCLIOutcomes(t *testing.T) {
	failed := func(text string) string {
		return prints(`{"type":"result","subtype":"success","is_error":true,"result":"`+text+`"}`) + "exit 1"
	}
	turnFailed := func(text string) string {
		return prints(`{"type":"turn.failed","error":{"message":"`+text+`"}}`) + "exit 1"
	}
	for _, c := range []struct {
		name, script, want string
		origin             fault.Origin
	}{
		{"claude", prints("a warning", `{"type":"user","message":"text"}`, `{"type":"result","subtype":"success","result":"Done."}`), "", ""},
		{"claude", failed("You've hit your 5-hour limit · resets 2:27pm (UTC)"), "usage limit (You've hit your 5-hour limit · resets 2:27pm", fault.Infra},
		{"claude", failed("Not logged in · Please run /login"), "run `claude setup-token`", fault.Infra},
		{"claude", failed("API Error: 500 down"), "model unavailable: Claude Code failed: API Error: 500", fault.Infra},
		{"claude", failed("Prompt is too long"), "gave up", fault.Model},
		{"claude", prints(`{"type":"result","subtype":"error_max_turns","is_error":true}`), "error_max_turns", fault.Model},
		{"claude", prints(`{"type":"result","subtype":"success","stop_reason":"refusal"}`), "refusal", fault.Model},
		{"claude", "echo 'error: unknown option --tools' >&2; exit 1", "unknown option --tools; it did not start", fault.Infra},
		{"claude", prints(`{"type":"system"}`) + "exit 9", "status 9", fault.Model},
		{"codex", prints(`{"type":"error","message":"Reconnecting"}`, `{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}`, `{"type":"turn.completed"}`), "", ""},
		{"codex", turnFailed("You’ve hit your usage limit. Try again later."), "resume the run when", fault.Infra},
		{"codex", turnFailed("unexpected status 401 Unauthorized"), "run `codex login`", fault.Infra},
		{"codex", turnFailed("Codex ran out of room in the model's context window."), "gave up", fault.Model},
		{"codex", prints(`{"type":"turn.started"}`), "ended without a result", fault.Model},
	} {
		_, result, err := runCLI(t, c.name, c.script, agent.CLIConfig{Env: []string{"ANTHROPIC_API_KEY=k", "OPENAI_API_KEY=k"}})
		assert.Equal(t, c.origin, fault.OriginOf(err), "%s: %v", c.script, err)
		if c.want == "" {
			assert.Equal(t, "Done.", result.Answer)
		} else {
			assert.ErrorContains(t, err, c.want)
		}
	}
}

func TestCLIThatCannotStart(t *testing.T) {
	for name, driver := range drivers {
		require.ErrorIs(t, driver(agent.CLIConfig{}).Check(t.Context(), ""), agent.ErrNotInstalled)

		_, _, err := runCLI(t, name, "", agent.CLIConfig{})
		require.ErrorIs(t, err, model.ErrNoKey)
		assert.Regexp(t, "set [A-Z]+_API_KEY, or to use a subscription, run `"+name, err.Error())

		_, _, err = runCLI(t, name, "", agent.CLIConfig{Login: true, Env: []string{"HOME=" + t.TempDir()}})
		require.ErrorIs(t, err, agent.ErrNotLoggedIn)
		assert.Equal(t, fault.Infra, fault.OriginOf(err))
	}
	damaged := agenttest.Folder(t, args{".codex/auth.json": "["})
	_, _, err := runCLI(t, "codex", "", agent.CLIConfig{Login: true, Env: []string{"HOME=" + damaged}})
	require.ErrorContains(t, err, "its login cannot be read")
}

func TestAProgramIsGivenNoModelOnACloud(t *testing.T) {
	task := agent.Task{Model: tier.Model{ID: "m", Provider: tier.Anthropic, Cloud: tier.Bedrock}}
	_, err := agent.Claude(agent.CLIConfig{Env: []string{"AWS_BEARER_TOKEN_BEDROCK=k"}}).Run(t.Context(), task)
	require.ErrorIs(t, err, model.ErrUnavailable)
	assert.ErrorContains(t, err, "use the built-in agent")
}

func TestAStoredClaudeLoginIsNeverUsed(t *testing.T) {
	home := agenttest.Folder(t, args{".claude/.credentials.json": `{"claudeAiOauth":{"accessToken":"stored"}}`})
	_, _, err := runCLI(t, "claude", "", agent.CLIConfig{Login: true, Env: []string{"HOME=" + home, "CLAUDE_CONFIG_DIR=" + home + "/.claude"}})
	require.ErrorIs(t, err, agent.ErrNotLoggedIn)
	assert.ErrorContains(t, err, "claude setup-token")

	for _, path := range []string{"/.claude", "/.claude/.credentials.json"} {
		_, err = agent.Grant{Home: home, Files: []string{home + path}}.Command("true", agent.Task{})
		assert.ErrorContains(t, err, "--agent-env CLAUDE_CODE_OAUTH_TOKEN")
	}
}

func TestCLIGetsItsLoginAndNothingElse(t *testing.T) {
	home := func(expires time.Time) []string {
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix()))
		return []string{"GITHUB_TOKEN=withheld", "CLAUDE_CODE_OAUTH_TOKEN=access-1", "HOME=" + agenttest.Folder(t, args{
			".claude/.credentials.json": `{"claudeAiOauth":{"accessToken":"withheld"}}`,
			".codex/auth.json":          `{"OPENAI_API_KEY":"withheld","tokens":{"id_token":"id-1","access_token":"access-1.` + claims + `.s","refresh_token":"withheld"}}`,
			".codex/config.toml":        "withheld",
		})}
	}
	script := "{ env; find ~ -type f -exec cat {} +; } >seen\n" + prints(`{"type":"result","subtype":"success"}`, `{"type":"turn.completed"}`)
	for name := range drivers {
		shell, _, err := runCLI(t, name, script, agent.CLIConfig{Login: true, Env: home(time.Now().Add(time.Hour))})
		require.NoError(t, err)
		assert.Contains(t, shell.Last.Secrets[0], "access-1")
		assert.Contains(t, shell.Read("seen"), shell.Last.Secrets[0])
		assert.NotContains(t, shell.Read("seen"), "withheld")
		assert.Equal(t, name == "claude", len(shell.Last.Home) == 0, "Claude Code's token is in no file")
	}
	_, _, err := runCLI(t, "codex", script, agent.CLIConfig{Login: true, Env: home(time.Now().Add(-time.Hour))})
	require.ErrorIs(t, err, agent.ErrNotLoggedIn)
	assert.ErrorContains(t, err, "expired")
}

func TestCodexKeepsAStoredKeyInTheGateway(t *testing.T) {
	home := agenttest.Folder(t, args{"auth.json": `{"OPENAI_API_KEY":"sk-withheld"}`})
	shell, _, err := runCLI(t, "codex", "{ env; cat ~/.codex/*; } >seen\n"+prints(`{"type":"turn.completed"}`), agent.CLIConfig{Login: true, Env: []string{"CODEX_HOME=" + home}})
	require.NoError(t, err)
	assert.Contains(t, shell.Read("seen"), "MUSTER_GATEWAY_KEY=muster-")
	assert.NotContains(t, shell.Read("seen"), "withheld")
}
