package proof

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A report is a line of the side stream: a mark, the number of a site, and
// statuses. The marks have no letters, so that no redaction of a secret hits one.
const (
	markPrefix = "@%@"
	// statusMark gives the status of a command, or of each stage of a pipeline.
	statusMark = markPrefix + "="
	// closedMark says that a stage of a pipeline is about to close its input,
	// which has not ended.
	closedMark = markPrefix + "-"
)

// sigpipeStatus is the status of a process that wrote to a closed pipe.
const sigpipeStatus = 128 + 13

// A site is a place in the script that has a check.
type site struct {
	line int
	// commands are one command, or the stages of a pipeline.
	commands []string
	// highest has, for each of them, the highest status that is no failure.
	highest []int
	// feeder is the first of the commands whose status counts.
	feeder int
	// closers are the pipelines that may close the output of these commands.
	closers []int
}

// sideStream reads the reports of checks, and passes everything on to the
// watcher of test runners, to which a report means nothing.
type sideStream struct {
	io.Writer
	sites  []site
	closed map[int]bool
	// verdict is that of the first failure.
	verdict Verdict
}

func newSideStream(sites []site, runners io.Writer) *sideStream {
	s := &sideStream{sites: sites, closed: map[int]bool{}}
	s.Writer = io.MultiWriter(runners, &lineWriter{line: s.read})
	return s
}

func (s *sideStream) read(line []byte) {
	// A runner's last line may lack its newline, so a mark can be anywhere.
	at := bytes.LastIndex(line, []byte(markPrefix))
	if at < 0 || !s.verdict.Passed() {
		return
	}
	words := strings.Fields(string(line[at:]))
	var numbers []int
	for _, word := range words[1:] {
		n, err := strconv.Atoi(word)
		if err != nil || n < 0 {
			return
		}
		numbers = append(numbers, n)
	}
	if len(numbers) == 0 || numbers[0] >= len(s.sites) {
		return
	}
	switch id := numbers[0]; words[0] {
	case closedMark:
		s.closed[id] = true
	case statusMark:
		s.judge(s.sites[id], numbers[1:])
		delete(s.closed, id) // a loop may run the pipeline again
	}
}

func (s *sideStream) judge(at site, statuses []int) {
	if len(statuses) != len(at.commands) || slices.ContainsFunc(at.closers, func(id int) bool { return s.closed[id] }) {
		return
	}
	piped := len(at.commands) > 1
	if piped {
		statuses = statuses[:len(statuses)-1] // bash itself heeds the last stage
	}
	for i := at.feeder; i < len(statuses); i++ {
		if statuses[i] <= at.highest[i] || statuses[i] == sigpipeStatus && (piped || len(at.closers) > 0) {
			continue
		}
		how := "nothing looks at its status"
		if piped {
			how = fmt.Sprintf("the pipe to `%s` only passes its output on", clip(at.commands[len(statuses)]))
		}
		s.verdict = Verdict{Exit: statuses[i], Reason: fmt.Sprintf("`%s` failed on line %d, and %s", clip(at.commands[i]), at.line, how)}
		return
	}
}
