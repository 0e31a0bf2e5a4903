package worktree

import (
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/git"
)

// maxGitFile bounds what is read of one file in a .git.
const maxGitFile = 256 << 20

// userGit is a .git that the folder's user may have changed in any way. Git is
// never run on it. Its files are read as plain data, and only if they are
// regular files inside the folder.
type userGit struct {
	root *os.Root
	dir  string
}

// gitDirOf returns the .git of a folder below root, which may be a file that names another.
func gitDirOf(root *os.Root, folder string) userGit {
	target, ok := strings.CutPrefix(userGit{root, folder}.line(".git"), "gitdir: ")
	if !ok {
		target = ".git"
	}
	return userGit{root, path.Join(folder, target)}
}

// read returns a file, or "" if it cannot be had.
func (g userGit) read(name string) string {
	file, err := g.root.OpenFile(path.Join(g.dir, name), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxGitFile {
		return ""
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	if _, err := io.CopyN(&text, file, info.Size()); err != nil {
		return ""
	}
	return text.String()
}

func (g userGit) line(name string) string { return strings.TrimSpace(g.read(name)) }

// head returns the commit that is checked out, in hexadecimal, or "".
func (g userGit) head() string {
	id := g.line("HEAD")
	if ref, ok := strings.CutPrefix(id, "ref: "); ok {
		id = g.resolve(ref)
	}
	if !git.IsID(id) {
		return ""
	}
	return id
}

func (g userGit) resolve(ref string) string {
	if id := g.line(ref); id != "" {
		return id
	}
	for line := range strings.Lines(g.read("packed-refs")) {
		if id, ok := strings.CutSuffix(line, " "+ref+"\n"); ok {
			return id
		}
	}
	return ""
}
