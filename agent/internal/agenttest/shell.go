// Package agenttest runs agents outside a job, for the tests of the agents.
package agenttest

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
)

// Shell runs real processes with a private HOME and no sandbox.
type Shell struct {
	t         testing.TB
	Dir, Home string
	// Last is the latest command.
	Last agent.Command
}

// NewShell returns a Shell in a new folder that holds files.
func NewShell(t testing.TB, files map[string]string) *Shell {
	return &Shell{t: t, Dir: Folder(t, files), Home: t.TempDir()}
}

// Task returns a task for the shell's folder.
func (s *Shell) Task(prompt string) agent.Task {
	return agent.Task{Prompt: prompt, Dir: s.Dir, Shell: s}
}

// Read returns a file in the shell's folder.
func (s *Shell) Read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(s.Dir, name))
	require.NoError(s.t, err)
	return string(data)
}

// Run implements [agent.Shell].
func (s *Shell) Run(ctx context.Context, c agent.Command) (int, error) {
	s.Last = c
	for name, data := range c.Home {
		if err := write(s.Home, name, data); err != nil {
			return 0, err
		}
	}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir = s.Dir
	cmd.Stdin = c.Stdin
	cmd.Stdout = c.Stdout
	cmd.Stderr = c.Stderr
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Home}, c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), ctx.Err()
	}
	return 0, cmp.Or(ctx.Err(), err)
}

// Folder returns a new folder that holds files. One that starts with #! is executable.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, write(dir, name, []byte(content)))
	}
	return dir
}

func write(dir, name string, data []byte) error {
	path := filepath.Join(dir, name)
	mode := os.FileMode(0o600)
	if len(data) > 1 && string(data[:2]) == "#!" {
		mode = 0o700
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A process forked meanwhile would hold the file open, and so make it "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, data, mode)
}
