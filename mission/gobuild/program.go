package gobuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/planfd"
)

// stopGrace is how long a plan has to return once its context has ended.
const stopGrace = 30 * time.Second

// Program is a plan that has been built.
type Program struct {
	// Path is the executable.
	Path string
	// Digest is that of its source, for [mission.Config.PlanDigest].
	Digest string
	// Standalone says that it does not link package goplan, and so has no Plan.
	Standalone bool

	file string
}

// Process is what a plan's process is given. Its fields are those of [exec.Cmd].
type Process struct {
	Env            []string
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Plan returns a plan that starts the program each time that it is run, with the
// caller's rights and outside the sandbox. When the plan returns, the program
// has ended, and so has every process left in its group.
//
// A program that ends before its plan has returned is an error of origin infra.
// What it printed goes only to the writers: it may hold a secret, and an error
// is stored. One that is still running 30 seconds after ctx has ended is killed.
func (p Program) Plan(with Process) mission.Plan {
	return func(ctx context.Context, h *mission.Handle) error {
		if p.Standalone {
			return noPlanError{p.file}
		}
		c, err := p.start(with)
		if err != nil {
			return fault.Errorf(fault.Infra, "starting the plan %s: %w", p.file, err)
		}
		var watcher sync.WaitGroup
		defer watcher.Wait()
		watcher.Go(func() { c.killAfter(ctx.Done(), stopGrace) })
		err = mission.RemotePlan(c)(ctx, h)
		// With its socket closed, the program exits by itself.
		c.killIn(time.Second)
		return err
	}
}

// noPlanError is the error of a program that never calls goplan.Main.
type noPlanError struct{ file string }

func (e noPlanError) Error() string {
	return e.file + " has no plan: its func main must call goplan.Main(plan)"
}

func (noPlanError) Unwrap() error { return fault.Wrap(fault.Code, mission.ErrInvalid) }

// child is a plan's process, and the connection to it.
type child struct {
	*os.File
	cmd  *exec.Cmd
	file string
	// exited is closed once the process and its group are gone.
	exited chan struct{}
}

func (p Program) start(with Process) (*child, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: p.Path, Env: with.Env, Dir: with.Dir, Stdin: with.Stdin, Stdout: with.Stdout, Stderr: with.Stderr,
		ExtraFiles: []*os.File{theirs}, WaitDelay: time.Second,
		// In a session of its own, it learns of Ctrl-C from its context alone, can
		// still read a terminal, and can be ended together with its children.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	cmd.Env = append(slices.Clone(cmd.Environ()), planfd.Var+"=3") // the first of ExtraFiles
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	c := &child{File: ours, cmd: cmd, file: p.file, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // Read reports how it ended
		c.kill()
		// A process that has left the group may still hold the other end.
		_ = ours.SetDeadline(time.Now())
	}()
	return c, nil
}

// socketPair returns two connected sockets. Closing ours interrupts its Read.
func socketPair() (ours, theirs *os.File, err error) {
	// The lock keeps them from a process that another goroutine starts meanwhile.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	if err := syscall.SetNonblock(fds[0], true); err != nil {
		return nil, nil, errors.Join(err, syscall.Close(fds[0]), syscall.Close(fds[1]))
	}
	return os.NewFile(uintptr(fds[0]), "the plan"), os.NewFile(uintptr(fds[1]), "the run"), nil
}

// Read says how the process ended, in place of saying that the socket did.
func (c *child) Read(buffer []byte) (int, error) {
	n, err := c.File.Read(buffer)
	if err == nil {
		return n, nil
	}
	c.killIn(time.Second)
	how := fmt.Sprint(c.cmd.ProcessState)
	if c.cmd.ProcessState.Success() {
		how += "; func main must call goplan.Main(plan), and a plan must not call os.Exit"
	}
	return n, fault.Errorf(fault.Infra, "the program of %s ended before its plan returned (%s)", c.file, how)
}

func (c *child) kill() { _ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL) }

// killIn waits for the process to end, and kills it if that takes too long.
func (c *child) killIn(grace time.Duration) {
	select {
	case <-c.exited:
	case <-time.After(grace):
		c.kill()
		<-c.exited
	}
}

// killAfter is killIn, counted from when stop is closed.
func (c *child) killAfter(stop <-chan struct{}, grace time.Duration) {
	select {
	case <-c.exited:
	case <-stop:
		c.killIn(grace)
	}
}
