package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Every command starts as a bash script that waits at a gate: a socket on
// descriptor 2, with the real standard error on 3. Whatever goes wrong in
// making the sandbox arrives there, and is never taken for the command's own
// failure. The script sends a NUL, and goes on when it is sent a line. If this
// process died in the meantime, it reads the end of the stream instead.
const (
	atGate = `printf '\0' >&2 && read -r -u 2 || exit 125; `
	// thenExec becomes the command.
	thenExec = `exec -- "$@" 2>&3 3>&-`
	// thenInit stays as the first process of a pid namespace. It reaps orphans,
	// and the kernel kills what is left before its exit can be seen.
	thenInit = `exec 2>/dev/null 4>&-; (` + thenExec + `); exit`
)

// gate is this process's end of the socket. Closing it interrupts a wait.
type gate struct{ *os.File }

func newGate() (g *gate, far *os.File, err error) {
	syscall.ForkLock.RLock() // macOS cannot set close-on-exec in the same call
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|sockCloexec, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // cannot fail on a new socket
	return &gate{os.NewFile(uintptr(fds[0]), "gate")}, os.NewFile(uintptr(fds[1]), "gate"), nil
}

// wait returns when the script is at the gate, with what was said before.
func (g *gate) wait() (said string, err error) {
	said, err = bufio.NewReader(g).ReadString(0)
	if err != nil {
		// What bubblewrap reports in JSON comes before its complaint.
		said = said[strings.LastIndex(said, "}\n")+1:]
		return "", fmt.Errorf("the sandbox did not start: %s", strings.Join(strings.Fields(said), " "))
	}
	return said, nil
}

func (g *gate) open() error {
	_, err := g.WriteString("\n")
	return err
}

// pass lets a started command through, and returns how to kill it.
func (g *gate) pass(ctx context.Context, l launch) (kill func(), err error) {
	defer context.AfterFunc(ctx, func() { _ = g.Close() })()
	said, err := g.wait()
	if err != nil {
		return nil, err
	}
	kill, err = l.admit(g, said)
	if err != nil {
		return nil, err
	}
	if err := g.open(); err != nil {
		kill()
		return nil, err
	}
	return kill, nil
}
