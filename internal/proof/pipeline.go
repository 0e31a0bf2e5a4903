package proof

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell"
)

// A program that writes to a closed pipe dies of SIGPIPE, or reports it with a
// status of its own choice, which looks like any failure. So when a stage such
// as head is done, the pipe is read a little further. If its end comes, the
// feeder never met a closed pipe, and its status is true. If not, the pipe is
// closed and that is reported.
//
// These are the options of that read. Where more of the proof follows, the
// feeder must not get much further than it would have got anyway.
const (
	readOnAtEnd  = "-n 262144 -t 10"
	readOnMidway = "-n 32768 -t 0.2"
)

func isPipeline(stmt *syntax.Stmt) bool {
	cmd, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && (cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll)
}

func stagesOf(stmt *syntax.Stmt) []*syntax.Stmt {
	if !isPipeline(stmt) {
		return []*syntax.Stmt{stmt}
	}
	cmd := stmt.Cmd.(*syntax.BinaryCmd)
	return append(stagesOf(cmd.X), stagesOf(cmd.Y)...)
}

// A filter is what a stage of a pipeline does with its input.
type filter struct {
	// passesOn says that its status tells nothing about what it read.
	passesOn bool
	// leavesEarly says that it may end before its input does.
	leavesEarly bool
	// dropsLines says that it is grep -v, whose status is 1 if no line is left.
	dropsLines bool
}

var (
	sedQuit = regexp.MustCompile(`(?m)(?:^|[;{}/$\d\s])[qQ]\s*(\d*)\s*(?:$|[;}])`)
	awkExit = regexp.MustCompile(`\bexit\b[ \t]*([^;}\n]*)`)
)

func (s *script) filterOf(stage *syntax.Stmt, captured bool) filter {
	stage = s.soleStatementOf(stage)
	calls, err := shell.Calls(s.text(stage))
	if s.printsEachLine(stage) || err == nil && xargsPrints(stage, calls) {
		return filter{passesOn: true}
	}
	if err != nil || len(calls) == 0 || s.functions[program(stage)] != nil {
		return filter{leavesEarly: true}
	}
	all := filter{passesOn: true}
	for _, call := range calls {
		f := programFilter(call.Program(), call.Args[1:], captured)
		all.passesOn = all.passesOn && f.passesOn
		all.leavesEarly = all.leavesEarly || f.leavesEarly
		all.dropsLines = f.dropsLines
	}
	return all
}

// soleStatementOf returns the body of the function that a stage calls, if that is
// one statement that calls no function, and otherwise the stage.
func (s *script) soleStatementOf(stage *syntax.Stmt) *syntax.Stmt {
	if body := s.functions[program(stage)]; body != nil {
		if block, ok := body.Cmd.(*syntax.Block); ok && len(block.Stmts) == 1 && !s.callsFunction(block) {
			return block.Stmts[0]
		}
	}
	return stage
}

func (s *script) callsFunction(node syntax.Node) bool {
	for node := range syntax.Preorder(node) {
		if stmt, ok := node.(*syntax.Stmt); ok && s.functions[program(stmt)] != nil {
			return true
		}
	}
	return false
}

func programFilter(name string, args []string, captured bool) filter {
	has := func(options ...string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return oneOf(arg, options...) })
	}
	// quitting is for a program with a command to quit, which may give a status.
	quitting := func(quit *regexp.Regexp) filter {
		f := filter{passesOn: !has("-f")}
		for _, m := range quit.FindAllStringSubmatch(strings.Join(args, "\n"), -1) {
			f.leavesEarly = true
			f.passesOn = f.passesOn && oneOf(strings.TrimSpace(m[1]), "", "0")
		}
		return f
	}
	switch name {
	case "cat", "tail", "cut", "tr", "tac", "rev", "nl", "fold", "fmt", "column", "expand", "unexpand", "paste", "pr", "col",
		"less", "more", "ts", "strings", "od", "xxd", "hexdump", "base64", "dos2unix", "ansi2txt", "tee", "uniq", "sponge", "iconv", "gzip":
		return filter{passesOn: true}
	case "head":
		return filter{passesOn: true, leavesEarly: true}
	case "sort":
		return filter{passesOn: !has("-c", "-C", "--check")}
	case "jq":
		return filter{passesOn: !slices.ContainsFunc(args, func(arg string) bool { return arg == "--exit-status" || jqExitStatus.MatchString(arg) })}
	case "wc":
		return filter{passesOn: !captured}
	case "sed", "gsed":
		return quitting(sedQuit)
	case "awk", "gawk", "mawk":
		return quitting(awkExit)
	case "grep", "egrep", "fgrep":
		return grepFilter(args)
	}
	return filter{leavesEarly: true}
}

// grepFilter takes grep -v to pass text on, unless it is asked for a count or a verdict.
func grepFilter(args []string) filter {
	options := grepOptions(args)
	dropsLines := strings.Contains(options, "v") && !strings.ContainsAny(options, "cqlL")
	return filter{passesOn: dropsLines, dropsLines: dropsLines, leavesEarly: strings.ContainsAny(options, "qmlL")}
}

var longGrepOptions = map[string]string{
	"--invert-match": "v", "--count": "c", "--quiet": "q", "--silent": "q", "--max-count": "m",
	"--files-with-matches": "l", "--files-without-match": "L", "--regexp": "e", "--file": "f",
}

// grepOptions returns the letters of the options in args.
func grepOptions(args []string) (letters string) {
	const valued = "efmABCdD"
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		option, isOption := strings.CutPrefix(args[i], "-")
		if !isOption {
			continue
		}
		if strings.HasPrefix(option, "-") {
			name, value, _ := strings.Cut(args[i], "=")
			option = longGrepOptions[name]
			if option != "" {
				option += value
			}
		}
		at := strings.IndexAny(option, valued)
		if at < 0 {
			letters += option
			continue
		}
		letters += option[:at+1]
		if at == len(option)-1 {
			i++ // its value is the next argument
		}
	}
	return letters
}

var jqExitStatus = regexp.MustCompile(`^-[a-zA-Z]*e[a-zA-Z]*$`)

// pipeline inserts the check that nothing failed before the stages that only
// pass text on.
func (s *script) pipeline(stmt *syntax.Stmt, u use) {
	stages := stagesOf(stmt)
	last := len(stages) - 1
	filters := make([]filter, len(stages))
	for i := 1; i <= last; i++ {
		filters[i] = s.filterOf(stages[i], u.captured)
	}
	feeder := last
	for filters[feeder].passesOn {
		feeder--
	}
	mayClose := slices.ContainsFunc(filters[feeder+1:], func(f filter) bool { return f.leavesEarly })
	// The end of the pipeline is where its output has been examined, if it is.
	inner := u
	inner.statusRead = true
	if !u.failureCounts || feeder == last || s.posix && mayClose {
		inner.failureCounts = u.failureCounts && feeder == last
		s.stages(stages, filters, feeder, inner, nil)
		return
	}
	if s.posix {
		// There is no PIPESTATUS, so the feeder reports on itself.
		inner.statusRead = false
		s.stages(stages, filters, feeder, inner, nil)
		return
	}

	id := len(s.sites)
	if mayClose {
		inner.closers = append(slices.Clone(u.closers), id)
	}
	at := site{feeder: feeder, closers: inner.closers}
	var statuses, failed []string
	for i, stage := range stages {
		at.commands = append(at.commands, s.text(stage))
		statuses = append(statuses, fmt.Sprintf("${PIPESTATUS[%d]}", i))
		highest := 0
		if filters[i].dropsLines {
			highest = 1
		}
		at.highest = append(at.highest, highest)
		if feeder <= i && i < last {
			failed = append(failed, fmt.Sprintf("PIPESTATUS[%d]%%%d>%d", i, sigpipeStatus, highest))
		}
	}
	s.addSite(stmt, at)
	report := s.report(statusMark, id, strings.Join(statuses, " "))
	passedOver := "0,1"
	if filters[last].dropsLines && !u.statusRead {
		passedOver = "[01],1" // in a substitution, to have no line left is no failure
	}
	after := fmt.Sprintf("case $?,$((%s)) in (0,0) ;; (%s) %s; exit 1;; (*) %s;; esac", strings.Join(failed, "|"), passedOver, report, keepingStatus(":"))
	if len(inner.closers) > 0 {
		// Only the side stream's reader knows whether a pipe was closed, so the script goes on.
		after = fmt.Sprintf(`(set -- $? %s; %s; exit $1) && %s`, strings.Join(statuses, " "), s.report(statusMark, id, "${@:2}"), succeed)
	}
	s.follow(start(stmt), end(stmt), after, func() {
		s.stages(stages, filters, feeder, inner, func(i int, inside func()) {
			if i <= feeder || !filters[i].leavesEarly || s.watchesPipes {
				inside()
				return
			}
			s.follow(start(stages[i]), end(stages[i]), s.readOn(id, u.last), inside)
		})
	})
}

// readOn returns what follows a stage that may have left input unread.
func (s *script) readOn(id int, last bool) string {
	options := readOnMidway
	if last {
		options = readOnAtEnd
	}
	// Read gives 1 at the end of its input, and in no other case.
	return keepingStatus(fmt.Sprintf(`IFS= read -r -d "" %s && e=0 || e=$?; [ $e = 1 ] || %s`, options, s.report(closedMark, id, "")))
}

// stages inserts checks into each stage, inside what around puts round it. The
// feeder's use is u.
func (s *script) stages(stages []*syntax.Stmt, filters []filter, feeder int, u use, around func(i int, inside func())) {
	readers := filters[1:]
	// A copy is one more buffer, which would put off the closing of the pipe.
	copied := u.failureCounts && s.hasRunner(stages[0]) &&
		(u.last && !s.watchesPipes || !slices.ContainsFunc(readers, func(f filter) bool { return f.leavesEarly }))
	for i, stage := range stages {
		own := use{statusRead: true, captured: u.captured, closers: u.closers}
		if i == feeder {
			own = u
			own.last = false
		}
		inside := func() { s.stmt(stage, own) }
		if around != nil {
			plain := inside
			inside = func() { around(i, plain) }
		}
		if i == 1 && copied {
			s.copyInput(stage, inside)
		} else {
			inside()
		}
	}
}
