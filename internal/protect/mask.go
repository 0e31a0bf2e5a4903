package protect

import (
	"regexp"
	"strings"
)

// A mask is source text of the same length with comments blanked and each
// string filled with quotes, so that brackets and line ends in it are real.

// masked builds a mask. At each offset, token returns the length of the
// comment or string that starts there, or 0.
func masked(text string, token func(mask []byte, i int) (n int, comment bool)) string {
	mask := []byte(text)
	for i := 0; i < len(text); {
		n, comment := token(mask, i)
		end := min(i+n, len(text))
		for j := i; j < end; j++ {
			if !comment {
				mask[j] = '"'
			} else if mask[j] != '\n' {
				mask[j] = ' '
			}
		}
		i = max(end, i+1)
	}
	return string(mask)
}

func lineLength(s string) int {
	if i := strings.IndexAny(s, "\r\n"); i >= 0 {
		return i
	}
	return len(s)
}

// quoted returns the length of the string that s starts with.
func quoted(s, quote string, multiline bool) int {
	for i := len(quote); i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case strings.HasPrefix(s[i:], quote):
			return i + len(quote)
		case s[i] == '\n' && !multiline:
			return i
		}
	}
	return len(s)
}

func blockComment(s string, nests bool) int {
	depth := 1
	for i := 2; i+1 < len(s); i++ {
		if s[i:i+2] == "*/" {
			depth--
			if depth == 0 {
				return i + 2
			}
			i++
		} else if nests && s[i:i+2] == "/*" {
			depth++
			i++
		}
	}
	return len(s)
}

func maskPython(text string) string {
	return masked(text, func(_ []byte, i int) (int, bool) {
		switch s := text[i:]; s[0] {
		case '#':
			return lineLength(s), true
		case '"', '\'':
			if triple := strings.Repeat(s[:1], 3); strings.HasPrefix(s, triple) {
				return quoted(s, triple, true), false
			}
			return quoted(s, s[:1], false), false
		}
		return 0, false
	})
}

// maskJS also serves Go and Gradle, whose comments and strings look much the same.
func maskJS(text string) string {
	return masked(text, func(mask []byte, i int) (int, bool) {
		switch s := text[i:]; {
		case strings.HasPrefix(s, "//") || i == 0 && strings.HasPrefix(s, "#!"):
			return lineLength(s), true
		case strings.HasPrefix(s, "/*"):
			return blockComment(s, false), true
		case s[0] == '"' || s[0] == '\'' || s[0] == '`':
			return quoted(s, s[:1], s[0] == '`'), false
		case s[0] == '/':
			// After an operator it starts a regular expression, and after a value it divides.
			for i > 0 && isSpace(mask[i-1]) {
				i--
			}
			if i == 0 || strings.IndexByte("(,=:[!&|?;{", mask[i-1]) >= 0 {
				return quoted(s, "/", false), false
			}
		}
		return 0, false
	})
}

var rustChar = regexp.MustCompile(`^'(\\.[^']{0,8}|[^'\\])'`)

func maskRust(text string) string {
	return masked(text, func(_ []byte, i int) (int, bool) {
		switch s := text[i:]; {
		case strings.HasPrefix(s, "//"):
			return lineLength(s), true
		case strings.HasPrefix(s, "/*"):
			return blockComment(s, true), true
		case s[0] == '"':
			return quoted(s, `"`, true), false
		case s[0] == '\'':
			return len(rustChar.FindString(s[:min(len(s), 16)])), false
		case s[0] == 'r':
			body := strings.TrimLeft(s[1:], "#")
			if hashes := s[1 : len(s)-len(body)]; strings.HasPrefix(body, `"`) {
				if end := strings.Index(body[1:], `"`+hashes); end >= 0 {
					return 3 + 2*len(hashes) + end, false
				}
				return len(s), false
			}
		}
		return 0, false
	})
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }

// nest returns how a byte changes the depth of brackets.
func nest(c byte) int {
	switch c {
	case '(', '[', '{':
		return 1
	case ')', ']', '}':
		return -1
	}
	return 0
}

// withoutComments blanks what mask has blanked.
func withoutComments(text, mask string) string {
	out := []byte(text)
	for i := range out {
		if mask[i] == ' ' {
			out[i] = ' '
		}
	}
	return string(out)
}
