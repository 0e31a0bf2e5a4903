package odb

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzObjects(f *testing.F) {
	id := strings.Repeat("\x01", 20)
	for _, seed := range []string{"", "40000 a\x00" + id + "100664 a.b\x00" + id, "100644 a\x00short", "abc blob 12\n", "abc missing\n", "abc blob -1\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		if kind, size, err := parseHeader(data); err == nil {
			require.True(t, kind != "" && size >= 0)
		}
		entries, _ := parseTree(data, 20)
		require.True(t, slices.IsSortedFunc(entries, Compare))
		for _, e := range entries {
			require.Contains(t, []Mode{Dir, File, Exec, Symlink, Submodule}, e.Mode)
			require.Len(t, e.ID, 20)
			require.NotEmpty(t, e.Name)
		}
	})
}
