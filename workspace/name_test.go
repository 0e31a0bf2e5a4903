package workspace

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFolderName(t *testing.T) {
	for repo, want := range map[string]string{
		"https://git.example/go-logr/zapr":         "zapr",
		"https://me:token@git.example/a/zapr.git/": "zapr",
		"https://git.example:8443":                 "git.example",
		"ssh://git@git.example:2222/a/Next.js.git": "Next.js",
		"git@git.example:zapr.git":                 "zapr",
		"file:///src/zapr/.git":                    "zapr",
		"/src/zapr.git":                            "zapr",
		"/src/.dotfiles":                           ".dotfiles",
		"/src/my project: $(x)'s":                  "my-project-x-s",
		"/src/--help":                              "help",
		"/src/проект":                              "repository",
		"/src/.git.git":                            "repository",
		"https://git.example/a/...git":             "repository",
		"/":                                        "repository",
		"/src/" + strings.Repeat("n", 255):         strings.Repeat("n", 100),
	} {
		a, err := parseAddress(repo)
		require.NoError(t, err)
		assert.Equal(t, want, a.folderName(), repo)
	}
}
