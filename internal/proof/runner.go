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
	return slices.ContainsFunc(calls, testrun.MayRunTests)
}

func (s *script) sidePath() string { return fmt.Sprintf("/dev/fd/%d", s.sideFD) }

// watchRunner makes a test runner tell what it ran, in ways that the proof
// cannot see. Other edits of the command are made by inside.
func (s *script) watchRunner(stmt *syntax.Stmt, u use, inside func()) {
	redirect := stdoutRedirect(stmt)
	if redirect == nil {
		if u.shown {
			s.askForSkips(stmt)
		}
		inside()
		return
	}
	target := shell.Literal(redirect.Word)
	switch {
	case !u.failureCounts || !s.isRunner(stmt) || redirect.Op != syntax.RdrOut && redirect.Op != syntax.RdrAll:
		inside()
	case target == "/dev/null":
		s.askForSkips(stmt)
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
// reads. With hidden, the first stage was asked to tell more than the proof did.
func (s *script) copyInput(first, second *syntax.Stmt, hidden bool, inside func()) {
	copier := " { tee " + s.sidePath() + " | "
	if at, _ := plainGoTest(wordsOf(first)); at >= 0 {
		s.diverted++
		if hidden {
			copier += `sed -E '/^(=== [A-Z]+ | *--- (PASS|SKIP): )/d' | `
		}
	}
	s.insert(start(second), copier)
	inside()
	s.insert(end(second), "; } ")
}

// askForSkips adds the option that has a runner name the tests that it skipped.
func (s *script) askForSkips(stmt *syntax.Stmt) {
	words := wordsOf(stmt)
	after := func(i int, option string) { s.insert(offset(stmt.Cmd.(*syntax.CallExpr).Args[i].End()), " "+option) }
	if at, verbosity := plainGoTest(words); at >= 0 {
		after(at, "-v")
		s.goVerbosity = max(s.goVerbosity, verbosity)
	} else if unwrap(words, "go") >= 0 && slices.Contains(words, "test") {
		s.askedVerbose = true
	}
	// A whole suite may skip thousands, so only a selection is asked for reasons.
	at := slices.Index(words, "pytest")
	selects := slices.ContainsFunc(words, func(word string) bool {
		return word == "-k" || strings.Contains(word, "::") || strings.HasSuffix(word, ".py")
	})
	reports := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-r") })
	if at >= 0 && (at == 0 || oneOf(words[at-1], "-m", "run")) && selects && !reports {
		after(at, "-rfEs")
	}
}

// plainGoTest returns the index of the word after which -v can be added to a
// go test that prints no result for each test, or -1.
func plainGoTest(words []string) (at int, verbosity testrun.Verbosity) {
	at = unwrap(words, "go")
	if at < 0 {
		return -1, testrun.AsAsked
	}
	skipChdir := func() {
		switch {
		case at+2 < len(words) && words[at+1] == "-C":
			at += 2
		case at+1 < len(words) && strings.HasPrefix(words[at+1], "-C="):
			at++
		}
	}
	skipChdir()
	at++
	if at >= len(words) || words[at] != "test" {
		return -1, testrun.AsAsked
	}
	skipChdir() // it must be the first option
	args := words[at+1:]
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimLeft(arg, "-"), "test."), "=")
		if strings.HasPrefix(arg, "-") && oneOf(name, "v", "json", "bench", "fuzz", "list", "c", "n", "h") {
			return -1, testrun.AsAsked
		}
	}
	if len(shell.Operands(args, "-run -skip -count -timeout -tags -p -parallel -cpu -shuffle -coverprofile -coverpkg -covermode -ldflags -gcflags -mod -vet")) == 0 {
		return at, testrun.PlainFolder
	}
	return at, testrun.PlainPackages
}
