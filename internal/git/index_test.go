package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/gittest"
)

func FuzzParseIndex(f *testing.F) {
	long := "d/" + strings.Repeat("n", 200)
	repo := gittest.New(f, map[string]string{"a": "1", long: "2", "e": "3"})
	repo.Git("update-index", "--skip-worktree", "a")
	for _, version := range []string{"3", "4"} {
		repo.Git("update-index", "--index-version", version)
		data, err := os.ReadFile(filepath.Join(repo.Dir, ".git", "index"))
		require.NoError(f, err)
		entries, err := git.ParseIndex(string(data), 20)
		require.NoError(f, err)
		require.Len(f, entries, 3)
		require.Equal(f, []string{"a", long, "e"}, []string{entries[0].Path, entries[1].Path, entries[2].Path})
		for size := 0; size <= len(data); size += 7 {
			f.Add(string(data[:size]))
		}
	}
	f.Fuzz(func(t *testing.T, data string) {
		entries, _ := git.ParseIndex(data, 20)
		for _, e := range entries {
			require.Len(t, e.ID, 20)
			require.NotContains(t, e.Path, "\x00")
		}
	})
}
