package doctor

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/tier"
)

func TestAdviceOnTheSandboxFitsTheMachine(t *testing.T) {
	ubuntu := fstest.MapFS{"kernel/apparmor_restrict_unprivileged_userns": {Data: []byte("1\n")}, "kernel/unprivileged_userns_clone": {Data: []byte("1\n")}}
	assert.Regexp(t, "^AppArmor .*apparmor_parser -r", strongerSandbox(ubuntu, true))
	assert.Regexp(t, "^Install bubblewrap. AppArmor", strongerSandbox(ubuntu, false))
	assert.Contains(t, strongerSandbox(fstest.MapFS{"user/max_user_namespaces": {Data: []byte("0\n")}}, true), "max_user_namespaces=")
	assert.NotContains(t, strongerSandbox(fstest.MapFS{}, true), "Install")
}

func TestClaudeCodeWithNoTokenIsToldTheCommandThatMakesOne(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "claude"), []byte("#!/bin/sh\n"), 0o700))
	claude := workers(t.Context(), []string{"PATH=" + dir}, tier.Builtin())[1]
	assert.Equal(t, Warn, claude.Level)
	assert.Contains(t, claude.Detail, "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN")
}
