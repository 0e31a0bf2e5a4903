// Package git runs the git program with an environment that its caller chose
// in full, and parses what it prints.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Cmd is one run of git. Its methods return changed copies.
type Cmd struct {
	Path  string
	Args  []string
	Env   []string
	Dir   string
	Stdin io.Reader
	Files []*os.File // descriptors from 3
}

// With adds arguments.
func (c Cmd) With(args ...string) Cmd {
	c.Args = slices.Concat(c.Args, args)
	return c
}

// Config adds settings, each as name=value. They show in the command line.
func (c Cmd) Config(settings ...string) Cmd {
	for _, s := range settings {
		c = c.With("-c", s)
	}
	return c
}

// Setenv adds variables, each as NAME=value.
func (c Cmd) Setenv(vars ...string) Cmd {
	c.Env = slices.Concat(c.Env, vars)
	return c
}

// Input sets standard input.
func (c Cmd) Input(s string) Cmd {
	c.Stdin = strings.NewReader(s)
	return c
}

// Command prepares the process. It has a session of its own, so that it cannot
// prompt on the terminal and so that cancelling ctx ends its children too.
func (c Cmd) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, slices.Concat(c.Args, args)...)
	cmd.Env = append([]string{"LC_ALL=C"}, c.Env...)
	cmd.Dir = c.Dir
	cmd.Stdin = c.Stdin
	cmd.ExtraFiles = c.Files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// Output runs a subcommand and returns what it printed, also when it fails.
func (c Cmd) Output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := c.Stream(ctx, &out, args...)
	return out.String(), err
}

// Stream runs a subcommand with its output going to w. A failure is ctx's error or an [*Error].
func (c Cmd) Stream(ctx context.Context, w io.Writer, args ...string) error {
	stderr := Capped{Limit: 64 << 10}
	cmd := c.Command(ctx, args...)
	cmd.Stdout = w
	cmd.Stderr = &stderr
	err := cmd.Run()
	// A daemon that git started, such as a shared SSH connection, may hold the pipes.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		text := stderr.String()
		if stderr.Dropped > 0 { // half of a secret could not be redacted
			text = text[:strings.LastIndexByte(text, '\n')+1]
		}
		return &Error{Verb: args[0], Code: exit.ExitCode(), Stderr: text}
	}
	return fmt.Errorf("run git %s: %w", args[0], err)
}

// Error is git ending in failure.
type Error struct {
	Verb   string
	Code   int // -1 after a signal
	Stderr string
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s exited with status %d: %s", e.Verb, e.Code, Summary(e.Stderr))
}

// Exited reports whether err is git exiting with code.
func Exited(err error, code int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// Capped is a writer that keeps its first Limit bytes and counts the rest.
type Capped struct {
	Limit   int
	Dropped int
	buf     bytes.Buffer
}

func (c *Capped) Write(p []byte) (int, error) {
	n := min(len(p), c.Limit-c.buf.Len())
	c.buf.Write(p[:n])
	c.Dropped += len(p) - n
	return len(p), nil
}

func (c *Capped) String() string { return c.buf.String() }

// Only returns the variables of env that have one of the names.
func Only(env []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return !slices.Contains(names, name)
	})
}
