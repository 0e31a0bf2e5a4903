package workspace_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

func TestTheUsersOwnIgnoreRulesApply(t *testing.T) {
	t.Parallel()
	const write = "mkdir .idea; touch .env .idea/a a.log b.log wanted"
	settings := t.TempDir()
	gittest.At(t, settings).Write(files{"git/ignore": "*.log\n.idea/", "other": "*.log\n.idea/"})
	for _, env := range [][]string{
		append(gittest.Env(t), "XDG_CONFIG_HOME="+settings),
		withSettings(t, "[core]\nexcludesFile = "+filepath.Join(settings, "other")+"\n"),
	} {
		repo := gittest.New(t, files{"a": ""})
		repo.Write(files{".git/info/exclude": ".env\n!b.log\n"})
		cfg := workspace.Config{Repo: repo.Dir, Dir: t.TempDir(), Env: env}
		w := openWith(t, cfg)
		base := fetch(t, w)
		require.Equal(t, []string{"b.log", "wanted"}, changed(t, w, base, work(t, w, base, write)))

		c, err := w.AcquireWith(t.Context(), base, workspace.AcquireOptions{Pool: "work", UserExcludes: true})
		require.NoError(t, err)
		sh(t, c.Dir, write+"; git add -A; git add -f a.log")
		ignored, err := c.Ignored(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, []string{".env (.git/info/exclude:1: .env)", ".idea/a (core.excludesFile:2: .idea/)"}, ignored)
		require.Equal(t, []string{"a.log", "b.log", "wanted"}, changed(t, w, base, snapshot(t, c)))

		require.NoError(t, os.Remove(filepath.Join(repo.Dir, ".git/info/exclude")))
		w = openWith(t, cfg)
		require.Equal(t, []string{".env", "wanted"}, changed(t, w, base, work(t, w, base, write)))
	}
}

func TestTheUsersOwnFiltersApply(t *testing.T) {
	t.Parallel()
	settings := t.TempDir()
	gittest.At(t, settings).Write(files{"git/attributes": "*.pem filter=global\n"})
	repo := gittest.New(t, files{"sub/.gitattributes": "*.key -filter\n*.pem -filter\n"})
	repo.Write(files{".git/info/attributes": "*.key filter=git-crypt\n"})
	w := openWith(t, workspace.Config{Repo: repo.Dir, Env: append(gittest.Env(t), "XDG_CONFIG_HOME="+settings)})
	base := fetch(t, w)
	require.Contains(t, refusal(t, w, base, "echo s >a.key"), `"a.key" is under the git filter "git-crypt"`)
	require.Contains(t, refusal(t, w, base, "echo s >sub/a.key"), `"git-crypt"`, "info/attributes outranks the tree's")
	require.Contains(t, refusal(t, w, base, "echo s >a.pem"), `"global"`)
	require.Equal(t, []string{"sub/a.pem"}, changed(t, w, base, work(t, w, base, "echo s >sub/a.pem")), "the tree's outrank the global")
}
