package workspace

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
)

func TestPackingBesideALiveRunLosesNothing(t *testing.T) {
	t.Parallel()
	ctx, repo := t.Context(), gittest.New(t, nil)
	w, err := Open(ctx, Config{Repo: repo.Dir, Dir: t.TempDir(), Env: gittest.Env(t)})
	require.NoError(t, err)
	defer w.Close()
	var commits []string
	for i := range 4 {
		repo.Commit("Next", map[string]string{"a": strconv.Itoa(i)})
		base, err := w.Fetch(ctx, "")
		require.NoError(t, err)
		unkept, err := w.Commit(ctx, base.Commit, base.Commit, "Not kept yet")
		require.NoError(t, err)
		commits = append(commits, base.Commit, unkept)

		w.packedAt.Store(-maxLooseBytes)
		require.NoError(t, w.Keep(ctx, "run", base.Commit))
		require.NoError(t, w.packing.Wait())
		loose, _ := w.store.loose()
		require.Empty(t, loose)
	}
	before, _ := w.store.packs()
	require.NoError(t, w.store.joinPacks(ctx))
	after, _ := w.store.packs()
	require.Less(t, after, before)
	for i, commit := range commits {
		require.Equal(t, strconv.Itoa(i/2), gittest.At(t, w.store.path()).Read(commit, "a"))
		data, err := w.ReadFile(ctx, commit, "a")
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(i/2), string(data))
	}
}

func TestCloseClearsUpWhatPiledUp(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	w, err := Open(ctx, Config{Repo: gittest.New(t, map[string]string{"a": "1"}).Dir, Dir: t.TempDir(), Env: gittest.Env(t)})
	require.NoError(t, err)
	base, err := w.Fetch(ctx, "")
	require.NoError(t, err)
	kept, err := w.Commit(ctx, base.Commit, base.Commit, rand.Text())
	require.NoError(t, err)
	require.NoError(t, w.Keep(ctx, "run", kept))
	junk := w.store.path("objects", "00", strings.Repeat("0", 38))
	require.NoError(t, os.MkdirAll(filepath.Dir(junk), 0o755))
	require.NoError(t, os.WriteFile(junk, nil, 0o644))
	require.NoError(t, os.Truncate(junk, maxLooseBytes))
	require.NoError(t, w.Close())
	require.NoFileExists(t, junk)
	require.True(t, gittest.At(t, w.store.path()).Has(kept))
}

func TestRelativeSubmoduleURLs(t *testing.T) {
	for base, want := range map[string]string{
		"https://git.invalid/org/app.git": "https://git.invalid/org/lib.git",
		"ssh://git@git.invalid:2/app":     "ssh://git@git.invalid:2/lib.git",
		"git@git.invalid:org/app.git":     "git@git.invalid:org/lib.git",
		"git@git.invalid:/srv/app":        "git@git.invalid:/srv/lib.git",
		"https://git.invalid":             "https://git.invalid/lib.git",
	} {
		require.Equal(t, want, resolveRelative(base, "../lib.git"))
	}
}
