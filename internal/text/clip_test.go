package text_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/internal/text"
)

func TestEndsKeepsTheStartAndTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		half := rapid.IntRange(0, 20).Draw(t, "half")
		writes := rapid.SliceOf(rapid.StringMatching(`[a-z]{0,50}`)).Draw(t, "writes")
		e := text.NewEnds(2 * half)
		for _, w := range writes {
			fmt.Fprint(e, w)
		}
		want := strings.Join(writes, "")
		if n := len(want); n > 2*half {
			want = fmt.Sprintf("%s\n[%d bytes left out]\n%s", want[:half], n-2*half, want[n-half:])
		}
		require.Equal(t, want, e.String())
	})
}
