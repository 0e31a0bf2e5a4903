package termview

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

// Screen is somewhere to print. Its methods clean all that they are given.
type Screen struct {
	W io.Writer
	// IsTTY is set if a person reads W, however plain their terminal is.
	IsTTY bool
	// Terminal is set if the cursor can be moved, and Width is then its columns.
	Terminal bool
	Width    int
	Color    bool
}

// NewScreen finds out what w can show. It asks the kernel, never the terminal,
// which might not answer.
func NewScreen(w io.Writer, getenv func(string) string) Screen {
	s := Screen{W: w}
	if f, ok := w.(*os.File); ok {
		width, _, err := term.GetSize(int(f.Fd()))
		s.IsTTY = err == nil
		if width > 0 && getenv("TERM") != "dumb" {
			s.Terminal = true
			s.Width = width
			s.Color = getenv("NO_COLOR") == ""
		}
	}
	return s
}

// Printf prints a line.
func (s Screen) Printf(format string, args ...any) {
	fmt.Fprintln(s.W, words.Clean(fmt.Sprintf(format, args...)))
}

// Heading prints a line that stands out, after an empty one.
func (s Screen) Heading(format string, args ...any) {
	fmt.Fprintf(s.W, "\n%s\n", s.paint(bold, words.Clean(fmt.Sprintf(format, args...))))
}

// Diff prints a diff for review.
func (s Screen) Diff(diff string) {
	for line := range strings.Lines(diff) {
		rendition := map[byte]string{'+': green, '-': red, '@': cyan, 'd': bold}[line[0]]
		fmt.Fprintln(s.W, s.paint(rendition, words.Exact(strings.TrimSuffix(line, "\n"))))
	}
}

// Table prints rows in columns. On a terminal the last is cut to fit.
func (s Screen) Table(indent string, rows [][]string) {
	for _, line := range s.table(indent, rows) {
		fmt.Fprintln(s.W, line)
	}
}

func (s Screen) table(indent string, rows [][]string) []string {
	var widths []int
	for _, row := range rows {
		for i := range row {
			row[i] = words.Line(row[i], 200)
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		line := indent
		for i, cell := range row {
			if widths[i] > 0 {
				line += s.paint(colorOf(mission.Status(cell)), cell) + strings.Repeat(" ", widths[i]+2-ansi.StringWidth(cell))
			}
		}
		lines[n] = s.fit(strings.TrimRight(line, " "))
	}
	return lines
}

func (s Screen) fit(line string) string {
	if s.Width == 0 {
		return line
	}
	return ansi.Truncate(line, s.Width, "…")
}

// field prints a label and a value, with the value's later lines indented.
func (s Screen) field(label, value string) {
	value = strings.TrimRight(words.Clean(value), "\n")
	if value != "" {
		fmt.Fprintf(s.W, "  %s %s\n", s.paint(faint, fmt.Sprintf("%-10s", label)), strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", 13)))
	}
}

// Graphic renditions. The terminal's own palette suits its background.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

func (s Screen) paint(rendition, text string) string {
	if !s.Color || rendition == "" || text == "" {
		return text
	}
	return "\x1b[" + rendition + "m" + text + "\x1b[m"
}

func colorOf(status mission.Status) string {
	switch status {
	case mission.Delivered:
		return green
	case mission.Failed, mission.Refused, mission.Rejected:
		return red
	case mission.Parked, mission.Interrupted, mission.Blocked:
		return yellow
	case mission.Running:
		return cyan
	}
	return ""
}

func elapsed(d time.Duration) string {
	if d < 10*time.Second {
		return max(d, 0).Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
