package proof

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell"
)

// maxCalls bounds how many functions deep a question is followed.
const maxCalls = 3

// notLiteral stands for a word whose value only a run could tell.
const notLiteral = shell.Unknown

// wordsOf returns the unquoted words of a simple command, and otherwise nil.
func wordsOf(stmt *syntax.Stmt) []string {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		words[i] = shell.Literal(arg)
	}
	return words
}

// program returns the first word of a simple command, or "".
func program(stmt *syntax.Stmt) string {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
		return shell.Literal(call.Args[0])
	}
	return ""
}

func oneOf(word string, list ...string) bool { return slices.Contains(list, word) }

// unwrap returns the index in words of one of the programs, if the command runs
// it on this machine with its own descriptors, and otherwise -1.
func unwrap(words []string, programs ...string) int {
	if len(words) == 0 || !oneOf(words[0], programs...) && !oneOf(words[0], "command", "env", "exec", "nice", "stdbuf", "timeout") {
		return -1
	}
	for i, word := range words {
		if oneOf(word, programs...) {
			return i
		}
		isWrapper := oneOf(word, "command", "env", "exec", "nice", "stdbuf", "timeout")
		if !isWrapper && !strings.ContainsAny(word, "=0123456789") && !strings.HasPrefix(word, "-") {
			break
		}
	}
	return -1
}

// stdoutRedirect returns the last redirection of a statement's standard output.
func stdoutRedirect(stmt *syntax.Stmt) (last *syntax.Redirect) {
	for _, r := range stmt.Redirs {
		writes := slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.DplOut, syntax.RdrAll, syntax.AppAll}, r.Op)
		if writes && (r.N == nil || r.N.Value == "1") {
			last = r
		}
	}
	return last
}

// reads reports whether the first thing that a statement does is to read a
// parameter, which is "?" or "PIPESTATUS". To print it counts only where u
// says that the output may be examined.
func (s *script) reads(stmt *syntax.Stmt, name string, u use) bool {
	return s.readsAt(stmt, name, u.captured || u.saved, 0)
}

func (s *script) readsAt(stmt *syntax.Stmt, name string, examined bool, depth int) bool {
	if !examined && (s.onlyShows(stmt) || mentions(stmt, name) && s.storesToShow(stmt)) {
		return false
	}
	examined = examined || isPipeline(stmt) || s.saves(stmt)
	first := func(stmts []*syntax.Stmt) bool { return len(stmts) > 0 && s.readsAt(stmts[0], name, examined, depth) }
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		return s.readsAt(cmd.X, name, examined, depth) || isPipeline(stmt) && s.readsAt(cmd.Y, name, examined, depth)
	case *syntax.Block:
		return first(cmd.Stmts)
	case *syntax.Subshell:
		return first(cmd.Stmts)
	case *syntax.IfClause:
		return first(cmd.Cond)
	case *syntax.WhileClause:
		return first(cmd.Cond)
	case *syntax.CaseClause:
		return mentions(cmd.Word, name)
	case *syntax.ForClause:
		return mentions(cmd.Loop, name)
	case *syntax.FuncDecl:
		return false
	}
	if words := wordsOf(stmt); name == "?" && len(words) == 1 && oneOf(words[0], "exit", "return") {
		return true
	}
	body := s.functions[program(stmt)]
	return mentions(stmt, name) || body != nil && depth < maxCalls && s.readsAt(body, name, examined, depth+1)
}

func mentions(node syntax.Node, name string) bool {
	for node := range syntax.Preorder(node) {
		if p, ok := node.(*syntax.ParamExp); ok && p.Param != nil && p.Param.Value == name {
			return true
		}
	}
	return false
}

// rejects reports whether running node may fail the proof on purpose: it exits
// with a failure, or sets a variable, as in `|| status=1`.
func (s *script) rejects(node syntax.Node) bool { return s.rejectsAt(node, 0) }

func (s *script) rejectsAt(node syntax.Node, depth int) bool {
	for node := range syntax.Preorder(node) {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		name := program(stmt)
		if name == "false" || setsVariable(stmt) || oneOf(name, "exit", "return") && !accepts([]*syntax.Stmt{stmt}) {
			return true
		}
		if body := s.functions[name]; body != nil && depth < maxCalls && s.rejectsAt(body, depth+1) {
			return true
		}
	}
	return false
}

// accepts reports whether statements end by leaving with success.
func accepts(stmts []*syntax.Stmt) bool {
	if len(stmts) == 0 {
		return false
	}
	last := stmts[len(stmts)-1]
	if block, ok := last.Cmd.(*syntax.Block); ok {
		return accepts(block.Stmts)
	}
	words := wordsOf(last)
	return len(words) == 2 && oneOf(words[0], "exit", "return") && words[1] == "0"
}

// setsVariable reports whether a statement only sets a variable, and runs nothing.
func setsVariable(stmt *syntax.Stmt) bool {
	for node := range syntax.Preorder(stmt) {
		if _, ok := node.(*syntax.CmdSubst); ok {
			return false
		}
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return len(cmd.Args) == 0
	case *syntax.LetClause:
		return changesVariable(cmd.Exprs[len(cmd.Exprs)-1])
	case *syntax.ArithmCmd:
		return changesVariable(cmd.X)
	}
	return false
}

func changesVariable(expr syntax.ArithmExpr) bool {
	switch expr := expr.(type) {
	case *syntax.UnaryArithm:
		return expr.Op == syntax.Inc || expr.Op == syntax.Dec
	case *syntax.BinaryArithm:
		return strings.HasSuffix(expr.Op.String(), "=") && !oneOf(expr.Op.String(), "==", "!=", "<=", ">=")
	}
	return false
}

// isCondition reports whether `a && b` is a way to write `if a; then b; fi`,
// and not a claim that a succeeds.
func (s *script) isCondition(cmd *syntax.BinaryCmd) bool {
	if s.steers(cmd.Y, 0) {
		return true
	}
	_, isTest := cmd.X.Cmd.(*syntax.TestClause)
	_, declares := cmd.Y.Cmd.(*syntax.DeclClause)
	return (isTest || oneOf(program(cmd.X), "[", "test")) && (declares || oneOf(program(cmd.Y), ".", "source", "set", "unset", "rm"))
}

// steers reports whether a statement ends by leaving, or by setting a variable.
func (s *script) steers(stmt *syntax.Stmt, depth int) bool {
	if block, ok := stmt.Cmd.(*syntax.Block); ok && len(block.Stmts) > 0 {
		return s.steers(block.Stmts[len(block.Stmts)-1], depth)
	}
	name := program(stmt)
	if body := s.functions[name]; body != nil {
		return depth < maxCalls && s.steers(body, depth+1)
	}
	// A function's return is no more than its status.
	return oneOf(name, "exit", "break", "continue") || depth == 0 && (name == "return" || setsVariable(stmt))
}

// assertsNothing reports whether a statement may end with a status that is not
// zero when all is well.
func (s *script) assertsNothing(stmt *syntax.Stmt, depth int) bool {
	endsSo := func(stmts []*syntax.Stmt) bool { return len(stmts) > 0 && s.assertsNothing(stmts[len(stmts)-1], depth) }
	if stmt.Negated {
		return false
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.FuncDecl, *syntax.CoprocClause:
		return true
	case *syntax.BinaryCmd:
		return !isPipeline(stmt) && (cmd.Op == syntax.AndStmt && s.isCondition(cmd) || cmd.Op == syntax.OrStmt && s.assertsNothing(cmd.Y, depth))
	case *syntax.Block:
		return endsSo(cmd.Stmts)
	case *syntax.ForClause:
		return endsSo(cmd.Do)
	case *syntax.WhileClause:
		return endsSo(cmd.Do)
	case *syntax.IfClause:
		return endsSo(cmd.Then) || cmd.Else != nil && s.assertsNothing(&syntax.Stmt{Cmd: cmd.Else}, depth)
	case *syntax.CaseClause:
		return slices.ContainsFunc(cmd.Items, func(item *syntax.CaseItem) bool { return endsSo(item.Stmts) })
	}
	// With -d '', read takes all of its input, and says that it met the end.
	words := wordsOf(stmt)
	return setsVariable(stmt) || program(stmt) == "read" && slices.Contains(words, "")
}

// testedForEmptiness returns the word that test, [ or [[ compares with nothing,
// and whether the test succeeds if the word is empty.
func testedForEmptiness(stmt *syntax.Stmt) (word *syntax.Word, wantsEmpty bool) {
	if clause, ok := stmt.Cmd.(*syntax.TestClause); ok {
		switch test := clause.X.(type) {
		case *syntax.UnaryTest:
			if test.Op == syntax.TsEmpStr || test.Op == syntax.TsNempStr {
				word, _ = test.X.(*syntax.Word)
			}
			return word, test.Op == syntax.TsEmpStr
		case *syntax.BinaryTest:
			if right, ok := test.Y.(*syntax.Word); ok && shell.Literal(right) == "" && oneOf(test.Op.String(), "=", "==", "!=") {
				word, _ = test.X.(*syntax.Word)
			}
			return word, test.Op != syntax.TsNoMatch
		}
		return nil, false
	}
	words := wordsOf(stmt)
	if program(stmt) == "[" {
		words = words[:len(words)-1]
	} else if program(stmt) != "test" {
		return nil, false
	}
	args := stmt.Cmd.(*syntax.CallExpr).Args
	switch {
	case len(words) == 3 && oneOf(words[1], "-z", "-n"):
		return args[2], words[1] == "-z"
	case len(words) == 4 && oneOf(words[2], "=", "==", "!=") && words[3] == "":
		return args[1], words[2] != "!="
	}
	return nil, false
}

// searches reports whether a statement has a program whose status is 1 when it
// finds nothing.
func (s *script) searches(stmt *syntax.Stmt) bool {
	calls, _ := shell.Calls(s.text(stmt)) // what it could not read is taken for no search
	return program(stmt) == "command" || slices.ContainsFunc(calls, func(c shell.Call) bool {
		if c.Program() == "git" {
			return slices.ContainsFunc(c.Args, func(arg string) bool { return oneOf(arg, "grep", "config", "check-ignore", "show-ref", "--verify") })
		}
		return oneOf(c.Program(), "grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "pgrep", "pidof", "lsof", "which", "type", "compgen", "printenv")
	})
}
