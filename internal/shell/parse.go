package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse returns the syntax of a script that is shallow enough to be walked.
func Parse(script string) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(shallow{strings.NewReader(script)}, "")
	if err != nil {
		return nil, err
	}
	// The parser builds a chain of && in a loop, so it may be of any depth.
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil:
			depth--
		case depth >= maxStatements:
			err = ErrTooComplex
			return false
		default:
			depth++
		}
		return true
	})
	return file, err
}

// Literal returns a word without its quotes, or [Unknown] if it expands a
// variable or a command. Globs stay as written.
func Literal(word *syntax.Word) string { return literal(word.Parts, false) }

func literal(parts []syntax.WordPart, quoted bool) string {
	var b strings.Builder
	for _, part := range parts {
		text := Unknown
		switch part := part.(type) {
		case *syntax.Lit:
			text = unescape(part.Value, quoted)
		case *syntax.SglQuoted:
			if !part.Dollar {
				text = part.Value
			}
		case *syntax.DblQuoted:
			text = literal(part.Parts, true)
		}
		if text == Unknown {
			return Unknown
		}
		b.WriteString(text)
	}
	return b.String()
}
