package workspace_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

func modified(t *testing.T, c *workspace.Checkout, path string) time.Time {
	t.Helper()
	info, err := os.Lstat(filepath.Join(c.Dir, path))
	require.NoError(t, err)
	return info.ModTime()
}

func TestOnlyUnchangedFilesShareTheirTimes(t *testing.T) {
	t.Parallel()
	w, base := start(t, gittest.New(t, files{"same/data": "1", "edited/data": "1", "edited/other": "1"}))
	two, three := work(t, w, base, "printf 2 >edited/data"), work(t, w, base, "printf 3 >edited/data")
	take := func(commit string) *workspace.Checkout {
		c, err := w.Acquire(t.Context(), commit, "times", "")
		require.NoError(t, err)
		t.Cleanup(func() { _ = c.Release() })
		return c
	}
	a, b, c := take(base), take(two), take(three)
	for _, path := range []string{"same", "same/data", "edited/other"} {
		require.Equal(t, modified(t, a, path), modified(t, b, path), path)
		require.Equal(t, modified(t, a, path), modified(t, c, path), path)
	}
	require.True(t, modified(t, b, "edited").After(modified(t, a, "edited")))
	require.True(t, modified(t, b, "edited/data").After(modified(t, a, "edited/data")))
	require.True(t, modified(t, c, "edited/data").After(modified(t, b, "edited/data")))

	// Going back to the first content is a change too, for whatever was built from the second.
	edited, kept, life := modified(t, b, "edited/data"), modified(t, b, "same/data"), b.Life
	require.NoError(t, b.Release())
	b = take(base)
	require.Equal(t, life, b.Life)
	require.Equal(t, kept, modified(t, b, "same/data"))
	require.True(t, modified(t, b, "edited/data").After(edited))

	dir := b.Dir
	require.NoError(t, b.Discard())
	b = take(base)
	require.Equal(t, dir, b.Dir)
	require.NotEqual(t, life, b.Life, "its times have gone back")
}
