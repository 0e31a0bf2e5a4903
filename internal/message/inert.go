package message

import (
	"regexp"
	"strings"
	"unicode"
)

// vouching are the trailers that speak for Muster or for a person, or that turn checks off.
const vouching = `(?i:muster-[\w-]+|[\w-]+-by|change-id|skip-checks)`

var (
	vouchingLine = regexp.MustCompile(`(?m)^[ \t]*` + vouching + `[ \t]*:.*\n?`)
	vouchingKey  = regexp.MustCompile(`\b(` + vouching + `)(?:\s*:)+`)
	ownLine      = regexp.MustCompile(`(?im)^\s*muster-[\w-]+\s*:`)
	ownKey       = regexp.MustCompile(`(?i)\b(muster-(?:unit|run|spec|proof))(?:\s*:)+`)

	// Git takes the first two for the end of a message. Commitlint takes the third for a field's name.
	divider = regexp.MustCompile(`(?m)^(---(\s.*)?|.*-{8} >8 -{8}.*|-\w+-)$\n?`)
	fence   = regexp.MustCompile("(?m)^[ \t]*```.*\n?")

	skipsCI = regexp.MustCompile(`(?i)\[((?:skip|no)[\s_-]+(?:ci|actions)|(?:ci|actions)[\s_-]+skip)\]`)
	// closes matches the words by which GitHub and GitLab close an issue, and the start of its name.
	closes = regexp.MustCompile(`(?i)\b((?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?)(:?\s+)(?:issues?\s+)?((?:[\w./-]*#|GH-)\d|https?://\S+/(?:issues|work_items)/\d)`)
)

// clean leaves valid text, with nothing that a terminal obeys or a reader cannot see.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r == '\u200c' || r == '\u200d': // some scripts need the joiners
			return r
		case r == '\r' || r == '\u2028' || r == '\u2029':
			return '\n'
		case unicode.In(r, unicode.Cc, unicode.Cf):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// inert returns text that no person has vouched for, as words that set nothing off,
// however they are wrapped.
func inert(text string) string {
	text = fence.ReplaceAllString(clean(text), "")
	text = vouchingLine.ReplaceAllString(text, "")
	text = divider.ReplaceAllString(text, "")
	text = vouchingKey.ReplaceAllString(text, "$1")
	text = skipsCI.ReplaceAllString(text, "($1)")
	return closes.ReplaceAllString(text, "$1${2}the issue $3")
}

// Problem says what is wrong with a plan's message, or returns "".
func Problem(message string) string {
	const maxBytes = 16 << 10
	switch cleaned := clean(message); {
	case strings.TrimSpace(cleaned) == "":
		return "is blank; give a subject, or remove it"
	case len(message) > maxBytes:
		return "is longer than 16 KiB"
	case ownLine.MatchString(cleaned):
		return "has a trailer that starts with Muster-, and only Muster writes those; remove it"
	}
	return ""
}
