package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/muster/muster/fault"
)

// launch is how one level starts a command.
type launch struct {
	cmd *exec.Cmd
	// start starts cmd, and returns what to call when it has ended.
	start func() (done func(), err error)
	// admit runs while the script waits at the gate, and is given what came
	// before the NUL. It returns how to kill every process of the command.
	admit func(g *gate, said string) (kill func(), err error)
	// mark is on its processes, if it has no pid namespace.
	mark mark
}

func (s *Sandbox) script(text string, c Command) []string {
	// With -p, bash reads no BASH_ENV.
	return append([]string{s.bash, "--norc", "-p", "-c", s.limits.cgroups.joinScript() + text, "bash"}, c.Args...)
}

// Run runs c until its first process ends, then kills the rest. A non-zero exit
// is not an error; death by a signal is 128 plus its number, and a program that
// is not found is 127. If ctx ends first, the error is ctx's. Any other error
// is of origin infra, though a [LimitError] in it is the command's own failure.
func (s *Sandbox) Run(ctx context.Context, c Command) (exit int, err error) {
	if len(c.Args) == 0 {
		return 0, fault.Errorf(fault.Infra, "the command names no program")
	}
	err = ctx.Err()
	if err == nil {
		exit, err = s.run(ctx, c)
	}
	if err != nil && ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return exit, fault.Wrap(fault.Infra, err)
}

func (s *Sandbox) run(ctx context.Context, c Command) (exit int, err error) {
	g, far, err := newGate()
	if err != nil {
		return 0, err
	}
	defer g.Close()
	defer far.Close()
	var std streams
	defer func() { err = errors.Join(err, std.finish()) }()
	if err := std.open(c); err != nil {
		return 0, err
	}
	l, err := s.launch(c)
	if err != nil {
		return 0, err
	}
	cmd := l.cmd
	cmd.Env = slices.Concat([]string{"PWD=" + c.Dir}, c.Env, cmd.Env)
	// The nil files close descriptors that this process may itself have inherited.
	cmd.Stdin = std.stdin
	cmd.Stdout = std.stdout
	cmd.Stderr = far
	cmd.ExtraFiles = make([]*os.File, 16)
	cmd.ExtraFiles[0] = std.stderr
	if s.level == Bwrap {
		cmd.ExtraFiles[1] = far // for --info-fd
	}
	group := s.limits.newCgroup()
	defer group.remove()
	group.offer(cmd.ExtraFiles)
	done, err := l.start()
	if err != nil {
		return 0, fmt.Errorf("starting a command in %s: %w", c.Dir, err)
	}
	defer done()
	_ = far.Close()
	std.started()

	kill, err := g.pass(ctx, l)
	if err != nil {
		_ = g.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return 0, err
	}
	defer kill()
	stop := context.AfterFunc(ctx, kill)
	endLimits := s.limits.enforce(group, l, kill)
	err = cmd.Wait()
	passed := endLimits()
	if !stop() {
		return 0, ctx.Err()
	}
	if passed != nil {
		return 0, passed
	}
	if cmd.ProcessState == nil {
		return 0, err
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func killGroup(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) }

// grouped is the launch of a level that has no pid namespace. The command is a
// process group, is marked, and is watched.
func (s *Sandbox) grouped(args []string, dir string) launch {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	m := newMark()
	cmd.Env = m.env()
	return launch{
		cmd:   cmd,
		mark:  m,
		start: func() (func(), error) { return func() {}, cmd.Start() },
		admit: func(*gate, string) (func(), error) {
			if err := m.put(cmd.Process.Pid); err != nil {
				return nil, err
			}
			_, kill, err := s.watch(cmd.Process.Pid, m)
			return kill, err
		},
	}
}

// watch starts a bash that kills a process group and the marked processes if
// this process dies. With group 0 it leads a new group for others to join. kill
// ends them and the watcher.
func (s *Sandbox) watch(group int, m mark) (id int, kill func(), err error) {
	watcher := exec.Command(s.bash, "--norc", "-c", watchScript, strconv.Itoa(-group), m.String())
	watcher.Env = []string{"SHELL=" + s.bash}
	watcher.Dir = "/"
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := watcher.StdinPipe(); err != nil {
		return 0, nil, err
	}
	if err := watcher.Start(); err != nil {
		return 0, nil, err
	}
	id = cmp.Or(group, watcher.Process.Pid)
	return id, sync.OnceFunc(func() {
		killGroup(id)
		m.killAll()
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
	}), nil
}
