package proof

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/muster/muster/internal/testrun"
)

// shellName is $0 of the shell that runs a proof. It tells that shell's
// complaints from those of a shell that a test runs.
const shellName = "proof"

// maxArgument is under Linux's limit on one argument, which is 128 KiB.
const maxArgument = 120 << 10

// Process is what to start in the root of the checkout. If Stdout and Stderr
// differ, they may be written at the same time.
type Process struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Bash returns the process that runs a script of any length as it is written.
func Bash(script string, out io.Writer) Process {
	p := Process{Args: []string{"bash", "-c", script}, Stdout: out, Stderr: out}
	if len(script) > maxArgument {
		p.Args[2] = `eval "$(cat)"`
		p.Stdin = strings.NewReader(script)
	}
	return p
}

// Verdict is how a proof ended. The zero Verdict is a pass.
type Verdict struct {
	// Exit is the status of the script, or of the command whose failure it passed over.
	Exit int
	// Reason says what is wrong with a proof that bash alone might have passed.
	Reason string
}

// Passed reports whether the proof is green.
func (v Verdict) Passed() bool { return v == Verdict{} }

// Run has start run the proof in the checkout at dir, and writes its output to
// out. The error is that of start.
func Run(script, dir string, out io.Writer, start func(Process) (exit int, err error)) (Verdict, error) {
	return Watch(script, testrun.New(script, os.DirFS(dir), time.Now()), out, start)
}

// Watch is [Run] for a caller whose start gives tests what it has collected.
func Watch(script string, tests *testrun.Run, out io.Writer, start func(Process) (exit int, err error)) (Verdict, error) {
	var missing string
	shown := &lineWriter{line: func(line []byte) {
		if m := notFound.FindSubmatch(line); m != nil && missing == "" {
			missing = string(m[1])
		}
	}}
	verdict, err := rewrite(script, true).run(shellName, io.MultiWriter(out, shown, &tests.Shown), &tests.Diverted, start)
	switch {
	case err != nil || !verdict.Passed():
		return verdict, err
	case missing != "" && !strings.Contains(script, "||"):
		// Only a proof with || is taken to have planned for a missing program.
		return Verdict{Reason: NotInstalled(missing)}, nil
	}
	return Verdict{Reason: tests.NoTestRan()}, nil
}

// RunSetup is [Run] for a script that has to pass over no failure, but need run no test.
func RunSetup(script string, out io.Writer, start func(Process) (exit int, err error)) (Verdict, error) {
	return rewrite(script, false).run("bash", out, io.Discard, start)
}

// run has start run the script with name as its $0. Runners gets the side stream.
func (c checkedProof) run(name string, out, runners io.Writer, start func(Process) (exit int, err error)) (Verdict, error) {
	p := Bash(c.text, out)
	p.Args = append(p.Args, name)
	side := newSideStream(c.sites, runners)
	if c.sideFD != 0 {
		p.Args = []string{"bash", "-c", fmt.Sprintf(`exec bash -c "$1" "$0" %d>&2 2>&1`, c.sideFD), name, p.Args[2]}
		p.Stderr = side
	}
	exit, err := start(p)
	if err != nil {
		return Verdict{}, err
	}
	return cmp.Or(side.verdict, Verdict{Exit: exit}), nil
}

var notFound = regexp.MustCompile(`^` + shellName + `: (?:line \d+: )?(\S+): command not found$`)

// NotInstalled words the failure of a command that called a missing program.
func NotInstalled(program string) string {
	return fmt.Sprintf("program `%s` is not installed", clip(program))
}

func clip(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// lineWriter calls line with the end of each whole line, at most lineEnd bytes of it.
type lineWriter struct {
	line    func([]byte)
	partial []byte
}

const lineEnd = 1 << 10

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, whole := bytes.CutSuffix(piece, []byte("\n"))
		w.partial = append(w.partial, text[max(0, len(text)-lineEnd):]...)
		w.partial = append(w.partial[:0], w.partial[max(0, len(w.partial)-lineEnd):]...)
		if whole {
			w.line(w.partial)
			w.partial = w.partial[:0]
		}
	}
	return len(p), nil
}
