package proof

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// use is what the script does with a statement.
type use struct {
	// failureCounts says that the proof is meant to fail if the statement does,
	// and successCounts that it is meant to fail if the statement succeeds.
	failureCounts, successCounts bool
	// statusRead says that something heeds the statement's status: a condition,
	// a $?, or whatever runs the list that the statement ends.
	statusRead bool
	// last says that nothing runs after the statement.
	last bool
	// captured says that it is inside $(...).
	captured bool
	// saved says that its output goes to a file that the script names again.
	saved bool
	// closers are the pipelines that may close its output.
	closers []int
}

// list inserts checks into statements that run one after another.
func (s *script) list(stmts []*syntax.Stmt, u use) {
	for i, stmt := range stmts {
		line := u
		if i+1 < len(stmts) {
			line.last = false
			line.successCounts = false
			line.statusRead = s.reads(stmts[i+1], "?", u)
			if s.reads(stmts[i+1], "PIPESTATUS", u) {
				line.failureCounts = false
			}
		}
		if i > 0 && program(stmt) == "wait" && program(stmts[i-1]) == "kill" {
			line.statusRead = true // it is the signal's
		}
		s.stmt(stmt, line)
	}
}

func (s *script) stmt(stmt *syntax.Stmt, u use) {
	if stmt.Background {
		u.failureCounts = u.failureCounts && s.waits
		u.successCounts = false
		u.statusRead = s.waitsByID
		u.last = false
	}
	if !u.failureCounts || u.statusRead || s.assertsNothing(stmt, 0) {
		s.command(stmt, u)
		return
	}
	s.check(stmt, "0", u, func() { s.command(stmt, u) })
}

// check follows a statement with the check that its status matches a pattern.
func (s *script) check(stmt *syntax.Stmt, pattern string, u use, inside func()) {
	from := offset(stmt.Pos())
	id := s.addSite(stmt, site{commands: []string{s.source[from:end(stmt)]}, highest: []int{0}, closers: u.closers})
	failed := keepingStatus(s.report(statusMark, id, "$s"))
	// Under a closer, only the side stream's reader can tell whether it was a failure.
	if len(u.closers) == 0 {
		failed += " || exit"
	}
	s.follow(from, end(stmt), fmt.Sprintf("case $? in (%s) ;; (*) %s;; esac", pattern, failed), inside)
}

// command inserts checks into the parts of a statement.
func (s *script) command(stmt *syntax.Stmt, u use) {
	if stmt.Negated {
		u = use{failureCounts: u.successCounts, successCounts: u.failureCounts, statusRead: true, last: u.last, captured: u.captured, saved: u.saved, closers: u.closers}
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		s.watchRunner(stmt, u, func() { s.call(stmt, call, u) })
		return
	}
	u.saved = u.saved || s.saves(stmt)
	s.droppedStatuses(stmt, u)
	switch cmd := stmt.Cmd.(type) {
	case *syntax.Block:
		s.list(cmd.Stmts, u)
	case *syntax.Subshell:
		s.list(cmd.Stmts, u)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			s.command(cmd.Stmt, u)
		}
	case *syntax.IfClause:
		s.ifClause(cmd, u)
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			s.list(item.Stmts, u)
		}
	case *syntax.ForClause:
		s.list(cmd.Do, loopBody(u, false))
	case *syntax.WhileClause:
		s.list(cmd.Cond, condition(u, false, false))
		s.list(cmd.Do, loopBody(u, len(cmd.Cond) > 0 && s.reads(cmd.Cond[0], "?", u)))
	case *syntax.TestClause:
		s.emptinessTest(stmt, u)
	case *syntax.BinaryCmd:
		if isPipeline(stmt) {
			s.pipeline(stmt, u)
		} else {
			s.andOr(cmd, u)
		}
	}
}

func loopBody(u use, statusRead bool) use {
	u.statusRead = statusRead
	u.successCounts = false
	u.last = false
	return u
}

// condition returns the use of a condition in a statement whose use is u.
func condition(u use, failureCounts, successCounts bool) use {
	u.failureCounts = failureCounts
	u.successCounts = successCounts
	u.statusRead = true
	u.last = false
	return u
}

func (s *script) ifClause(cmd *syntax.IfClause, u use) {
	for ; cmd != nil; cmd = cmd.Else {
		failureRejected := accepts(cmd.Then) || cmd.Else != nil && s.rejects(cmd.Else)
		successRejected := slices.ContainsFunc(cmd.Then, func(stmt *syntax.Stmt) bool { return s.rejects(stmt) })
		s.list(cmd.Cond, condition(u, u.failureCounts && failureRejected, u.failureCounts && successRejected))
		s.list(cmd.Then, u)
	}
}

func (s *script) andOr(cmd *syntax.BinaryCmd, u use) {
	rejected := u.failureCounts && s.rejects(cmd.Y)
	left := condition(u, rejected, u.successCounts)
	if cmd.Op == syntax.AndStmt {
		asserted := !s.isCondition(cmd) || accepts([]*syntax.Stmt{cmd.Y})
		left = condition(u, u.failureCounts && asserted, rejected || u.successCounts)
	}
	if s.reads(cmd.Y, "PIPESTATUS", u) {
		left.failureCounts = false
	}
	s.stmt(cmd.X, left)
	s.stmt(cmd.Y, u)
}

// call inserts checks into the bash that a simple command runs.
func (s *script) call(stmt *syntax.Stmt, call *syntax.CallExpr, u use) {
	if len(call.Args) == 0 {
		// An assignment has the status of its substitution.
		for _, assign := range call.Assigns {
			if sub := s.substitution(assign.Value); sub != nil {
				s.list(sub.Stmts, use{failureCounts: u.failureCounts, statusRead: true, captured: true, closers: u.closers})
			}
		}
		return
	}
	name := program(stmt)
	if body := s.functions[name]; body != nil {
		if u.failureCounts && len(u.closers) == 0 && !s.checkedFunctions[name] {
			s.checkedFunctions[name] = true
			s.stmt(body, use{failureCounts: true, statusRead: true, captured: u.captured, saved: u.saved || s.saves(stmt)})
		}
		return
	}
	s.watchSelection(stmt, call, u)
	s.droppedStatuses(stmt, u)
	s.emptinessTest(stmt, u)
	s.nestedShell(stmt, call, u)
}

// nestedShell rewrites the script of bash -c or sh -c, if it is literal.
func (s *script) nestedShell(stmt *syntax.Stmt, call *syntax.CallExpr, u use) {
	words := wordsOf(stmt)
	at := unwrap(words, "bash", "sh")
	if at < 0 {
		return
	}
	i := at + 1
	inline := false
	for ; i < len(words) && strings.HasPrefix(words[i], "-"); i++ {
		inline = inline || !strings.HasPrefix(words[i], "--") && strings.Contains(words[i], "c")
		if strings.HasSuffix(words[i], "o") {
			i++
		}
	}
	if !inline || i >= len(words) || words[i] == notLiteral {
		return
	}
	u.statusRead = true
	u.saved = u.saved || s.saves(stmt)
	line := s.firstLine + int(call.Args[i].Pos().Line()) - 1
	if text := s.rewrite(words[i], line, words[at] == "sh", u); text != words[i] {
		s.replace(call.Args[i], "'"+strings.ReplaceAll(text, "'", `'\''`)+"'")
	}
}

// emptinessTest checks the command in test -z "$(command)", where to fail
// without a word would pass.
func (s *script) emptinessTest(stmt *syntax.Stmt, u use) {
	word, wantsEmpty := testedForEmptiness(stmt)
	sub := s.substitution(word)
	if sub == nil || len(sub.Stmts) != 1 || wantsEmpty && !u.failureCounts || !wantsEmpty && !u.successCounts {
		return
	}
	inner := sub.Stmts[0]
	// A proof that redirects the command's complaints expects them.
	if program(inner) == "" && !isPipeline(inner) || inner.Negated || strings.Contains(s.text(inner), "2>") {
		return
	}
	s.checkOutputOf(inner, use{failureCounts: true, captured: true, closers: u.closers})
}

// substitution returns the $(...) that is all of a word, if it can be edited.
func (s *script) substitution(word *syntax.Word) *syntax.CmdSubst {
	if word == nil || len(word.Parts) != 1 {
		return nil
	}
	part := word.Parts[0]
	if quoted, ok := part.(*syntax.DblQuoted); ok && len(quoted.Parts) == 1 {
		part = quoted.Parts[0]
	}
	sub, ok := part.(*syntax.CmdSubst)
	if !ok || !s.isEditable(sub) {
		return nil
	}
	return sub
}

// isEditable reports whether checks can go into a substitution. Bash 5.2 loses a ;
// that follows a here-document there, and between backquotes a backslash does not
// mean what it seems to.
func (s *script) isEditable(sub syntax.Node) bool {
	text := s.source[offset(sub.Pos()):offset(sub.End())]
	hasHereDocument := strings.Contains(strings.ReplaceAll(text, "<<<", ""), "<<")
	return !hasHereDocument && (text[0] != '`' || !strings.Contains(text, `\`))
}
