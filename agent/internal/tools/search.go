package tools

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxMatchBytes = 300

// skipped reports whether a walk passes over a folder that it was not sent to.
func skipped(name string) bool {
	return slices.Contains([]string{".git", "node_modules", ".venv", "__pycache__"}, name)
}

// listing collects lines up to a limit.
type listing struct {
	strings.Builder
	limit int
	cut   bool
}

// add reports whether there was room for the line.
func (l *listing) add(line string) bool {
	l.cut = l.Len() >= l.limit
	if !l.cut {
		l.WriteString(line + "\n")
	}
	return !l.cut
}

func (l *listing) text(none string) string {
	text := strings.ToValidUTF8(l.String(), "\uFFFD")
	if l.cut {
		text += "[there is more; narrow the path, the glob or the pattern]\n"
	}
	return cmp.Or(text, none)
}

// start resolves the place that a search or listing begins at.
func (b *Box) start(name string) (string, fs.FileInfo, error) {
	rel, err := b.local(name)
	if err != nil {
		return "", nil, err
	}
	info, err := b.root.Stat(rel)
	return filepath.ToSlash(rel), info, err
}

// walk visits, in order and until visit returns false, the files under start
// that match glob. It follows no link below start.
func (b *Box) walk(ctx context.Context, start, glob string, visit func(name string) bool) error {
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a valid glob", glob)
	}
	return fs.WalkDir(b.root.FS(), start, func(name string, d fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && name == start:
			return err
		case err != nil:
			return nil
		case d.IsDir() && name != start && skipped(d.Name()):
			return fs.SkipDir
		case d.IsDir():
			return nil
		}
		matches := func(s string) bool { return doublestar.MatchUnvalidated(glob, s) }
		wanted := glob == "" || matches(name) || matches(path.Base(name)) || matches(strings.TrimPrefix(name, start+"/"))
		if wanted && !visit(name) {
			return fs.SkipAll
		}
		return nil
	})
}

type searchArgs struct {
	Pattern string `json:"pattern" jsonschema:"RE2 syntax; begin with (?i) to ignore case"`
	Path    string `json:"path,omitempty" jsonschema:"the file or folder to search; default the whole checkout"`
	Glob    string `json:"glob,omitempty" jsonschema:"only files that match, such as *.go or src/**/*.ts"`
}

func (a searchArgs) String() string { return strings.TrimSpace(a.Pattern + " " + a.Path) }

func (b *Box) search(ctx context.Context, a searchArgs) (string, error) {
	re, err := regexp.Compile(a.Pattern)
	if err != nil {
		return "", err
	}
	start, _, err := b.start(a.Path)
	if err != nil {
		return "", err
	}
	mayMatch := prefilter(a.Pattern)
	found := func(line string) bool { return re.MatchString(strings.TrimRight(line, "\r\n")) }
	out := listing{limit: b.cfg.MaxOutput}
	err = b.walk(ctx, start, a.Glob, func(name string) bool {
		content, err := b.load(name)
		if err != nil || !mayMatch(content) {
			return true
		}
		// Matching after redaction keeps a pattern from spelling out a secret.
		number := 0
		for line := range strings.Lines(b.cfg.Recorder.Redact(strings.TrimPrefix(content, bom))) {
			number++
			if found(line) && !out.add(fmt.Sprintf("%s:%d:%s", name, number, shown(line, maxMatchBytes))) {
				return false
			}
		}
		return true
	})
	return out.text("no match"), err
}

type listArgs struct {
	Path string `json:"path,omitempty" jsonschema:"the folder; default the root of the checkout"`
	Glob string `json:"glob,omitempty" jsonschema:"list the files at any depth that match, such as *_test.go"`
}

func (a listArgs) String() string { return strings.TrimSpace(a.Path + " " + a.Glob) }

func (b *Box) list(ctx context.Context, a listArgs) (string, error) {
	start, info, err := b.start(a.Path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", a.Path)
	}
	out := listing{limit: b.cfg.MaxOutput}
	if a.Glob != "" {
		err := b.walk(ctx, start, a.Glob, out.add)
		return out.text("no file matches"), err
	}
	entries, err := fs.ReadDir(b.root.FS(), start)
	for _, e := range entries {
		name := e.Name()
		if e.IsDir() {
			name += "/"
		}
		if !out.add(name) {
			break
		}
	}
	return out.text("the folder is empty"), err
}
