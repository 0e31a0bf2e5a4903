package proof

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell"
)

// checkedProof is a proof with its checks in.
type checkedProof struct {
	text string
	// sideFD is the side stream's descriptor, or zero if the text is as it was written.
	sideFD int
	sites  []site
}

// rewriter holds what a proof shares with the scripts that it gives to bash -c.
type rewriter struct {
	checkedProof
	// watchesPipes says that the proof itself may notice a closed pipe.
	watchesPipes bool
	// watchesRunners says that the script has to run a test if it starts a runner.
	watchesRunners bool
}

// rewrite returns the proof with checks. One that cannot be read stays as it is.
func rewrite(text string, watchesRunners bool) checkedProof {
	r := &rewriter{watchesRunners: watchesRunners, watchesPipes: strings.Contains(text, "pipefail") || strings.Contains(text, "PIPESTATUS")}
	// Scripts take the descriptors up to 9, and bash a few from 10 on.
	r.sideFD = 19
	for strings.Contains(text, strconv.Itoa(r.sideFD)+">") || strings.Contains(text, strconv.Itoa(r.sideFD)+"<") {
		r.sideFD++
	}
	r.text = r.rewrite(text, 1, false, use{failureCounts: true, statusRead: true, last: true})
	if r.text == text {
		return checkedProof{text: text}
	}
	return r.checkedProof
}

// script is one text that is being rewritten.
type script struct {
	*rewriter
	source string
	file   *syntax.File
	// firstLine is the line of the proof on which the text starts.
	firstLine int
	// posix says that sh runs the text, and not bash.
	posix bool
	edits []edit

	functions map[string]*syntax.Stmt
	// checkedFunctions have been called where their failure counts.
	checkedFunctions map[string]bool
	// waits says that the script waits for its background jobs, and kills none.
	// waitsByID says that it does so in a way that gives it their status.
	waits, waitsByID bool
}

// edit replaces the source from start to end.
type edit struct {
	start, end int
	text       string
}

func (r *rewriter) rewrite(source string, firstLine int, posix bool, u use) string {
	file, err := shell.Parse(source)
	// The parser takes a carriage return for a space, and bash does not.
	if err != nil || strings.ContainsAny(source, "\r\x00") {
		return source
	}
	s := &script{rewriter: r, source: source, file: file, firstLine: firstLine, posix: posix, functions: map[string]*syntax.Stmt{}, checkedFunctions: map[string]bool{}}
	s.list(file.Stmts, s.survey(file, u))

	// Edits at one place stay in the order made, which nests their braces.
	slices.SortStableFunc(s.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, e := range s.edits {
		out.WriteString(source[done:e.start])
		out.WriteString(e.text)
		done = e.end
	}
	out.WriteString(source[done:])
	if _, err := shell.Parse(out.String()); err != nil {
		return source
	}
	return out.String()
}

// survey notes what holds for the whole script, and returns u in the light of that.
func (s *script) survey(file *syntax.File, u use) use {
	kills := false
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil {
				s.functions[node.Name.Value] = node.Body
			}
		case *syntax.Stmt:
			switch words := wordsOf(node); program(node) {
			case "wait":
				s.waits = true
				s.waitsByID = s.waitsByID || len(words) > 1
			case "kill", "pkill", "killall":
				kills = true
			case "trap":
				u.last = false
			}
		}
	}
	s.waits = s.waits && !kills
	return u
}

func (s *script) insert(at int, text string) { s.edits = append(s.edits, edit{at, at, text}) }

func (s *script) replace(node syntax.Node, text string) {
	s.edits = append(s.edits, edit{offset(node.Pos()), offset(node.End()), text})
}

// follow puts the text from start to end in braces, with after as their last
// command. Any edits in between are made by inside. The redirection keeps after
// out of the trace of set -x.
func (s *script) follow(start, end int, after string, inside func()) {
	s.insert(start, " { ")
	inside()
	s.insert(end, "; { "+after+"; } 2>/dev/null; } ")
}

// addSite returns the number of a new site.
func (s *script) addSite(stmt *syntax.Stmt, at site) int {
	at.line = s.firstLine + int(stmt.Pos().Line()) - 1
	s.sites = append(s.sites, at)
	return len(s.sites) - 1
}

// report returns the command that writes a report.
func (s *script) report(mark string, id int, statuses string) string {
	if s.posix {
		// In sh, a descriptor has one digit.
		return fmt.Sprintf(`bash -c 'echo %s %d $0 >&%d' %s`, mark, id, s.sideFD, statuses)
	}
	return fmt.Sprintf("echo %s %d %s >&%d", mark, id, statuses, s.sideFD)
}

// keepingStatus returns a command that runs another, in which $s is the status
// so far. It leaves $? and $_ as they were, and does not set off set -e.
func keepingStatus(command string) string {
	return "(s=$?; " + command + "; exit $s) && " + succeed
}

// succeed is true, without setting $_.
const succeed = "case 0 in (0) ;; esac"

// text returns the source of a statement, without its here-documents.
func (s *script) text(stmt *syntax.Stmt) string { return s.source[start(stmt):end(stmt)] }

func offset(pos syntax.Pos) int { return int(pos.Offset()) }

// start returns where a statement starts, after any !.
func start(stmt *syntax.Stmt) int {
	at := end(stmt)
	if isPipeline(stmt) {
		at = start(stmt.Cmd.(*syntax.BinaryCmd).X)
	} else if stmt.Cmd != nil {
		at = offset(stmt.Cmd.Pos())
	}
	if len(stmt.Redirs) > 0 {
		at = min(at, offset(stmt.Redirs[0].Pos()))
	}
	return at
}

// end returns where a statement ends, before any ; or & and its here-documents.
func end(stmt *syntax.Stmt) int {
	at := offset(stmt.Pos())
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		at = end(cmd.Y)
	case *syntax.TimeClause:
		at = offset(cmd.End())
		if cmd.Stmt != nil {
			at = end(cmd.Stmt)
		}
	default:
		at = offset(cmd.End())
	}
	for _, r := range stmt.Redirs {
		at = max(at, offset(r.Word.End()))
	}
	return at
}
