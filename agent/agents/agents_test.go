package agents_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/model"
)

func TestANameGivesTheAgentOfThatName(t *testing.T) {
	for _, name := range []string{"builtin", "claude", "codex", "exec:tool --url http://x", "acp:gemini --acp"} {
		a, err := agents.New(t.Context(), name, agents.Config{})
		require.NoError(t, err)
		assert.Equal(t, name, a.Profile().Name)
	}
	for _, name := range []string{"gemini", "exec", "acp: ", "claude:x"} {
		_, err := agents.New(t.Context(), name, agents.Config{})
		require.ErrorIs(t, err, agents.ErrUsage, name)
	}
}

func TestAGrantTakesOnlyWhatItNames(t *testing.T) {
	home := agenttest.Folder(t, map[string]string{".tool": "login"})
	cfg := agents.Config{Env: []string{"A=1", "B=2", "HOME=" + home}, Grant: agent.Grant{Env: []string{"A", "C=3"}, Files: []string{home + "/.tool"}}}
	a, err := agents.New(t.Context(), `exec:echo $A,$B,$C,$(cat ~/.tool)`, cfg)
	require.NoError(t, err)
	result, err := a.Run(t.Context(), agenttest.NewShell(t, nil).Task(""))
	require.NoError(t, err)
	assert.Equal(t, "1,,3,login", result.Answer)

	cfg.Grant.Env = []string{"D"}
	_, err = agents.New(t.Context(), "exec:true", cfg)
	require.ErrorContains(t, err, "D is to be handed to the agent, but is not set")
}

func TestDetect(t *testing.T) {
	path := "PATH=" + agenttest.Folder(t, map[string]string{"claude": "#!/bin/sh\n"})
	const login, key = "CLAUDE_CODE_OAUTH_TOKEN=token", "ANTHROPIC_API_KEY=key"
	stored := "CLAUDE_CONFIG_DIR=" + agenttest.Folder(t, map[string]string{".credentials.json": `{"claudeAiOauth":{"accessToken":"t"}}`})
	for _, c := range []struct {
		env       []string
		err       error
		unmetered bool
	}{
		{[]string{key}, agent.ErrNotInstalled, false},
		{[]string{path}, model.ErrNoKey, false},
		{[]string{path, login}, nil, true},
		{[]string{path, login, key}, nil, false},
		{[]string{path, stored}, model.ErrNoKey, false},
	} {
		found := agents.Detect(t.Context(), c.env)
		assert.ErrorIs(t, found[0].Err, c.err, c.env)
		assert.Equal(t, c.unmetered, found[0].Agent.Profile().Unmetered, c.env)
		assert.ErrorIs(t, found[1].Err, agent.ErrNotInstalled)
	}
}

func TestAnOwnerWithNoKeyDoesNotGetTheMachinesLogin(t *testing.T) {
	env := []string{"PATH=" + agenttest.Folder(t, map[string]string{"claude": "#!/bin/sh\n"}), "CLAUDE_CODE_OAUTH_TOKEN=token"}
	a, err := agents.New(t.Context(), "claude", agents.Config{Env: env, Keys: model.EnvKeys(nil)})
	require.NoError(t, err)
	require.ErrorIs(t, a.(*agent.CLI).Check(t.Context(), "other"), model.ErrNoKey)
}

func ExampleNew() {
	a, err := agents.New(context.Background(), "claude", agents.Config{Env: []string{"ANTHROPIC_API_KEY=…"}})
	if err != nil {
		log.Fatal(err)
	}
	p := a.Profile()
	fmt.Println(p.Name, p.Provider, p.Unmetered)
	// Output: claude anthropic false
}
