package pullrequest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
)

func TestWhichForgeHasARepository(t *testing.T) {
	for input, onGitLab := range map[string]bool{
		"https://gitlab.com/a/b":                                               true,
		"git@gitlab.com:a/b.git":                                               true,
		"https://gitlab.example/a/b":                                           true,
		"https://git.example/a/b/c":                                            true,
		"https://git.example/a/b":                                              false,
		"https://git.example:8443/a/b.git/":                                    false,
		"ssh://git@altssh.gitlab.com:443/a/b":                                  true,
		"https://git.example/a/b GITLAB_HOST=git.example":                      true,
		"https://git.example/a/b GITLAB_HOST=https://Git.example:8443/lab":     true,
		"https://git.example/a/b GITLAB_HOST=other.example":                    false,
		"https://git.example/a/b MUSTER_GITLAB_API=https://git.example/api/v4": true,
		"https://github.com/a/b MUSTER_GITLAB_API=https://git.example/api/v4":  false,
		"https://gitlab.com/a/b MUSTER_GITHUB_API=https://git.example/api/v3":  true,
	} {
		words := strings.Fields(input)
		_, got := serviceOf(t.Context(), mission.Config{Env: words[1:]}, words[0]).(gitLab)
		assert.Equal(t, onGitLab, got, input)
	}
}

func TestGitLabTokenGoesOnlyToItsOwnHost(t *testing.T) {
	bin := t.TempDir()
	glab := "#!/bin/sh\necho \"${GITLAB_TOKEN:-stored $4}\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "glab"), []byte(glab), 0o700))
	t.Setenv("PATH", bin)
	for input, want := range map[string]string{
		"https://gitlab.com/a/b":                                "set",
		"https://gitlab.example/a/b":                            "stored --host=gitlab.example",
		"https://gitlab.example/a/b GITLAB_HOST=gitlab.example": "set",
		"https://gitlab.com/a/b GITLAB_HOST=gitlab.example":     "stored --host=gitlab.com",
	} {
		words := strings.Fields(input)
		cfg := mission.Config{Env: append(words[1:], "GITLAB_TOKEN=set")}
		assert.Equal(t, want, serviceOf(t.Context(), cfg, words[0]).userToken(t.Context()), input)
	}
}
