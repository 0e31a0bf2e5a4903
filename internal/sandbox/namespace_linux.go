package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// A new network namespace has its loopback down. Raising it takes the owner's
// rights, which this process has from outside, and a socket made inside. So the
// script makes one, and is held between making it and connecting it while this
// process borrows it. The connection sends nothing, and proves the loopback up.
const (
	openSocket = `exec 4<>/dev/udp/127.0.0.1/9 || exit 125; `
	socketFD   = 4
)

func (s *Sandbox) launchNamespaces(c Command) launch {
	text := atGate + thenInit
	flags := uintptr(unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWIPC)
	if !c.Network {
		text = atGate + openSocket + text
		flags |= unix.CLONE_NEWNET
	}
	args := s.script(text, c)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.Dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: flags, Pdeathsig: syscall.SIGKILL}
	return launch{
		cmd: cmd,
		start: func() (func(), error) {
			_, done, err := startOnThread(cmd, func() error { return s.confine(c) })
			return done, err
		},
		admit: func(g *gate, _ string) (func(), error) {
			err := mapUser(cmd.Process.Pid)
			if err == nil && !c.Network {
				err = raiseLoopback(g, cmd.Process.Pid)
			}
			return func() { _ = cmd.Process.Kill() }, err
		},
	}
}

// mapUser gives the command this process's ids. os/exec would do so from the
// confined thread, which cannot write to /proc. The script has by now lost its
// capabilities in an exec, and cannot gain any.
func mapUser(pid int) error {
	for _, file := range [][2]string{
		{"setgroups", "deny"},
		{"uid_map", fmt.Sprintf("%d %[1]d 1", os.Geteuid())},
		{"gid_map", fmt.Sprintf("%d %[1]d 1", os.Getegid())},
	} {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, file[0]), []byte(file[1]), 0); err != nil {
			return err
		}
	}
	return nil
}

func raiseLoopback(g *gate, pid int) error {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(process)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	err = stepUntil(g, pid, func() bool {
		socket, err := unix.PidfdGetfd(process, socketFD, 0)
		if err != nil {
			return false
		}
		defer unix.Close(socket)
		return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo) == nil
	})
	if err != nil {
		return fmt.Errorf("raising the loopback: %w", err)
	}
	_, err = g.wait()
	return err
}

// stepUntil opens the gate and runs the script one system call at a time, until
// reached says that it may run on.
func stepUntil(g *gate, pid int, reached func() bool) error {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	if err := unix.PtraceSeize(pid); err != nil {
		return os.NewSyscallError("ptrace", err)
	}
	if err := errors.Join(unix.PtraceInterrupt(pid), g.open()); err != nil {
		return err
	}
	for {
		var status unix.WaitStatus
		switch _, err := unix.Wait4(pid, &status, unix.WALL, nil); {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return os.NewSyscallError("wait4", err)
		case !status.Stopped():
			return errors.New("bash made no socket that could be used")
		case reached():
			return os.NewSyscallError("ptrace", unix.PtraceDetach(pid))
		}
		if err := unix.PtraceSyscall(pid, 0); err != nil {
			return os.NewSyscallError("ptrace", err)
		}
	}
}
