package job

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/agent"
)

// checkScript is the program that MUSTER_CHECK names. It takes a PATH and the
// agent's folder. A call makes a folder with a FIFO, holds that open, and writes
// the folder's name to the FIFO "calls". It then reads "wait" any number of
// times, and last its exit status, by when the verdict is in the folder.
const checkScript = `#!/bin/sh
if [ $# -gt 0 ]; then
	echo 'MUSTER_CHECK takes no arguments: it judges all the work so far' >&2
	exit 2
fi
PATH=%s
folder=%s
if [ ! -p "$folder/calls" ]; then
	echo "MUSTER_CHECK cannot work, as $folder/calls was removed" >&2
	exit 2
fi
call=$(mktemp -d "$folder/call.XXXXXXXX") && mkfifo "$call/status" || exit 2
exec 3<>"$call/status"
echo "${call##*/}" >>"$folder/calls" || exit 2
while read -r status <&3 && [ "$status" = wait ]; do
	echo 'still checking' >&2
done
cat "$call/verdict"
rm -rf "$call"
exit "$status"
`

const (
	checkProgram = "check"
	// watchEvery is how soon the check of a call that was killed is stopped.
	watchEvery = 100 * time.Millisecond
	// remindEvery keeps a waiting call from being taken for an idle command.
	remindEvery = 30 * time.Second
)

var callName = regexp.MustCompile(`^call\.\w{8}$`)

// checkCalls answers the calls of checkScript in turn. The agent can write all
// of the folder, so nothing in it is trusted, and no link leads out of it.
type checkCalls struct {
	checker agent.Checker
	root    *os.Root
	calls   *os.File
	// last is the line that ends the reading of calls.
	last    string
	serving sync.WaitGroup
}

// serveChecks puts the program in the agent's folder, and answers it until ctx
// ends. The caller must then end the agent's processes, and call close.
func (r *run) serveChecks(ctx context.Context, checker agent.Checker) (*checkCalls, error) {
	folder := r.agentFolder()
	script := fmt.Sprintf(checkScript, shellWord(r.box.Env(false)["PATH"]), shellWord(r.box.Inside(folder)))
	// A process forked meanwhile would hold the file open, and so make it "busy".
	syscall.ForkLock.RLock()
	err := os.WriteFile(filepath.Join(folder.Path, checkProgram), []byte(script), 0o700)
	syscall.ForkLock.RUnlock()
	if err := errors.Join(err, syscall.Mkfifo(filepath.Join(folder.Path, "calls"), 0o600)); err != nil {
		return nil, err
	}
	s := &checkCalls{checker: checker, last: rand.Text()}
	s.root, err = os.OpenRoot(folder.Path)
	if err != nil {
		return nil, err
	}
	s.calls, err = s.root.OpenFile("calls", os.O_RDWR, 0)
	if err != nil {
		return nil, errors.Join(err, s.root.Close())
	}
	s.serving.Go(func() { s.serve(ctx) })
	return s, nil
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (s *checkCalls) close() {
	// Not on every system does closing a FIFO end a read of it.
	fmt.Fprintf(s.calls, "\n%s\n", s.last)
	_ = s.calls.Close()
	s.serving.Wait()
	_ = s.root.Close()
}

func (s *checkCalls) serve(ctx context.Context) {
	for lines := bufio.NewReader(s.calls); ; {
		line, _, err := lines.ReadLine()
		if err != nil || string(line) == s.last {
			return
		}
		if ctx.Err() == nil && callName.Match(line) {
			s.answer(ctx, string(line))
		}
	}
}

func (s *checkCalls) answer(ctx context.Context, call string) {
	if s.tell(call, "") != nil {
		_ = s.root.RemoveAll(call) // at worst it goes with the job
		return
	}
	wanted, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer cancel()
		s.watch(wanted, call)
	})
	verdict, err := s.checker.Check(wanted)
	cancel()
	watching.Wait()
	if err != nil { // its caller is gone, or is about to be ended
		_ = s.root.RemoveAll(call)
		return
	}
	status := "1\n"
	if verdict.Passed {
		status = "0\n"
	}
	if writeNew(s.root, call+"/verdict", []byte(strings.TrimRight(verdict.Text, "\n")+"\n")) != nil {
		status = "2\n"
	}
	if s.tell(call, status) != nil {
		_ = s.root.RemoveAll(call)
	}
}

// watch returns when ctx ends or the caller is gone.
func (s *checkCalls) watch(ctx context.Context, call string) {
	reminders := time.NewTicker(remindEvery)
	defer reminders.Stop()
	for {
		var line string
		select {
		case <-ctx.Done():
			return
		case <-reminders.C:
			line = "wait\n"
		case <-time.After(watchEvery):
		}
		if s.tell(call, line) != nil {
			return
		}
	}
}

// tell writes to a call's FIFO. It fails if no process holds that open.
func (s *checkCalls) tell(call, line string) error {
	fifo, err := s.root.OpenFile(call+"/status", os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer fifo.Close()
	info, err := fifo.Stat()
	if err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		return errors.Join(err, fs.ErrInvalid)
	}
	_ = fifo.SetWriteDeadline(time.Now().Add(time.Minute)) // where there are no deadlines, a write never waits
	_, err = io.WriteString(fifo, line)
	return err
}
