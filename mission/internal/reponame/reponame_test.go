package reponame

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
	names := New(gittest.Env(t))
	own := names.OfPlace(t.Context(), repo.Dir)
	for address, same := range map[string]bool{
		"git@GitHub.example:acme/app.git":               true,
		"https://github.example/acme/app":               true,
		"ssh://git@github.example:22/acme/app":          true,
		"https://www.github.example:443/Acme//App.git/": true,
		"ssh://git@ssh.github.example:443/acme/app":     true,
		"https://github.example:8443/acme/app":          false,
		"https://github.example/acme/app2":              false,
		"https://other.example/acme/app":                false,
	} {
		if name := names.OfAddress(t.Context(), address); same {
			assert.Contains(t, own, name, address)
		} else {
			assert.NotContains(t, own, name, address)
		}
	}
}
