package testrun

import (
	"bytes"
	"regexp"
)

// A summary line is within these lengths, colours included.
const (
	minLine = 8
	maxLine = 4 << 10
)

// Watcher is an [io.Writer] for a command's standard output and error. Its
// memory does not grow, and it is for one goroutine at a time.
type Watcher struct {
	// isNodeFile, if set, tells a file without tests from a test of that name.
	isNodeFile func(name string) bool
	// selectsSubtest says that a Go test with subtests does not count by itself.
	selectsSubtest bool

	partial []byte // the line so far; longer than maxLine once it has overflowed
	tally

	goText, goJSON goCounts
	goLog          string          // the last thing that the running Go test logged
	goParents      map[string]bool // the Go tests that started a subtest
	unittests      int             // of a "Ran N tests" whose verdict is still to come
	node           nodeCounts
}

// Write never fails.
func (w *Watcher) Write(p []byte) (int, error) {
	n := len(p)
	for !w.ran {
		end := bytes.IndexByte(p, '\n')
		if end < 0 {
			w.keep(p)
			break
		}
		line := p[:end]
		if len(w.partial) > 0 {
			w.keep(line)
			line = w.partial
			w.partial = w.partial[:0]
		}
		w.line(line)
		p = p[end+1:]
	}
	return n, nil
}

func (w *Watcher) keep(p []byte) {
	w.partial = append(w.partial, p[:min(len(p), maxLine+1-len(w.partial))]...)
}

// ended returns what the output says if it ends here.
func (w *Watcher) ended() tally {
	end := *w
	end.line(w.partial)
	end.endGo(&end.goText)
	end.endGo(&end.goJSON)
	end.ran = end.ran || end.unittests > 0
	return end.tally
}

var escapes = regexp.MustCompile(`\x1b(\[[0-9;?]*[A-Za-z]|\(B)`)

func (w *Watcher) line(line []byte) {
	if len(line) < minLine || len(line) > maxLine {
		return
	}
	if bytes.IndexByte(line, 0x1b) >= 0 {
		line = escapes.ReplaceAll(line, nil)
	}
	line = bytes.TrimRight(line, "\r ")
	// A terminal shows only what follows the last carriage return.
	line = line[bytes.LastIndexByte(line, '\r')+1:]
	if len(line) == 0 {
		return
	}
	for i := range summaries {
		r := &summaries[i]
		if r.starts[line[0]] && bytes.Contains(line, r.hint) {
			if m := r.pattern.FindSubmatch(line); m != nil {
				r.read(w, m)
				return
			}
		}
	}
}
