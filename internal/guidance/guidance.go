// Package guidance reads a project's instructions for agents: the AGENTS.md of a
// folder, or else its CLAUDE.md, and the files that those import with @path.
package guidance

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// MaxBytes bounds the text of one call, and so all that is needed of a file.
const MaxBytes = 32 << 10

const (
	maxImportDepth = 5
	// maxImports bounds the look-ups for one file, which may be a list of people's handles.
	maxImports = 64
)

var (
	names = []string{"AGENTS.md", "CLAUDE.md"}
	// foreign folders hold other projects, whose instructions are not this one's.
	foreign = []string{".git", ".venv", "venv", "node_modules", "vendor", "testdata"}

	code    = regexp.MustCompile("(?ms)^ *```.*?^ *```|^ *~~~.*?^ *~~~|`[^`\\n]*`")
	mention = regexp.MustCompile(`(?:^|[\s(])@([^\s@()]+)`)
)

// Read returns a file by its slash path from the project's root, or "" if no text file is there.
type Read func(name string) (string, error)

// Reader gives each file once. It is for one goroutine.
type Reader struct {
	read Read
	told string
	seen map[string]bool
}

// NewReader returns a Reader that leaves out the files that an earlier one put in told.
func NewReader(read Read, told string) *Reader {
	return &Reader{read: read, told: told, seen: map[string]bool{}}
}

// Root returns the instructions for the whole project.
func (r *Reader) Root() (string, error) {
	name, content, err := r.inFolder(".")
	if err != nil || content == "" {
		return "", err
	}
	var out strings.Builder
	err = r.add(&out, name, content, 0)
	return strings.TrimSpace(out.String()), err
}

// Above returns the instructions of the folders that are or hold the paths, the
// outermost first, less the root's.
func (r *Reader) Above(paths ...string) (string, error) {
	for _, name := range names {
		r.seen[name] = true
	}
	var out strings.Builder
	for _, p := range paths {
		for _, dir := range folders(p) {
			name, content, err := r.inFolder(dir)
			if err != nil {
				return "", err
			}
			if !r.isNew(name, content) {
				continue
			}
			out.WriteString(heading(name) + "These hold for the files below " + dir + "/.\n\n")
			if err := r.add(&out, name, content, 0); err != nil {
				return "", err
			}
		}
	}
	return strings.TrimSpace(out.String()), nil
}

// folders returns each start of a path, the shortest first, as far as it stays in the project.
func folders(p string) (dirs []string) {
	dir := ""
	for part := range strings.SplitSeq(path.Clean(p), "/") {
		if part == "" || part == "." || part == ".." || slices.Contains(foreign, part) {
			break
		}
		dir = path.Join(dir, part)
		dirs = append(dirs, dir)
	}
	return dirs
}

func (r *Reader) inFolder(dir string) (name, content string, err error) {
	for _, base := range names {
		name = path.Join(dir, base)
		content, err = r.read(name)
		if err != nil || content != "" {
			break
		}
	}
	return name, content, err
}

func (r *Reader) isNew(name, content string) bool {
	return content != "" && !r.seen[name] && !strings.Contains(r.told, heading(name))
}

func heading(name string) string { return "## From " + name + "\n\n" }

// add writes a file, and then those that it imports.
func (r *Reader) add(out *strings.Builder, name, content string, depth int) error {
	r.seen[name] = true
	if room := max(MaxBytes-out.Len(), 0); len(content) > room {
		out.WriteString(text.Clip(content, room) + "\n[cut short: read the rest in " + name + "]\n\n")
		return nil
	}
	out.WriteString(strings.TrimSpace(strings.ToValidUTF8(content, "\uFFFD")) + "\n\n")
	if depth == maxImportDepth {
		return nil
	}
	for _, imported := range imports(name, content) {
		content, err := r.read(imported)
		if err != nil {
			return err
		}
		if !r.isNew(imported, content) {
			continue
		}
		out.WriteString(heading(imported))
		if err := r.add(out, imported, content, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// imports returns the paths in the project that a file names after an @, outside its code.
func imports(name, content string) (paths []string) {
	for _, m := range mention.FindAllStringSubmatch(code.ReplaceAllString(content, " "), maxImports) {
		target := strings.TrimRight(m[1], ".,;:!?")
		joined := path.Join(path.Dir(name), target)
		if !path.IsAbs(target) && joined != ".." && !strings.HasPrefix(joined, "../") {
			paths = append(paths, joined)
		}
	}
	return paths
}
