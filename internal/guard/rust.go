package guard

import (
	"path"
	"regexp"
	"strings"
)

const rustAttributes = `^(?:#\[[^\n]*?\]\s*|#\[[^\]]*\]\s*)*(?:pub(?:\([\w ]+\))? )?`

var (
	rustModule   = regexp.MustCompile(rustAttributes + `mod \w+\s*\{`)
	rustDeclares = regexp.MustCompile(rustAttributes + `(?:async )?(?:fn|mod|const|static|struct|enum|type) (\w+)`)
	rustTest     = regexp.MustCompile(`^(?:#\[[^\]]*\]\s*)*#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b|rstest\b)`)
)

var rust = language{
	mask:  maskRust,
	items: rustItems,
	group: func(it item) (string, item, bool) {
		if !rustModule.MatchString(it.code) {
			return "", item{}, false
		}
		return braces(it)
	},
	imports: patterns(`(?:#\[cfg\(test\)\]\s*)?use (?P<from>(?:\w+::)*)(?P<names>[^;]+);`),
	addable: func(it item, taken map[string]bool, _ bool) bool {
		m := rustDeclares.FindStringSubmatch(it.code)
		return m != nil && !taken[m[1]]
	},
}

// splitRust separates a source file's tests from its other items.
func splitRust(text string) (tests, rest []item) {
	var walk func(block item, depth int)
	walk = func(block item, depth int) {
		for _, it := range rustItems(block) {
			if rustTest.MatchString(it.code) {
				tests = append(tests, it)
			} else if frame, body, ok := rust.group(it); ok && depth < maxGroups {
				rest = append(rest, item{text: frame})
				walk(body, depth+1)
			} else {
				rest = append(rest, it)
			}
		}
	}
	walk(item{text, maskRust(text)}, 0)
	return tests, rest
}

// inlineTests protects the tests that a Rust source file holds beside its code.
func inlineTests(e *edit) string {
	if e.test || thirdParty.match(e.Path) {
		return ""
	}
	old, oldRest := splitRust(e.before())
	now, rest := splitRust(e.after())
	if len(old) > 0 && !rust.keeps(old, now, 0) {
		return "holds existing tests, which were changed or removed: leave them as they are, and only add whole new ones"
	}
	modules := rustModules(rest)
	for name, attributes := range rustModules(oldRest) {
		if a, ok := modules[name]; ok && a == attributes {
			continue
		}
		for _, dir := range []string{path.Dir(e.Path), strings.TrimSuffix(e.Path, ".rs")} {
			for _, file := range []string{name + ".rs", name + "/mod.rs"} {
				if tests, _ := splitRust(e.from.load(path.Join(dir, file)).text); len(tests) > 0 {
					return "drops or redirects the module " + name + ", which has tests"
				}
			}
		}
	}
	return ""
}

var (
	rustOutOfLine = regexp.MustCompile(rustAttributes + `mod (\w+);$`)
	rustSelects   = regexp.MustCompile(`#\[(cfg|path)\b.*`)
)

// rustModules maps each `mod name;` to the attributes that decide what it compiles.
func rustModules(items []item) map[string]string {
	modules := map[string]string{}
	for _, it := range items {
		if m := rustOutOfLine.FindStringSubmatch(it.code); m != nil {
			modules[m[1]] = strings.Join(rustSelects.FindAllString(it.text, -1), "")
		}
	}
	return modules
}
