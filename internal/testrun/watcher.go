package testrun

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/muster/muster/internal/shell"
)

// A summary line is within these lengths, colours included.
const (
	minLine = 8
	maxLine = 4 << 10
)

// Watcher is an [io.Writer] for a command's standard output and error. Its zero
// value is ready, its memory does not grow, and it is for one goroutine at a time.
type Watcher struct {
	// Command, if set, is the command being watched. One that only shows text,
	// such as `cat test.log`, is never taken for a runner.
	Command string

	partial []byte // the line so far; longer than maxLine once it has overflowed
	ran     bool
	none    string // the first runner that said it ran nothing

	goText, goJSON goCounts
	cargoBinaries  int  // started and not summed up
	unittests      int  // of a "Ran N tests" whose verdict is still to come
	nodeSummary    bool // node --test has begun its counts, which end with a duration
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
			line, w.partial = w.partial, w.partial[:0]
		}
		w.line(line)
		p = p[end+1:]
	}
	return n, nil
}

func (w *Watcher) keep(p []byte) {
	w.partial = append(w.partial, p[:min(len(p), maxLine+1-len(w.partial))]...)
}

// NoTestRan reports whether the output so far says that no test ran, and which
// runner said so. Output without a runner's summary gives false.
func (w *Watcher) NoTestRan() (runner string, none bool) {
	end := *w
	end.line(w.partial)
	end.endGo(&end.goJSON)
	// A test binary without cargo's harness prints no summary, so it may have run anything.
	if end.ran || end.unittests > 0 || end.cargoBinaries > 0 || end.none == "" || onlyShowsText(w.Command) {
		return "", false
	}
	return end.none, true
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

// said records a runner's summary.
func (w *Watcher) said(runner string, ran bool) {
	w.ran = w.ran || ran
	if !ran && w.none == "" {
		w.none = runner
	}
}

var viewers = []string{"[", "awk", "cat", "cmp", "cut", "diff", "echo", "egrep", "exit", "fgrep", "git", "grep", "head", "jq", "ls", "printf", "rg", "sed", "set", "sort", "tail", "tee", "test", "tr", "true", "uniq", "wc"}

func onlyShowsText(command string) bool {
	calls, err := shell.Calls(command)
	return err == nil && len(calls) > 0 && !slices.ContainsFunc(calls, func(c shell.Call) bool {
		return !slices.Contains(viewers, c.Args[0])
	})
}
