package git

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzOutput(f *testing.F) {
	id := strings.Repeat("a", 40)
	for _, seed := range []string{
		"", "ref: refs/heads/trunk\tHEAD\n" + id + "\tHEAD\n", id + "\x00a\x00b\x00", " M a\x00?? b c\x00", "user.name\nA\x00flag\x00",
		"To x\n!\ta:b\t[rejected] (fetch first)\nDone\n", "remote: \x1b[2J\xff\r\nhint: x\n", "index 1..2\n@@ -1 +1 @@\n-a\n+b\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, out string) {
		for name, id := range ParseRefs(out).IDs {
			require.Regexp(t, `^([0-9a-f]{40}|[0-9a-f]{64})$`, id)
			require.NotContains(t, name, "\n")
		}
		if tree, conflicts, ok := ParseMerge(out); ok {
			require.True(t, IsID(tree))
			require.NotContains(t, conflicts, "")
		}
		require.NotContains(t, ParseStatus(out), "")
		for name := range ParseConfig(out) {
			require.NotContains(t, name, "\n")
		}
		for _, reason := range Refusals(out) {
			require.Contains(t, out, reason)
		}
		require.Equal(t, PatchID("@@ -1 +1 @@\n"+out), PatchID("@@ -7 +9 @@ func\n"+out))
		line := Summary(out)
		require.True(t, len(line) < 1100 && utf8.ValidString(line) && !strings.ContainsFunc(line, unicode.IsControl), "%q", line)
	})
}
