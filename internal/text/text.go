// Package text has the few things that several packages do to a string.
package text

import "strings"

// FirstLine returns the first line of s that is not blank, trimmed.
func FirstLine(s string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	return strings.TrimSpace(line)
}
