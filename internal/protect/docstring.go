package protect

import (
	"regexp"
	"slices"
)

// A docstring is where one is, or would be, in a Python file.
type docstring struct {
	span
	of     string // the def or class, or "" for the module
	indent string
}

var (
	// pythonHeader and pythonDoc match in a mask.
	pythonHeader = regexp.MustCompile(`(?m)^[ \t]*(?:async )?((?:def|class) \w+)(?s:.*?):[ \t]*\r?\n`)
	pythonDoc    = regexp.MustCompile(`^(?:[ \t]*\r?\n)*([ \t]*)([rR]?"+)?`)
	pythonSample = regexp.MustCompile(`(?m)^[ \t]*>>>.*(\n[ \t]*[^\s"'].*|\n[ \t]*["'][^"'\n].*)*`)
)

func docstrings(text string) []docstring {
	mask := maskPython(text)
	after := func(at int, of string) docstring {
		m := pythonDoc.FindStringSubmatchIndex(mask[at:])
		return docstring{span{at + m[3], at + m[1]}, of, mask[at+m[2] : at+m[3]]}
	}
	found := []docstring{after(0, "")}
	for _, m := range pythonHeader.FindAllStringSubmatchIndex(mask, -1) {
		found = append(found, after(m[1], mask[m[2]:m[3]]))
	}
	return found
}

func examples(text string) string { return lines(pythonSample.FindAllString(text, -1)) }

// splitPython divides a module whose doctests a command runs.
func splitPython(f *file) splice {
	if !f.inBoth() || !f.judges.doctests && !f.code.doctests {
		return splice{}
	}
	code := f.codeText()
	judges := f.judgesText()
	if examples(code) == examples(judges) {
		return splice{}
	}
	theirs := docstrings(judges)
	var spans []span
	var with []string
	for _, d := range docstrings(code) {
		text := ""
		if i := slices.IndexFunc(theirs, func(other docstring) bool { return other.of == d.of }); i >= 0 {
			text = judges[theirs[i].start:theirs[i].end]
			theirs = slices.Delete(theirs, i, i+1)
		}
		switch {
		case examples(text) == examples(code[d.start:d.end]):
			continue
		case d.start == d.end:
			text += "\n" + d.indent
		case text == "":
			text = `""""""`
		}
		spans = append(spans, d.span)
		with = append(with, text)
	}
	mixed := replace(code, spans, with)
	differs := !sameWords(mixed, judges)
	return splice{kind: Test, ofCode: examples(code), ofJudges: examples(judges), codeDiffers: differs, text: mixed, spliced: true}
}
