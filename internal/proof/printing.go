package proof

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell"
)

// To print a status, or the output of a command, is not to look at it. This file
// finds the statements that only print.

// prints reports whether a statement is echo, or a printf that sets no variable.
func (s *script) prints(stmt *syntax.Stmt) bool {
	name := program(stmt)
	return oneOf(name, "echo", "printf") && s.functions[name] == nil && (name == "echo" || !slices.Contains(wordsOf(stmt), "-v"))
}

// onlyShows reports whether a statement prints text that nothing goes on to examine.
func (s *script) onlyShows(stmt *syntax.Stmt) bool {
	stages := stagesOf(stmt)
	examines := func(stage *syntax.Stmt) bool { return !s.filterOf(stage, false).passesOn }
	return s.prints(stages[0]) && !slices.ContainsFunc(stages[1:], examines) && !slices.ContainsFunc(stages, s.saves)
}

// saves reports whether a statement writes its output to a file that the script names again.
func (s *script) saves(stmt *syntax.Stmt) bool {
	var files []*syntax.Word
	if redirect := stdoutRedirect(stmt); redirect != nil && redirect.Op != syntax.DplOut {
		files = append(files, redirect.Word)
	}
	if program(stmt) == "tee" {
		files = append(files, stmt.Cmd.(*syntax.CallExpr).Args[1:]...)
	}
	return slices.ContainsFunc(files, func(file *syntax.Word) bool {
		name := strings.Trim(s.source[offset(file.Pos()):offset(file.End())], `"'`)
		return !strings.HasPrefix(name, "/dev/") && !strings.HasPrefix(name, "-") && strings.Contains(s.source[end(stmt):], name)
	})
}

// storesToShow reports whether a statement sets one variable, which is only ever printed.
func (s *script) storesToShow(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || !setsVariable(stmt) || len(call.Assigns) != 1 {
		return false
	}
	name := regexp.MustCompile(`\b` + regexp.QuoteMeta(call.Assigns[0].Name.Value) + `\b`)
	count := func(from, to int) int { return len(name.FindAllString(s.source[from:to], -1)) }
	uses := count(0, len(s.source))
	syntax.Walk(s.file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.FuncDecl:
			return false // what these print may be examined
		case *syntax.Assign:
			if node.Name != nil && name.MatchString(node.Name.Value) {
				uses--
			}
		case *syntax.Stmt:
			if s.onlyShows(node) {
				uses -= count(start(node), end(node))
				return false
			}
			return !isPipeline(node) && !s.saves(node)
		}
		return true
	})
	return uses == 0
}

// printsEachLine reports whether a statement is a loop that reads lines, and does
// nothing with them that could fail.
func (s *script) printsEachLine(stmt *syntax.Stmt) bool {
	loop, ok := stmt.Cmd.(*syntax.WhileClause)
	if !ok || loop.Until || len(loop.Cond) != 1 {
		return false
	}
	first := loop.Cond[0]
	if or, ok := first.Cmd.(*syntax.BinaryCmd); ok && or.Op == syntax.OrStmt {
		first = or.X // the other side is for a last line without a newline
	}
	return program(first) == "read" && s.allPrint(loop.Do)
}

// allPrint reports whether statements do no more than choose what to print.
func (s *script) allPrint(stmts []*syntax.Stmt) bool {
	return !slices.ContainsFunc(stmts, func(stmt *syntax.Stmt) bool { return !s.printsOrSkips(stmt) })
}

func (s *script) printsOrSkips(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.Block:
		return s.allPrint(cmd.Stmts)
	case *syntax.IfClause:
		return s.allPrint(cmd.Then) && (cmd.Else == nil || s.printsOrSkips(&syntax.Stmt{Cmd: cmd.Else}))
	case *syntax.CaseClause:
		return !slices.ContainsFunc(cmd.Items, func(item *syntax.CaseItem) bool { return !s.allPrint(item.Stmts) })
	case *syntax.BinaryCmd:
		if !isPipeline(stmt) {
			return cmd.Op == syntax.OrStmt && s.printsOrSkips(cmd.Y) || program(cmd.Y) == "continue"
		}
	}
	return s.onlyShows(stmt) || oneOf(program(stmt), ":", "true", "continue")
}

// droppedStatuses inserts checks into the substitutions whose output a statement
// only prints or stores, and whose status bash drops.
func (s *script) droppedStatuses(stmt *syntax.Stmt, u use) {
	if !u.failureCounts {
		return
	}
	var words []*syntax.Word
	switch cmd := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		for _, assign := range cmd.Args {
			words = append(words, assign.Value)
		}
	case *syntax.CallExpr:
		if s.prints(stmt) || s.showsAllInput(stmt, u) {
			words = slices.Clone(cmd.Args)
		}
	}
	for _, redirect := range stmt.Redirs {
		if (redirect.Op == syntax.RdrIn || redirect.Op == syntax.WordHdoc) && s.showsAllInput(stmt, u) {
			words = append(words, redirect.Word)
		}
	}
	for _, word := range words {
		if word != nil {
			s.substitutionsIn(word.Parts, u)
		}
	}
}

// showsAllInput reports whether a statement reads to the end, and only passes that text on.
func (s *script) showsAllInput(stmt *syntax.Stmt, u use) bool {
	if name := program(stmt); name != "" {
		f := programFilter(name, wordsOf(stmt)[1:], u.captured)
		return s.functions[name] == nil && f.passesOn && !f.leavesEarly
	}
	return s.printsEachLine(stmt)
}

func (s *script) substitutionsIn(parts []syntax.WordPart, u use) {
	for _, part := range parts {
		var stmts []*syntax.Stmt
		switch part := part.(type) {
		case *syntax.DblQuoted:
			s.substitutionsIn(part.Parts, u)
		case *syntax.CmdSubst:
			if s.isEditable(part) {
				stmts = part.Stmts
			}
		case *syntax.ProcSubst:
			if part.Op == syntax.CmdIn && s.isEditable(part) {
				stmts = part.Stmts
			}
		}
		if len(stmts) == 0 {
			continue
		}
		inner := use{failureCounts: true, captured: true, closers: u.closers}
		last := stmts[len(stmts)-1]
		if len(stmts) > 1 {
			inner.statusRead = true
			s.list(stmts, inner)
			inner.statusRead = false
			s.checkStatus(last, inner, func() {})
		} else {
			s.checkOutputOf(last, inner)
		}
	}
}

// checkOutputOf inserts checks into the one statement of a substitution.
func (s *script) checkOutputOf(stmt *syntax.Stmt, u use) {
	searches := func(stage *syntax.Stmt) bool { return s.searches(stage) && !s.filterOf(stage, true).dropsLines }
	s.checkStatus(stmt, u, func() {
		if !slices.ContainsFunc(stagesOf(stmt), searches) {
			s.command(stmt, u)
		}
	})
}

// checkStatus checks the status of a statement that is run for its output. To have
// found nothing to print is no failure.
func (s *script) checkStatus(stmt *syntax.Stmt, u use, inside func()) {
	switch {
	case stmt.Cmd == nil || stmt.Background || s.assertsNothing(stmt, 0) || startsWithTest(stmt):
	case s.searches(stmt):
		s.check(stmt, "0|1|123", u, inside) // 123 is how xargs passes on 1
	default:
		s.check(stmt, "0", u, inside)
	}
}

// startsWithTest reports whether a statement is like `[ -f a ] && echo yes`.
func startsWithTest(stmt *syntax.Stmt) bool {
	list, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if !ok || list.Op != syntax.AndStmt {
		return false
	}
	_, isTest := list.X.Cmd.(*syntax.TestClause)
	return isTest || oneOf(program(list.X), "[", "test") || startsWithTest(list.X)
}

// xargsPrints reports whether a stage is xargs, and what that runs only prints.
func xargsPrints(stage *syntax.Stmt, calls []shell.Call) bool {
	return program(stage) == "xargs" && !slices.ContainsFunc(calls, func(c shell.Call) bool {
		return !oneOf(c.Program(), "echo", "printf") && !slices.Equal(c.Args, []string{"xargs"})
	})
}
