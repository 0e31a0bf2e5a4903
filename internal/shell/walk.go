package shell

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Limits that keep the cost of a hostile command in line with its length.
const (
	maxDepth      = 16      // of bash -c, eval and function calls
	maxValue      = 4 << 10 // bytes of a variable
	maxFrames     = 10_000  // of the stack while parsing
	maxStatements = 10_000  // inside each other, as in a chain of &&
)

// ErrTooComplex is returned for a command that nests or expands beyond reason.
var ErrTooComplex = errors.New("the command nests or expands too far to be read")

// Calls returns the programs that command starts, in the order written. With
// an error it still returns those before the fault, which bash would also run.
func Calls(command string) ([]Call, error) { return Script(command, "", ".", nil) }

// Script is [Calls] for the text of the file at name, run in dir with args.
// Both paths are from the starting folder; name may be empty.
func Script(text, name, dir string, args []string) ([]Call, error) {
	w := &walker{fuel: 1<<20 + 64*len(text), funcs: map[string]*syntax.Stmt{}}
	s := scope{state: &state{dir: dir, vars: map[string]string{}}, self: Unknown, args: args}
	if name != "" {
		s.self = path.Join(Root, name)
	}
	w.source(text, s)
	return w.calls, w.err
}

type walker struct {
	calls []Call
	funcs map[string]*syntax.Stmt
	fuel  int
	err   error
}

// state is what a subshell cannot change for its parent.
type state struct {
	dir    string
	pushed []string
	vars   map[string]string
	shared bool // vars is the parent's, and is copied before a write
}

type scope struct {
	*state
	self     string
	args     []string
	depth    int
	nest     int
	observed bool
	stdin    input
}

// input is a standard input that is known: a file, or literal text.
type input struct{ file, text string }

func (s scope) subshell() scope {
	s.state = &state{dir: s.dir, vars: s.vars, shared: true}
	return s
}

func (w *walker) set(s scope, name, value string) {
	if s.shared && w.spend(16*len(s.vars)) {
		s.vars = maps.Clone(s.vars)
		s.shared = false
	}
	if len(value) > maxValue {
		value = Unknown
	}
	s.vars[name] = value
}

func (w *walker) spend(n int) bool {
	w.fuel -= n
	if w.fuel < 0 {
		w.fail(ErrTooComplex)
	}
	return w.fuel >= 0
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *walker) source(text string, s scope) {
	s.depth++
	if s.depth > maxDepth || !w.spend(len(text)) {
		w.fail(ErrTooComplex)
		return
	}
	// The parser drops NUL bytes, so an unknown part travels as a variable.
	text = strings.ReplaceAll(text, Unknown, "${_unknown}")
	for stmt, err := range syntax.NewParser().StmtsSeq(shallow{strings.NewReader(text)}) {
		if err != nil {
			w.fail(fmt.Errorf("not valid bash: %w", err))
			continue
		}
		w.stmt(stmt, s)
	}
}

// shallow stops the parser before its recursion, which has no limit, overflows
// the stack. The parser reads a little at a time, so each read is a checkpoint.
type shallow struct{ io.Reader }

func (r shallow) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, ErrTooComplex
	}
	return r.Reader.Read(p)
}

func (w *walker) stmt(stmt *syntax.Stmt, s scope) {
	s.nest++
	if s.nest > maxStatements {
		w.fail(ErrTooComplex)
		return
	}
	if !w.spend(16) {
		return
	}
	if stmt.Background {
		s = s.subshell()
		s.observed = true
	}
	for _, r := range stmt.Redirs {
		target := w.word(r.Word, s)
		switch r.Op {
		case syntax.RdrIn:
			s.stdin = input{file: target}
		case syntax.WordHdoc:
			s.stdin = input{text: target}
		case syntax.Hdoc, syntax.DashHdoc:
			s.stdin = input{text: w.word(r.Hdoc, s)}
		case syntax.RdrOut, syntax.AppOut, syntax.RdrAll:
			s.observed = s.observed || !strings.HasPrefix(target, "/dev/") && (r.N == nil || r.N.Value == "1")
		}
	}
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		w.callExpr(cmd, s)
	case *syntax.Subshell:
		w.within(cmd, s.subshell())
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			w.pipe(cmd, s)
		} else {
			w.within(cmd, s)
		}
	case *syntax.DeclClause:
		w.assign(cmd.Args, s)
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			w.funcs[cmd.Name.Value] = cmd.Body
		}
		// Another file may call it.
		s = s.subshell()
		s.args = nil
		w.stmt(cmd.Body, s)
	case *syntax.ForClause:
		w.loop(cmd, s)
	default:
		w.within(cmd, s)
	}
}

// within reads the statements and substitutions that are directly in node.
func (w *walker) within(node syntax.Node, s scope) {
	syntax.Walk(node, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Stmt:
			w.stmt(n, s)
			return false
		case *syntax.Word:
			w.word(n, s)
			return false
		}
		return true
	})
}

func (w *walker) loop(cmd *syntax.ForClause, s scope) {
	iter, ok := cmd.Loop.(*syntax.WordIter)
	if !ok || len(iter.Items) == 0 {
		w.within(cmd, s)
		return
	}
	for _, item := range w.fields(iter.Items, s) {
		w.set(s, iter.Name.Value, item)
		for _, stmt := range cmd.Do {
			w.stmt(stmt, s)
		}
	}
}

func (w *walker) pipe(cmd *syntax.BinaryCmd, s scope) {
	left := s.subshell()
	right := s.subshell()
	next, _ := cmd.Y.Cmd.(*syntax.CallExpr)
	passesOn := next != nil && len(next.Args) > 0 && listed("tee cat head tail", next.Args[0].Lit())
	left.observed = s.observed || !passesOn
	start := len(w.calls)
	w.stmt(cmd.X, left)
	right.stdin = input{}
	if made := w.calls[start:]; len(made) == 1 {
		switch args := skipOptions(made[0].Args[1:], ""); made[0].Program() {
		case "echo", "printf":
			right.stdin.text = strings.Join(args, " ")
		case "cat":
			right.stdin = left.stdin
			if len(args) == 1 {
				right.stdin = input{file: args[0]}
			}
		}
	}
	w.stmt(cmd.Y, right)
}

func (w *walker) assign(assigns []*syntax.Assign, s scope) {
	for _, a := range assigns {
		value := w.word(a.Value, s)
		if a.Array != nil {
			w.within(a.Array, s)
			value = Unknown
		}
		if a.Name != nil && !a.Naked {
			if a.Append {
				value = s.vars[a.Name.Value] + value
			}
			w.set(s, a.Name.Value, value)
		}
	}
}

func (w *walker) callExpr(cmd *syntax.CallExpr, s scope) {
	if len(cmd.Args) == 0 {
		w.assign(cmd.Assigns, s)
		return
	}
	var env []string
	for _, a := range cmd.Assigns {
		env = append(env, a.Name.Value+"="+w.word(a.Value, s))
	}
	args := w.fields(cmd.Args, s)
	if len(args) == 0 {
		return
	}
	if body := w.funcs[args[0]]; body != nil && s.depth < maxDepth {
		// Removed while it runs, so that recursion ends.
		delete(w.funcs, args[0])
		s.args = args[1:]
		s.depth++
		w.stmt(body, s)
		w.funcs[args[0]] = body
		return
	}
	w.run(args, env, s)
}
