package htmlreport

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/muster/muster/mission/internal/words"
)

// ends returns about limit bytes from the two ends of a text, in whole lines
// where it has them, and says how much is missing.
func ends(r io.ReaderAt, size int64, limit int) (string, error) {
	read := func(from, n int64) (string, error) {
		text, err := io.ReadAll(io.NewSectionReader(r, from, n))
		return string(text), err
	}
	if size <= int64(limit) {
		return read(0, size)
	}
	half := int64(limit / 2)
	head, err := read(0, half)
	if err != nil {
		return "", err
	}
	tail, err := read(size-half, half)
	if i := strings.LastIndexByte(head, '\n'); i > len(head)/2 {
		head = head[:i]
	}
	if i := strings.IndexByte(tail, '\n'); i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return fmt.Sprintf("%s\n[%d bytes are left out]\n%s", strings.ToValidUTF8(head, "\ufffd"), size-int64(len(head)+len(tail)), strings.ToValidUTF8(tail, "\ufffd")), err
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text, _ = ends(strings.NewReader(text), int64(len(text)), max(0, limit-64)) // a string cannot fail to be read
	return text
}

// readLog returns the ends of a log without escape codes, or "" for no path.
func readLog(path string, limit int) string {
	if path == "" {
		return ""
	}
	text, err := readEnds(path, limit)
	if err != nil {
		return "[the log could not be read: " + err.Error() + "]"
	}
	return words.Clean(text)
}

func readEnds(path string, limit int) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	return ends(f, info.Size(), limit)
}

// diff is a unit's commit. The counts are of all of it, even if Blocks are not.
type diff struct {
	Added, Removed int
	Blocks         []block
	Cut            bool
}

// block is a run of lines of one kind.
type block struct{ Class, Text string }

func newDiff(text string, limit int) diff {
	var d diff
	var lines strings.Builder
	kind := ""
	inHunk := false
	flush := func() {
		if lines.Len() > 0 {
			// What a reviewer reads has its control characters spelt out, not dropped.
			d.Blocks = append(d.Blocks, block{kind, words.Exact(lines.String())})
			lines.Reset()
		}
	}
	for line := range strings.Lines(text) {
		class := "same"
		switch {
		case strings.HasPrefix(line, "@@"):
			class = "hunk"
			inHunk = true
		case !inHunk || strings.HasPrefix(line, "diff "):
			class = "file"
			inHunk = false
		case line[0] == '+':
			class = "add"
			d.Added++
		case line[0] == '-':
			class = "del"
			d.Removed++
		}
		if d.Cut {
			continue
		}
		if class != kind {
			flush()
			kind = class
			limit -= len(`<span class="same"></span>`)
		}
		d.Cut = len(line) > limit
		if d.Cut {
			line = strings.ToValidUTF8(line[:max(0, limit)], "")
		}
		limit -= len(line)
		lines.WriteString(line)
	}
	flush()
	return d
}
