package workspace_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

func TestSigningFollowsGitsSettings(t *testing.T) {
	repo := gittest.New(t, files{"a": "1"})
	for settings, want := range map[string]string{
		"[gpg]\nformat = ssh":                          "",
		"[commit]\ngpgSign":                            "openpgp",
		"[commit]\ngpgsign = yes\n[gpg]\nformat = ssh": "ssh",
		"[commit]\ngpgsign = true\ngpgsign = Off":      "",
	} {
		assert.Equal(t, want, openWith(t, workspace.Config{Repo: repo.Dir, Env: withSettings(t, settings+"\n")}).Signing(), settings)
	}
	env := append(gittest.Env(t), "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=commit.gpgsign", "GIT_CONFIG_VALUE_0=1")
	assert.Equal(t, "openpgp", openWith(t, workspace.Config{Repo: repo.Dir, Env: env}).Signing())
}

func TestASignedCommitKeepsItsAuthorAndMessage(t *testing.T) {
	repo := gittest.New(t, files{"a": "1"}, "--object-format=sha256")
	repo.Git("commit", "-q", "--allow-empty", "--author=Bo <bo@example.com>", "--date=86400 +0530", "--cleanup=verbatim", "-m", "Théirs\n\n# kept  \n")
	signer := repo.SignWith("ssh")
	w := openWith(t, workspace.Config{Repo: repo.Dir, Env: signer.Env})
	repo.Git("config", "gpg.ssh.program", "false") // too late to count
	signed, err := w.Sign(t.Context(), fetch(t, w))
	require.NoError(t, err)
	require.NoError(t, w.Deliver(t.Context(), "signed", signed))
	repo.Git("config", "--unset", "gpg.ssh.program")

	assert.True(t, repo.Verifies(signer, signed))
	const same = "--format=%T %P %an %ae %aI %B"
	assert.Equal(t, repo.Git("log", "-1", same, "main"), repo.Git("log", "-1", same, signed))
	assert.Equal(t, "Ana", repo.Git("log", "-1", "--format=%cn", signed))
}

func TestAKeyThatCannotBeUsedSaysSo(t *testing.T) {
	repo := gittest.New(t, files{"a": "1"})
	signer := repo.SignWith("ssh")
	check := func() error {
		return openWith(t, workspace.Config{Repo: repo.Dir, Env: signer.Env}).CheckSigning(t.Context())
	}
	require.NoError(t, check())
	sh(t, repo.Dir, "ssh-keygen -q -p -a 1 -P '' -N passphrase -f "+signer.Key)
	assert.ErrorContains(t, check(), "ssh-add")
	require.NoError(t, os.Remove(signer.Key))
	assert.ErrorIs(t, check(), workspace.ErrSigning)
	repo.Git("config", "gpg.format", "openpgp")
	repo.Git("config", "gpg.program", "no-such-program")
	assert.ErrorContains(t, check(), "no-such-program")
}

func TestCheckName(t *testing.T) {
	clone := gittest.New(t, files{"a": "1"})
	origin := clone.Bare()
	origin.Git("branch", "theirs/topic")
	clone.Git("branch", "mine")
	clone.Git("tag", "v1")
	clone.Git("tag", "release/1")
	clone.Git("update-ref", "refs/remotes/origin/fetched", "main")
	w := openWith(t, workspace.Config{Repo: origin.ServeOverHTTP(gittest.HTTPConfig{}).URL, Checkout: clone.Dir})
	assert.NoError(t, w.CheckName(t.Context(), "feat/größe"))
	assert.NoError(t, w.CheckName(t.Context(), "release"))
	for _, name := range []string{
		"main", "theirs", "theirs/topic", "theirs/topic/x", "mine", "fetched", "v1",
		"", "-x", "a b", "a..b", "x.lock", "HEAD", "@", "refs/heads/x", "\xff", strings.Repeat("a", 40), strings.Repeat("x", 251),
	} {
		assert.ErrorIs(t, w.CheckName(t.Context(), name), workspace.ErrBranchName, name)
	}
}
