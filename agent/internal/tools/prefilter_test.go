package tools

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestThePrefilterLosesNoMatch(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "B", "ab", "é", "É", ".", "|", "(a|bc)", "(?i)", "c*", "(ab)+", "(ba)?", "a{0,2}", `\b`, "^", "[a-c]"})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pattern"), "")
		re, mayMatch := regexp.MustCompile(pattern), prefilter(pattern)
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`[abcABCéÉ ]{0,8}`), 50, 50).Draw(t, "texts") {
			require.False(t, re.MatchString(text) && !mayMatch(text), text)
		}
	})
	require.False(t, prefilter(`(?i)\b(foo|bar)+\(`)("baz("))
}
