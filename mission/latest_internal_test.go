package mission

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
)

func TestACloneOwnsItsRemoteUnderAnySpelling(t *testing.T) {
	repo := gittest.New(t, map[string]string{"a": "a\n"})
	require.NoError(t, exec.Command("git", "-C", repo.Dir, "remote", "add", "origin", "git@GitHub.example:acme/app.git").Run())
	names := repoNames{env: gittest.Env(t), known: map[string]string{}}
	own := names.ofPlace(t.Context(), repo.Dir)
	for address, same := range map[string]bool{
		"git@GitHub.example:acme/app.git":      true,
		"https://github.example/acme/app":      true,
		"ssh://git@github.example:22/acme/app": true,
		"https://github.example/acme/app2":     false,
		"https://other.example/acme/app":       false,
	} {
		if name := names.ofAddress(t.Context(), address); same {
			assert.Contains(t, own, name, address)
		} else {
			assert.NotContains(t, own, name, address)
		}
	}
}
