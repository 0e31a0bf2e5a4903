package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// suite runs a repository's tests with plain git and bash, so that nothing in
// Muster decides which of the commits that it turned down are counted.
type suite struct {
	options
	history history
	// passed holds what is known so far, by commit.
	passed map[string]bool
}

// passesAround reports whether the suite passes on c and on its parent.
func (s suite) passesAround(ctx context.Context, c commit) (bool, error) {
	ok, err := s.passes(ctx, c.id)
	if !ok {
		return false, err
	}
	return s.passes(ctx, c.parent)
}

func (s suite) passes(ctx context.Context, id string) (bool, error) {
	ok, known := s.passed[id]
	if known {
		return ok, nil
	}
	// The path is always the same, so that compilers' caches hit.
	dir := filepath.Join(s.dir, "plain")
	err := os.RemoveAll(dir)
	if err != nil {
		return false, err
	}
	clone := exec.CommandContext(ctx, "bash", "-ec", `git clone -q --shared --no-checkout "$1" "$2"; git -C "$2" checkout -q --detach "$3"`,
		"bash", string(s.history), dir, id)
	out, err := clone.CombinedOutput()
	if err != nil {
		return false, fmt.Errorf("check out %s: %w: %s", id, err, out)
	}
	for _, command := range slices.Concat(s.setup, []string{s.test}) {
		ok, err = s.succeeds(ctx, dir, command)
		if err != nil {
			return false, err
		}
		if !ok {
			break
		}
	}
	s.passed[id] = ok
	return ok, nil
}

// succeeds takes a command that runs out of time as failed.
func (s suite) succeeds(ctx context.Context, dir, command string) (bool, error) {
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "bash", "-c", command)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	_, exited := errors.AsType[*exec.ExitError](err)
	if exited {
		return false, ctx.Err()
	}
	return err == nil, err
}
