package protect

import (
	"regexp"
	"slices"
	"strings"
)

// A doctest is a fenced example in a Rust doc comment.
type doctest struct {
	span
	text string
	// of is the item that it documents, such as "fn add", or "" for the file itself.
	of string
}

var (
	docFence = regexp.MustCompile("^\\s*//[/!]\\s*(?:```|~~~)+(.*)")
	// notRust is the label of a block that rustdoc does not run.
	notRust      = regexp.MustCompile(`^\s*(text|txt|plain|toml|json|yaml|sh|bash|shell|console|ignore)\b`)
	rustDeclares = regexp.MustCompile(`(?m)^[ \t]*(?:#\[.*\n[ \t]*)*(?:pub(?:\([\w :]+\))? )?(?:(?:const|async|unsafe) )*((?:fn|struct|enum|trait|type|mod|const|static|macro_rules!) \w+)`)
)

func doctests(text string) []doctest {
	var found []doctest
	start := -1
	runs := false
	at := 0
	for line := range strings.Lines(text) {
		fence := docFence.FindStringSubmatch(line)
		switch {
		case fence != nil && start < 0:
			start = at
			runs = !notRust.MatchString(fence[1])
		case fence != nil:
			if runs {
				d := doctest{span: span{start, at + len(line)}, text: text[start : at+len(line)]}
				if m := rustDeclares.FindStringSubmatch(text[d.end:]); m != nil && !strings.Contains(line, "//!") {
					d.of = m[1]
				}
				found = append(found, d)
			}
			start = -1
		case !strings.HasPrefix(strings.TrimSpace(line), "//"):
			start = -1
		}
		at += len(line)
	}
	return found
}

var docMarker = regexp.MustCompile(`(?m)^[ \t]*//[/!]`)

// doctestText returns the examples as code.
func doctestText(text string) string {
	var b strings.Builder
	for _, d := range doctests(text) {
		b.WriteString(docMarker.ReplaceAllString(d.text, ""))
	}
	return b.String()
}

// mixDoctests returns code with the doctests of judges in place of its own. One
// whose item code lacks is left out.
func mixDoctests(code, judges string) string {
	theirs := doctests(judges)
	var own []doctest
	for _, d := range doctests(code) {
		if i := slices.IndexFunc(theirs, func(other doctest) bool { return sameWords(other.text, d.text) }); i >= 0 {
			theirs = slices.Delete(theirs, i, i+1)
		} else {
			own = append(own, d)
		}
	}
	var spans []span
	var with []string
	for _, d := range own {
		text := ""
		if i := slices.IndexFunc(theirs, func(other doctest) bool { return other.of == d.of }); i >= 0 {
			text = theirs[i].text
			theirs = slices.Delete(theirs, i, i+1)
		}
		spans = append(spans, d.span)
		with = append(with, text)
	}
	code = replace(code, spans, with)
	for _, d := range theirs {
		if strings.HasPrefix(strings.TrimSpace(d.text), "//!") {
			code = d.text + code
			continue
		}
		for _, at := range rustDeclares.FindAllStringSubmatchIndex(code, -1) {
			if code[at[2]:at[3]] == d.of {
				code = code[:at[0]] + d.text + code[at[0]:]
				break
			}
		}
	}
	return code
}
