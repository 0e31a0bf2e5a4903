package proof

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/internal/testrun"
)

// isRunner reports whether a statement is a simple command that may run tests.
func (s *script) isRunner(stmt *syntax.Stmt) bool {
	if program(stmt) == "" || unwrap(wordsOf(stmt), "bash", "sh") >= 0 && slices.Contains(wordsOf(stmt), "-c") {
		return false // the commands of a nested shell count for themselves
	}
	return s.hasRunner(stmt)
}

// hasRunner reports whether any command in a statement may run tests.
func (s *script) hasRunner(stmt *syntax.Stmt) bool {
	calls, _ := shell.Calls(s.text(stmt)) // what it could not read goes unwatched
	return s.watchesRunners && slices.ContainsFunc(calls, testrun.MayRunTests)
}

func (s *script) sidePath() string { return fmt.Sprintf("/dev/fd/%d", s.sideFD) }

// watchRunner has the side stream get a copy of what a test runner prints into a
// file. Other edits of the command are made by inside.
func (s *script) watchRunner(stmt *syntax.Stmt, u use, inside func()) {
	redirect := stdoutRedirect(stmt)
	if redirect == nil {
		inside()
		return
	}
	target := shell.Literal(redirect.Word)
	switch {
	case !u.failureCounts || !s.isRunner(stmt) || redirect.Op != syntax.RdrOut && redirect.Op != syntax.RdrAll:
		inside()
	case target == "/dev/null":
		inside()
		s.replace(redirect.Word, s.sidePath())
	case target == notLiteral || strings.HasPrefix(target, "/dev/") || strings.ContainsAny(target, "'\n*?[~"):
		inside()
	default:
		show := fmt.Sprintf("[ ! -f '%[1]s' ] || cat <'%[1]s' >%s", target, s.sidePath())
		s.follow(start(stmt), end(stmt), keepingStatus(show), inside)
	}
}

// copyInput has the side stream get a copy of what a pipeline's second stage
// reads.
func (s *script) copyInput(second *syntax.Stmt, inside func()) {
	s.insert(start(second), " { tee "+s.sidePath()+" | ")
	inside()
	s.insert(end(second), "; } ")
}

// watchSelection has a call that selects tests by name answer for itself.
func (s *script) watchSelection(stmt *syntax.Stmt, call *syntax.CallExpr, u use) {
	if s.watchesRunners && u.failureCounts && testrun.SelectsByName(wordsOf(stmt)) {
		s.insert(offset(call.Args[0].Pos()), testrun.SelectionPrefix)
	}
}
