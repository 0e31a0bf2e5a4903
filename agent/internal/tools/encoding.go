package tools

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A model reads and writes only UTF-8, and is shown neither a byte order mark
// nor the kind of a line's end. No encoding is guessed: what a model cannot
// spell is kept as it is, or the change is refused.
const (
	bom = "\uFEFF"
	// replacement is shown for bytes that are not UTF-8.
	replacement = "\uFFFD"

	useBash = "Use edit on plain ASCII text beside them, or use bash, which keeps bytes: LC_ALL=C sed -i, or iconv to UTF-8 and back"
)

func isUTF16(head string) bool {
	return strings.HasPrefix(head, "\xff\xfe") || strings.HasPrefix(head, "\xfe\xff")
}

// splitBOM returns a text's byte order mark, if it has one, and the rest.
func splitBOM(text string) (mark, rest string) {
	if rest, ok := strings.CutPrefix(text, bom); ok {
		return bom, rest
	}
	return "", text
}

// checkReplace refuses to put after in place of before, if a byte would be lost
// or the file would get a second encoding. file is all of its present content.
func (b *Box) checkReplace(path, file, before, after string) error {
	switch {
	case !utf8.ValidString(before):
		return fmt.Errorf("%s was not changed: this would replace bytes that are not UTF-8, which you see as %s. %s", path, replacement, useBash)
	case b.showedReplacement.Load() && strings.Count(after, replacement) > strings.Count(before, replacement):
		return fmt.Errorf("%s was not changed: %s stands for bytes that are not UTF-8, and to write it would lose them. Copy or write such text with bash", path, replacement)
	case !isASCII(after) && !utf8.ValidString(file) && isASCII(strings.ToValidUTF8(file, "")):
		return fmt.Errorf("%s was not changed: it has bytes that are not UTF-8, and this would add UTF-8 to them. %s", path, useBash)
	}
	return nil
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// withLineEnds gives each line of text the end that it has in old. A new line
// gets the kind that old has most of.
func withLineEnds(text, old string) string {
	crlf := strings.Count(old, "\r\n")
	if crlf == 0 {
		return text
	}
	usual := "\n"
	if 2*crlf > strings.Count(old, "\n") {
		usual = "\r\n"
	}
	ends := map[string][]string{}
	for line := range strings.Lines(old) {
		if content, ok := strings.CutSuffix(toLF(line), "\n"); ok {
			ends[content] = append(ends[content], line[len(content):])
		}
	}
	var out strings.Builder
	for line := range strings.Lines(toLF(text)) {
		content, whole := strings.CutSuffix(line, "\n")
		out.WriteString(content)
		if had := ends[content]; whole && len(had) > 0 {
			out.WriteString(had[0])
			ends[content] = had[1:]
		} else if whole {
			out.WriteString(usual)
		}
	}
	return out.String()
}

func allCRLF(s string) bool {
	n := strings.Count(s, "\n")
	return n > 0 && n == strings.Count(s, "\r\n")
}

func toLF(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

func toCRLF(s string) string { return strings.ReplaceAll(toLF(s), "\n", "\r\n") }
