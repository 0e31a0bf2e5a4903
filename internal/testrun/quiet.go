package testrun

import (
	"bytes"
	"io"
	"regexp"
)

// Verbosity is how go test was meant to print, when -v has been added to it.
type Verbosity int

// The verbosities, the one that hides most first.
const (
	// AsAsked means that nothing is to be hidden.
	AsAsked Verbosity = iota
	// PlainPackages is go test with packages, which prints one line for a package that passes.
	PlainPackages
	// PlainFolder is go test without packages, which also shows what tests print.
	PlainFolder
)

// maxHeld bounds the output that waits for its package's result.
const maxHeld = 4 << 20

// Quiet passes output on without what -v adds to that of go test: the names and
// logs of tests that passed or were skipped.
type Quiet struct {
	out       io.Writer
	verbosity Verbosity
	partial   []byte
	// held is the output since the package's first test started.
	held      []heldLine
	heldBytes int
	// running is the test whose output comes next, or "" outside a package.
	running string
	// fine holds the tests that passed or were skipped.
	fine map[string]bool
	// lastWord says that the test binary has said PASS.
	lastWord bool
}

type heldLine struct {
	text []byte
	// logOf names the test that logged the line, if one did.
	logOf string
}

// NewQuiet returns a writer to out, which must be flushed.
func NewQuiet(out io.Writer, v Verbosity) *Quiet {
	return &Quiet{out: out, verbosity: v, fine: map[string]bool{}}
}

var (
	goFrame  = regexp.MustCompile(`=== (?:RUN|PAUSE|CONT|NAME) +(\S*)\n$`)
	goFine   = regexp.MustCompile(` *--- (?:PASS|SKIP): (\S+) \([\d.]+s\)\n$`)
	goFailed = regexp.MustCompile(`^ *--- FAIL: `)
)

func (q *Quiet) Write(p []byte) (int, error) {
	if q.verbosity == AsAsked {
		return q.out.Write(p)
	}
	for piece := range bytes.Lines(p) {
		q.partial = append(q.partial, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) && len(q.partial) < maxLine {
			break
		}
		line := q.partial
		q.partial = nil
		if err := q.line(line); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (q *Quiet) line(line []byte) error {
	if bytes.HasPrefix(line, []byte("=== ")) {
		if m := goFrame.FindSubmatch(line); m != nil {
			q.running = string(m[1])
			q.lastWord = false
			return nil
		}
	}
	if bytes.Contains(line, []byte("--- ")) {
		if m := goFine.FindSubmatch(line); m != nil {
			q.fine[string(m[1])] = true
			q.heldBytes += len(m[1])
			line = line[:len(line)-len(m[0])] // what a test printed without a newline
		}
	}
	// A test may print what looks like a package's result, but not after its binary's last word.
	passed := q.lastWord && bytes.HasPrefix(line, []byte("ok  \t"))
	q.lastWord = string(line) == "PASS\n" || q.lastWord && !passed
	if passed && q.verbosity == PlainPackages {
		q.held = nil
	}
	held := heldLine{text: line}
	if bytes.HasPrefix(line, []byte("    ")) && !goFailed.Match(line) {
		held.logOf = q.running
	}
	q.held = append(q.held, held)
	q.heldBytes += len(line)
	if passed || bytes.HasPrefix(line, []byte("FAIL\t")) {
		q.running = ""
	}
	if q.running == "" || q.heldBytes > maxHeld {
		return q.release()
	}
	return nil
}

func (q *Quiet) release() error {
	var text []byte
	for _, line := range q.held {
		if !q.fine[line.logOf] {
			text = append(text, line.text...)
		}
	}
	q.held = nil
	q.heldBytes = 0
	clear(q.fine)
	if len(text) == 0 {
		return nil
	}
	_, err := q.out.Write(text)
	return err
}

// Flush writes what is held back, such as the output of a test that never ended.
func (q *Quiet) Flush() error {
	q.held = append(q.held, heldLine{text: q.partial})
	q.partial = nil
	return q.release()
}
