// Package words makes text from plans, workers and models safe to show, and
// phrases the parts of a report that the terminal and the HTML page share.
package words

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// hidden reports whether a terminal would act on r rather than show it.
func hidden(r rune) bool {
	return r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))
}

// Clean drops escape sequences and control characters, but for line ends and tabs.
func Clean(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	// Line by line, so that a sequence that never ends hides one line at most.
	for line := range strings.Lines(strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")) {
		text, ended := strings.CutSuffix(line, "\n")
		for _, r := range ansi.Strip(text) {
			if !hidden(r) {
				b.WriteRune(r)
			}
		}
		if ended {
			b.WriteByte('\n')
		}
	}
	return b.String()
}

// Exact spells out what [Clean] would drop. It is for what a person approves
// or reviews, where text inside an escape sequence would still run.
func Exact(s string) string {
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(s, "\uFFFD") {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line returns s cleaned, on one line, and cut to a width.
func Line(s string, width int) string {
	s = s[:min(len(s), 4096+8*width)]
	return ansi.Truncate(strings.Join(strings.Fields(Clean(s)), " "), width, "…")
}

// Cleaner is a writer that passes on whole lines through [Clean].
type Cleaner struct {
	W       io.Writer
	partial []byte
}

func (c *Cleaner) Write(p []byte) (int, error) {
	c.partial = append(c.partial, p...)
	end := bytes.LastIndexByte(c.partial, '\n') + 1
	if end == 0 && len(c.partial) > 64<<10 {
		for end = len(c.partial) - 1; end > len(c.partial)-utf8.UTFMax && !utf8.RuneStart(c.partial[end]); {
			end--
		}
	}
	_, err := io.WriteString(c.W, Clean(string(c.partial[:end])))
	c.partial = append(c.partial[:0], c.partial[end:]...)
	return len(p), err
}

// Flush ends a last line that has no line end.
func (c *Cleaner) Flush() error {
	if len(c.partial) == 0 {
		return nil
	}
	_, err := c.Write([]byte("\n"))
	return err
}

// Short abbreviates a commit or a digest.
func Short(hash string) string { return hash[:min(len(hash), 12)] }

// Count gives a number with its noun: "1 unit", "2 units".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Clip cuts text to about limit bytes, at a line's end if it can, and says so.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	kept := strings.ToValidUTF8(text[:limit], "")
	if end := strings.LastIndexByte(kept, '\n'); end > limit/2 {
		kept = kept[:end]
	}
	return fmt.Sprintf("%s\n… %d more bytes", kept, len(text)-len(kept))
}
