package text

import "strings"

// Backticks returns the shortest run of backticks, no shorter than least, that s does not hold.
func Backticks(s string, least int) string {
	for run := range strings.FieldsFuncSeq(s, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// Fenced quotes s as a Markdown code block that nothing in it can close.
func Fenced(s string) string {
	fence := Backticks(s, 3)
	return fence + "\n" + strings.Trim(s, "\n") + "\n" + fence + "\n"
}
