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
}

var (
	sedQuit       = regexp.MustCompile(`(?m)(?:^|[;{}/$\d\s])[qQ]\s*(\d*)\s*(?:$|[;}])`)
	awkExit       = regexp.MustCompile(`\bexit\b[ \t]*([^;}\n]*)`)
	grepStopsSoon = regexp.MustCompile(`^(-[a-zA-Z]*[qmlL]|--(quiet|silent|max-count|files-with))`)
)

func (s *script) filterOf(stage *syntax.Stmt, captured bool) filter {
	calls, err := shell.Calls(s.text(stage))
	if err != nil || len(calls) == 0 || s.functions[program(stage)] != nil {
		return filter{leavesEarly: true}
	}
	all := filter{passesOn: true}
	for _, call := range calls {
		f := programFilter(call.Program(), call.Args[1:], captured)
		all.passesOn = all.passesOn && f.passesOn
		all.leavesEarly = all.leavesEarly || f.leavesEarly
	}
	return all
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
		return filter{leavesEarly: slices.ContainsFunc(args, grepStopsSoon.MatchString)}
	}
	return filter{leavesEarly: true}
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
		if feeder <= i && i < last {
			failed = append(failed, fmt.Sprintf("PIPESTATUS[%d]%%%d", i, sigpipeStatus))
		}
	}
	s.addSite(stmt, at)
	report := s.report(statusMark, id, strings.Join(statuses, " "))
	after := fmt.Sprintf("case $?,$((%s)) in (0,0) ;; (0,*) %s; exit 1;; (*) %s;; esac", strings.Join(failed, "|"), report, keepingStatus(":"))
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
