package tools

import (
	"regexp/syntax"
	"slices"
	"strings"
)

// prefilter returns a quick test that fails only for text with no match of a
// valid pattern. Looking for a literal is many times faster than the regexp.
func prefilter(pattern string) func(text string) bool {
	var needles []string
	if re, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		needles = literals(re)
	}
	return func(text string) bool {
		if needles == nil {
			return true
		}
		text = fold(text)
		return slices.ContainsFunc(needles, func(n string) bool { return strings.Contains(text, n) })
	}
}

// fold lowers the ASCII letters, which is far quicker than [strings.ToLower].
func fold(s string) string {
	b := []byte(s)
	for i, c := range b {
		if c-'A' <= 'Z'-'A' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}

// literals returns folded strings of which every match of re holds one, or nil.
func literals(re *syntax.Regexp) (needles []string) {
	switch re.Op {
	case syntax.OpLiteral:
		// Only ASCII is folded, so only the longest run of it can be relied on.
		// The rare letters that fold to k and s from outside it are not found.
		var longest string
		for run := range strings.FieldsFuncSeq(string(re.Rune), func(c rune) bool { return c > 127 }) {
			if len(run) > len(longest) {
				longest = run
			}
		}
		if longest != "" {
			return []string{fold(longest)}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return literals(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if found := literals(sub); found != nil && (needles == nil || len(found[0]) > len(needles[0])) {
				needles = found
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			found := literals(sub)
			if found == nil {
				return nil
			}
			needles = append(needles, found...)
		}
	}
	return needles
}
