// Package gittest makes real git repositories and servers for tests. Nothing
// in it reads the machine's git settings, and servers listen on loopback only.
package gittest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Repo is a repository that lives as long as its test. Methods fail the test on error.
type Repo struct {
	Dir string
	t   testing.TB
}

// Env returns an environment in which git has an empty home and no settings.
func Env(t testing.TB) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
}

// New makes a repository on the branch main, with one commit of files as
// [Repo.Write] writes them. With nil files it has no commit. initArgs go to `git init`.
func New(t testing.TB, files map[string]string, initArgs ...string) *Repo {
	t.Helper()
	r := At(t, tempDir(t))
	r.Git(append([]string{"init", "-q", "--template=", "-b", "main"}, initArgs...)...)
	if files != nil {
		r.Commit("Start", files)
	}
	return r
}

// At returns the repository in dir.
func At(t testing.TB, dir string) *Repo { return &Repo{Dir: dir, t: t} }

// Bare returns a new bare clone of r.
func (r *Repo) Bare() *Repo {
	r.t.Helper()
	bare := At(r.t, filepath.Join(tempDir(r.t), "repo.git"))
	r.Git("clone", "-q", "--bare", "--template=", r.Dir, bare.Dir)
	return bare
}

// Write writes files, by slash path, in the working tree. One that starts with "#!" is executable.
func (r *Repo) Write(files map[string]string) {
	r.t.Helper()
	for name, content := range files {
		path := filepath.Join(r.Dir, filepath.FromSlash(name))
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(r.t, os.WriteFile(path, []byte(content), mode))
	}
}

// Commit writes files, commits all of the working tree, ignored files too, and returns the commit.
func (r *Repo) Commit(message string, files map[string]string) string {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "-A", "-f")
	r.Git("commit", "-q", "--allow-empty", "-m", message)
	return r.Git("rev-parse", "HEAD")
}

// Git runs git in the repository and returns its output without the last newline.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return strings.TrimSuffix(r.output(args...), "\n")
}

// Read returns a file as a branch or commit has it.
func (r *Repo) Read(rev, path string) string {
	r.t.Helper()
	return r.output("cat-file", "blob", rev+":"+path)
}

// Files returns the paths that a branch or commit has.
func (r *Repo) Files(rev string) []string {
	r.t.Helper()
	return strings.FieldsFunc(r.output("ls-tree", "-r", "-z", "--name-only", rev), func(c rune) bool { return c == 0 })
}

// Has reports whether rev names something: a branch, a commit, or "branch:path".
func (r *Repo) Has(rev string) bool {
	return r.command("cat-file", "-e", rev).Run() == nil
}

func (r *Repo) output(args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	cmd := r.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func (r *Repo) command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
	return cmd
}

// tempDir resolves symlinks, as git does in the paths that it prints.
func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
