package disk_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/disk"
)

func TestReplace(t *testing.T) {
	for name, replace := range map[string]func(path, temp string, data []byte, mode fs.FileMode) error{
		"plain": disk.Replace, "durable": disk.ReplaceDurably,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "new", "file")
			temp := filepath.Join(dir, "temp")
			require.NoError(t, replace(path, temp, []byte("the first"), 0o400))

			require.NoError(t, os.WriteFile(temp, []byte("left by a killed writer"), 0o644))
			require.NoError(t, replace(path, temp, []byte("next"), 0o600))
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, "next", string(data))
			info, err := os.Stat(path)
			require.NoError(t, err)
			require.Equal(t, fs.FileMode(0o600), info.Mode())

			require.Error(t, replace(filepath.Dir(path), temp, []byte("a folder is in the way"), 0o600))
			require.NoFileExists(t, temp)
			require.EqualValues(t, len("next"), disk.Size(t.Context(), dir))
		})
	}
}
