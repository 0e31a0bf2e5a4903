package pullrequest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// sshCommand returns a real ssh with a user's settings. It is only ever asked to print them.
func sshCommand(t *testing.T) string {
	settings := filepath.Join(t.TempDir(), "ssh config")
	require.NoError(t, os.WriteFile(settings, []byte(`
Host work github.com-home
	HostName github.com
Host port443
	HostName ssh.github.com
Host corp git.example-work
	HostName git.example
Host github.com git.example
	HostName gateway.example
`), 0o600))
	return testenv.Program(t, "ssh") + " -F '" + settings + "'"
}

func TestAnSSHAliasStandsForItsServer(t *testing.T) {
	cfg := mission.Config{Env: []string{"GIT_SSH_COMMAND=" + sshCommand(t)}}
	for address, want := range map[string][2]string{
		"git@work:acme/app.git":                 {"github.com", "https://github.com"},
		"work:acme/app":                         {"github.com", "https://github.com"},
		"git@github.com-home:acme/app":          {"github.com", "https://github.com"},
		"ssh://git@port443/acme/app":            {"github.com", "https://github.com"},
		"git@corp:acme/app":                     {"git.example", "https://git.example"},
		"git@git.example-work:acme/app":         {"git.example", "https://git.example"},
		"ssh://git@ssh.github.com:443/acme/app": {"github.com"},
		"git@github.com:acme/app":               {"github.com"},
		"git@git.example:acme/app":              {"git.example"},
		"git@unknown:acme/app":                  {"unknown"},
		"git@-V:acme/app":                       {"-v"},
		"https://work/acme/app":                 {"work"},
	} {
		host, server := apiHost(t.Context(), cfg, address)
		assert.Equal(t, want, [2]string{host, server}, address)
	}
	cfg.Owner = "acme"
	host, _ := apiHost(t.Context(), cfg, "git@work:acme/app")
	assert.Equal(t, "work", host)
}

func TestGHTokenServesAnAliasOfGitHubAndNoOtherServer(t *testing.T) {
	server := githubtest.New(t, githubtest.Config{Token: "the-token"})
	home := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[core]\nsshCommand = "+sshCommand(t)), 0o600))
	env := []string{"HOME=" + home, "GH_TOKEN=the-token", "MUSTER_GITHUB_API=" + server.URL + "/api/v3"}

	publisher, err := Prepare(t.Context(), &mission.Config{Repo: "git@work:acme/app.git", Env: env})
	require.NoError(t, err)
	_, err = publisher.Publish(t.Context(), mission.Report{Branch: "muster/run"})
	require.NoError(t, err)
	assert.Len(t, server.Pulls(), 1)

	_, err = Prepare(t.Context(), &mission.Config{Repo: "git@corp:acme/app.git", Env: env})
	assert.ErrorContains(t, err, "needs a token")
}
