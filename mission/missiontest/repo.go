package missiontest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// repo is the repository that a test's run delivers to.
type repo struct {
	dir string
	env []string
}

func (r repo) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", r.dir, "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args)...)
	// A test that a git hook started has variables that point at the real repository.
	cmd.Env = slices.DeleteFunc(slices.Clone(r.env), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

func (r repo) create(ctx context.Context, from string, files Files) error {
	if err := os.Mkdir(r.dir, 0o700); err != nil {
		return err
	}
	start := []string{"init", "--template=", "--initial-branch=main"}
	if from != "" {
		top, err := repo{from, r.env}.git(ctx, "rev-parse", "--absolute-git-dir")
		if err != nil {
			return err
		}
		start = []string{"clone", "--template=", "--", strings.TrimSuffix(top, "\n"), "."}
	}
	if _, err := r.git(ctx, start...); err != nil {
		return err
	}
	// A test asks for nobody's key.
	if _, err := r.git(ctx, "config", "commit.gpgsign", "false"); err != nil {
		return err
	}
	if err := (Work{Write: files}).apply(r.dir); err != nil {
		return err
	}
	if _, err := r.git(ctx, "add", "--all", "--force"); err != nil {
		return err
	}
	_, err := r.git(ctx, "commit", "--allow-empty", "--message=Start the test")
	return err
}

func (r repo) changes(ctx context.Context, from, to string) (written Files, removed []string, err error) {
	list, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-status", "--ignore-submodules", from, to)
	if err != nil {
		return nil, nil, err
	}
	written = Files{}
	for fields := strings.Split(list, "\x00"); len(fields) > 1; fields = fields[2:] {
		status := fields[0]
		name := fields[1]
		if status == "D" {
			removed = append(removed, name)
			continue
		}
		written[name], err = r.git(ctx, "cat-file", "blob", to+":"+name)
		if err != nil {
			return nil, nil, err
		}
	}
	return written, removed, nil
}

// apply changes the files in dir, and none outside it.
func (w Work) apply(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range w.Remove {
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	for name, text := range w.Write {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
		if strings.HasPrefix(text, "#!") {
			if err := root.Chmod(name, 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}
