package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// history is the path of a bare copy of the repository. Missions deliver their
// branches to it, so that the original is only read.
type history string

// commit is one that has exactly one parent.
type commit struct {
	id     string
	parent string
}

// copyHistory makes the copy, or brings one from an earlier run up to date.
func copyHistory(ctx context.Context, repo, dir string) (history, error) {
	h := history(dir)
	_, err := h.git(ctx, "init", "-q", "--bare")
	if err != nil {
		return "", err
	}
	_, err = h.git(ctx, "fetch", "-q", "--no-auto-gc", "--end-of-options", repo, "+HEAD:refs/heads/replay-head", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	if err != nil {
		return "", err
	}
	_, err = h.git(ctx, "symbolic-ref", "HEAD", "refs/heads/replay-head")
	return h, err
}

func (h history) git(ctx context.Context, args ...string) (string, error) {
	return h.gitWith(ctx, nil, args...)
}

func (h history) gitWith(ctx context.Context, env []string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"GIT_DIR=" + string(h)})
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// commits lists those of a revision or range, the newest first.
func (h history) commits(ctx context.Context, from string) ([]commit, error) {
	out, err := h.git(ctx, "rev-list", "--parents", "--min-parents=1", "--max-parents=1", "--end-of-options", from, "--")
	if err != nil {
		return nil, err
	}
	var commits []commit
	for line := range strings.Lines(out) {
		id, parent, _ := strings.Cut(strings.TrimSpace(line), " ")
		commits = append(commits, commit{id, parent})
	}
	return commits, nil
}

var sourceExtensions = strings.Fields(`.go .py .js .mjs .cjs .jsx .ts .mts .cts .tsx .rs .java .kt .scala
	.c .h .cc .cpp .hpp .cs .rb .php .swift .sh`)

// isCode reports whether a file is source, of the product or of its tests.
func isCode(file string) bool {
	top, _, _ := strings.Cut(file, "/")
	return top != "doc" && top != "docs" && slices.Contains(sourceExtensions, path.Ext(file))
}

func (h history) changedFiles(ctx context.Context, from, to string) ([]string, error) {
	out, err := h.git(ctx, "diff-tree", "-r", "-z", "--name-only", from, to)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// message returns valid text that is not empty, as a prompt must be.
func (h history) message(ctx context.Context, c commit) (string, error) {
	out, err := h.git(ctx, "log", "-1", "--format=%B", c.id)
	out = strings.TrimSpace(strings.ToValidUTF8(out, "?"))
	if out == "" {
		out = "Make the change."
	}
	return out, err
}

// write turns the files of c's parent in dir into those of c. It leaves other
// files alone, and changes nothing more when it is called again.
func (h history) write(ctx context.Context, c commit, dir string) error {
	scratch, err := os.MkdirTemp("", "replay-index-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index"), "GIT_WORK_TREE=" + dir}
	_, err = h.gitWith(ctx, env, "read-tree", c.parent)
	if err != nil {
		return err
	}
	_, err = h.gitWith(ctx, env, "read-tree", "--reset", "-u", c.id)
	return err
}
