package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/fault"
)

func TestExecGetsThePromptAndNothingElse(t *testing.T) {
	shell := agenttest.NewShell(t, nil)
	task := shell.Task("$(touch no) 'quoted'")
	var log strings.Builder
	task.Model.ID, task.Log = "m1", &log
	a := agent.Exec(`cat >prompt; echo "$MUSTER_MODEL"; echo aside >&2`, agent.Grant{Home: t.TempDir()})

	result, err := a.Run(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, "m1", result.Answer)
	assert.Equal(t, task.Prompt, shell.Read("prompt"))
	assert.Contains(t, log.String(), "\naside\n")
	assert.False(t, shell.Last.Network)
	assert.False(t, a.Profile().Remote)
	assert.Len(t, a.Profile().Models.LocalOnly(), 1)
}

func TestExecWithAGrant(t *testing.T) {
	home := agenttest.Folder(t, args{
		".tool/creds.json":    `{"access_token": "tok-0123456789"}`,
		".tool/settings.json": `{"model": "big-model-9000"}`,
		".ssh/id":             "private",
	})
	other := agenttest.Folder(t, args{"key": "lone-0123456789abcdef\n", "run.sh": "name=some_identifier_42\n"})
	shell := agenttest.NewShell(t, nil)
	files := []string{home + "/.tool", other + "/key", other + "/run.sh"}
	a := agent.Exec(`cd; echo $TOOL_KEY; find . -type f | sort`, agent.Grant{Env: []string{"TOOL_KEY=sk-abcdef", "VERBOSE=true"}, Files: files, Home: home})

	result, err := a.Run(t.Context(), shell.Task(""))
	require.NoError(t, err)
	assert.Equal(t, "sk-abcdef\n./.tool/creds.json\n./.tool/settings.json", result.Answer)
	assert.Equal(t, files, shell.Last.Read)
	assert.Subset(t, shell.Last.Secrets, []string{"sk-abcdef", "tok-0123456789", "lone-0123456789abcdef"})
	for _, plain := range []string{"true", "big-model-9000", "some_identifier_42"} {
		assert.NotContains(t, shell.Last.Secrets, plain)
	}
	assert.True(t, shell.Last.Network)
	assert.True(t, a.Profile().Remote)
	assert.Empty(t, a.Profile().Models.LocalOnly())
}

func TestExecFailures(t *testing.T) {
	home := agenttest.Folder(t, args{"big": ""})
	require.NoError(t, os.Truncate(filepath.Join(home, "big"), 33<<20))
	for _, c := range []struct {
		command, file, want string
		origin              fault.Origin
	}{
		{"printf 'first\\nout of \\033[1mideas\\n' >&2; exit 3", "", "exited with status 3: out of [1mideas", fault.Model},
		{"no-such-agent", "", "no-such-agent: command not found", fault.Infra},
		{"true", home + "/missing", "missing: no such file", fault.Infra},
		{"true", home + "/big", "more than 32 MiB", fault.Infra},
	} {
		_, err := agent.Exec(c.command, agent.Grant{Files: strings.Fields(c.file), Home: home}).Run(t.Context(), agenttest.NewShell(t, nil).Task(""))
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.origin, fault.OriginOf(err), c.want)
	}
}

func TestExecMayReadItsInstall(t *testing.T) {
	prefix, err := filepath.EvalSymlinks(agenttest.Folder(t, args{
		"lib/node_modules/tool/cli.js": "#!/usr/bin/env -S runtime --flag\n",
		"bin/runtime":                  "#!\n",
		"v1/bin/codex":                 "#!\n",
		"v1/codex-package.json":        "{}",
	}))
	require.NoError(t, err)
	require.NoError(t, os.Symlink("../lib/node_modules/tool/cli.js", prefix+"/bin/tool"))
	c, err := agent.Grant{Path: ".:" + prefix + "/bin"}.Command("tool --acp", agent.Task{})
	require.NoError(t, err)
	assert.Equal(t, []string{prefix + "/bin/tool", prefix + "/lib/node_modules", prefix + "/bin/runtime"}, c.Read)

	c, err = agent.Grant{}.Command(prefix+"/v1/bin/codex exec", agent.Task{})
	require.NoError(t, err)
	assert.Equal(t, []string{prefix + "/v1/bin/codex", prefix + "/v1"}, c.Read)
}

func TestExecMayReadTheScriptsThatItNames(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"my agent.py", "id_rsa"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	c, err := agent.Grant{}.Command("A=1 python3 -u '"+dir+"/my agent.py' "+dir+"/id_rsa "+dir, agent.Task{})
	require.NoError(t, err)
	assert.Equal(t, []string{dir + "/my agent.py"}, c.Read)
	assert.False(t, c.Network)
}
