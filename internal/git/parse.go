package git

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// IsID reports whether s is a full object id in lower-case hexadecimal.
func IsID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && IsHex(s)
}

// IsHex reports whether s has only lower-case hexadecimal digits.
func IsHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// Fields splits the output of a command run with -z.
func Fields(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// Summary makes one bounded line, safe for a terminal, of what git or a server said.
func Summary(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.Join(strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
		if line != "" && line != "remote:" && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	s := strings.Join(lines, "; ")
	if len(s) > 1000 {
		s = s[:500] + " ... " + s[len(s)-500:]
	}
	return strings.ToValidUTF8(s, "?")
}

// Refs is what `ls-remote --symref` printed.
type Refs struct {
	Head string            // the branch that HEAD names, if any
	IDs  map[string]string // by full name
}

// First returns the first of the full names that there is, or "".
func (r Refs) First(names ...string) string {
	for _, name := range names {
		if r.IDs[name] != "" {
			return name
		}
	}
	return ""
}

// ParseRefs reads the output of `ls-remote --symref`, leaving out what is not a ref.
func ParseRefs(out string) Refs {
	refs := Refs{IDs: map[string]string{}}
	for line := range strings.Lines(out) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if branch, ok := strings.CutPrefix(value, "ref: refs/heads/"); ok && name == "HEAD" {
			refs.Head = branch
		} else if IsID(value) && name != "" {
			refs.IDs[name] = value
		}
	}
	return refs
}

// ParseConfig reads the output of `config -z`. A name's last value wins.
func ParseConfig(out string) map[string]string {
	settings := map[string]string{}
	for _, field := range Fields(out) {
		name, value, _ := strings.Cut(field, "\n")
		settings[name] = value
	}
	return settings
}

// ParseStatus returns the paths in the output of `status --porcelain -z --no-renames`.
func ParseStatus(out string) []string {
	var paths []string
	for _, field := range Fields(out) {
		if len(field) > 3 {
			paths = append(paths, field[3:])
		}
	}
	return paths
}

// ParseMerge reads the output of `merge-tree --write-tree -z --name-only --no-messages`.
func ParseMerge(out string) (tree string, conflicts []string, ok bool) {
	fields := Fields(out)
	if len(fields) == 0 || !IsID(fields[0]) {
		return "", nil, false
	}
	for _, path := range fields[1:] {
		if path == "" {
			break
		}
		conflicts = append(conflicts, path)
	}
	return fields[0], conflicts, true
}

// Refusals returns the reasons in the output of `push --porcelain`, such as "[rejected] (fetch first)".
func Refusals(out string) []string {
	var reasons []string
	for line := range strings.Lines(out) {
		if parts := strings.SplitN(strings.TrimSpace(line), "\t", 3); len(parts) == 3 && parts[0] == "!" {
			reasons = append(reasons, parts[2])
		}
	}
	return reasons
}

// PatchID digests a diff made with -U0 --full-index, without what depends on
// the text around the edits: line numbers, and the ids of files that are not binary.
func PatchID(diff string) string {
	h := sha256.New()
	index := ""
	for line := range strings.Lines(diff) {
		switch {
		case strings.HasPrefix(line, "index "):
			index = line
			continue
		case strings.HasPrefix(line, "@@"):
			line = "@@\n"
		case strings.HasPrefix(line, "Binary files "):
			line = index
		}
		_, _ = io.WriteString(h, line)
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}
