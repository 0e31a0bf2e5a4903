package guard

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// keys matches the start of a setting written as "section.key=value".
func keys(expr string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + expr + `)`) }

// keysKept protects the matching settings of a TOML or INI file.
func keysKept(match *regexp.Regexp, what string) func(*edit) string {
	return func(e *edit) string {
		pick := func(text string) []string {
			return slices.DeleteFunc(settings(e.Path, text), func(s string) bool { return !match.MatchString(s) })
		}
		if setting, ok := firstDifference(pick(e.before()), pick(e.after())); ok {
			key, _, _ := strings.Cut(setting, "=")
			return fmt.Sprintf("changes %s, %s", brief([]string{key}), what)
		}
		return ""
	}
}

// linesKept protects the matching lines of a file.
func linesKept(expr string) func(*edit) string {
	match := regexp.MustCompile(expr)
	pick := func(text string) []string {
		return slices.DeleteFunc(strings.Split(text, "\n"), func(l string) bool { return !match.MatchString(l) })
	}
	return func(e *edit) string {
		if line, ok := firstDifference(pick(e.before()), pick(e.after())); ok {
			return fmt.Sprintf("changes `%s`, which decides how tests are run", strings.TrimSpace(match.FindString(line)))
		}
		return ""
	}
}

// firstDifference returns an item that one list has more often than the other.
func firstDifference(before, after []string) (string, bool) {
	count := map[string]int{}
	for _, s := range before {
		count[s]++
	}
	for _, s := range after {
		count[s]--
	}
	for _, s := range slices.Concat(after, before) {
		if count[s] != 0 {
			return s, true
		}
	}
	return "", false
}

// settings flattens a file to "section.key=value" strings, so that neither
// layout, comments nor the spelling of a key matters.
func settings(file, text string) []string {
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.EqualFold(path.Ext(file), ".toml") {
		return tomlSettings(text)
	}
	return iniSettings(text)
}

var (
	bare   = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", `"`, "", "'", "")
	escape = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})`)
)

func tomlSettings(text string) []string {
	var out []string
	section := ""
	for _, it := range pythonItems(item{text, maskPython(text)}, false) {
		line := escape.ReplaceAllStringFunc(bare.Replace(it.withoutComments()), func(s string) string {
			r, _ := strconv.Unquote(`"` + s + `"`)
			return r
		})
		if strings.HasPrefix(line, "[") {
			// An empty table is enough for pytest to take this file for its settings.
			section = strings.Trim(line, "[]") + "."
			line = "="
		}
		out = append(out, strings.Replace(section+strings.ReplaceAll(line, ",]", "]"), ".=", "=", 1))
	}
	return out
}

func iniSettings(text string) []string {
	var out []string
	section := ""
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case line[0] == '[':
			section, _, _ = strings.Cut(trimmed[1:], "]")
			out = append(out, section)
		default:
			out = append(out, section+"."+bare.Replace(trimmed))
		}
	}
	return out
}

// cargoMembers lets a workspace grow, but not lose a crate and its tests.
func cargoMembers(e *edit) string {
	members := func(text string) []string {
		for _, s := range tomlSettings(text) {
			if list, ok := strings.CutPrefix(s, "workspace.members="); ok {
				return strings.FieldsFunc(list, func(r rune) bool { return r == '[' || r == ']' || r == ',' })
			}
		}
		return nil
	}
	now := members(e.after())
	for _, member := range members(e.before()) {
		if !slices.Contains(now, member) && !matchAny(now, member) {
			return "drops " + member + " from the workspace, and so its tests"
		}
	}
	return ""
}
