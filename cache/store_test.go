package cache

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func has(t *testing.T, s Store, key string) bool {
	t.Helper()
	_, ok, err := s.Get(t.Context(), key)
	require.NoError(t, err)
	return ok
}

func TestStores(t *testing.T) {
	for name, s := range map[string]Store{"memory": Memory(), "dir": Dir(filepath.Join(t.TempDir(), "a[", "cache"))} {
		t.Run(name, func(t *testing.T) {
			for _, key := range []string{"k", "", "../x", "a/\x00"} {
				assert.False(t, has(t, s, key))
				for _, want := range []string{"first\n\xff", ""} {
					value := []byte(want)
					require.NoError(t, s.Put(t.Context(), key, value))
					clear(value)
					got, ok, err := s.Get(t.Context(), key)
					require.NoError(t, err)
					assert.True(t, ok)
					assert.Equal(t, want, string(got))
				}
			}
			var all errgroup.Group
			for i := range byte(8) {
				all.Go(func() error {
					if err := s.Put(t.Context(), "shared", bytes.Repeat([]byte{i}, 50_000)); err != nil {
						return err
					}
					got, _, err := s.Get(t.Context(), "shared")
					assert.Len(t, got, 50_000)
					assert.Len(t, slices.Compact(got), 1)
					return err
				})
			}
			require.NoError(t, all.Wait())
		})
	}
}

func TestVersion1EntryAndItsDamage(t *testing.T) {
	s := Dir(t.TempDir())
	file := filepath.Join(s.path, "2c", "2c70e12b7a0646f92279f427c7b38e7334d8e5389cff167a1dc30e73f826b683")
	entry := []byte("muster-cache 1 04392adbdab0f506019a34868029f34e3ef4d619f42d8ddc3033bbdde776dec4\nvalue")
	require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
	hit := func(data []byte) bool {
		require.NoError(t, os.WriteFile(file, data, 0o600))
		return has(t, s, "key")
	}
	for at := range entry {
		flipped := slices.Clone(entry)
		flipped[at] ^= 1
		assert.False(t, hit(flipped), "byte %d flipped", at)
		assert.False(t, hit(entry[:at]), "cut at %d", at)
	}
	assert.True(t, hit(entry))

	require.NoError(t, s.Put(t.Context(), "other", nil))
	require.NoError(t, os.Rename(file, s.file("other")))
	assert.False(t, has(t, s, "other"), "an entry under another key's name")
}

func TestLimitRemovesWhatWasUsedLongestAgo(t *testing.T) {
	dir := t.TempDir()
	const limit = 16 * 4096
	var s *DirStore
	for i := range 60 {
		s = Dir(dir) // each Put is a new process
		s.Limit = limit
		if i == 30 {
			require.NoError(t, os.WriteFile(filepath.Join(dir, sizeFile), []byte("damaged beyond all reading"), 0o600))
		}
		require.NoError(t, s.Put(t.Context(), fmt.Sprint(i), make([]byte, 4000)))
		require.True(t, has(t, s, "0"), "an entry in use was removed")
		entries, err := fs.Glob(os.DirFS(dir), "??/*")
		require.NoError(t, err)
		require.LessOrEqual(t, len(entries), 16)
	}
	assert.False(t, has(t, s, "1"))
	assert.True(t, has(t, s, "55"))
	require.NoError(t, s.Put(t.Context(), "55", make([]byte, limit)))
	assert.False(t, has(t, s, "55"), "a value past the limit replaces the old one with nothing")
	assert.True(t, has(t, s, "0"))
}

func TestTrim(t *testing.T) {
	s := Dir(filepath.Join(t.TempDir(), "cache"))
	freed, err := s.Trim(t.Context(), time.Hour)
	require.NoError(t, err)
	assert.Zero(t, freed)
	assert.NoDirExists(t, s.path)

	for _, key := range []string{"old", "used"} {
		require.NoError(t, s.Put(t.Context(), key, []byte("v")))
		require.NoError(t, os.Chtimes(s.file(key), time.Time{}, time.Now().Add(-48*time.Hour)))
	}
	require.True(t, has(t, s, "used"))
	freed, err = s.Trim(t.Context(), 24*time.Hour)
	require.NoError(t, err)
	assert.EqualValues(t, 4096, freed)
	assert.False(t, has(t, s, "old"))
	assert.True(t, has(t, s, "used"))
}
