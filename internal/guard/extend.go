package guard

import (
	"regexp"
	"slices"
	"strings"
)

// A language is read just far enough to see that a test file was only added
// to. Whatever it cannot follow counts as a change to the existing tests.
type language struct {
	mask  func(string) string
	items func(item) []item
	// group opens an item that holds tests: a class, a describe or a module.
	group func(item) (frame string, body item, ok bool)
	// imports matches an import. Its groups are "names" and "from".
	imports []*regexp.Regexp
	// addable reports whether a new item leaves the others be. taken has the
	// names that they use.
	addable func(it item, taken map[string]bool, nested bool) bool
}

// maxGroups bounds the depth, and so the cost, of the comparison.
const maxGroups = 12

func (l language) extends(before, after string) bool {
	old, now := item{before, l.mask(before)}, item{after, l.mask(after)}
	return l.keeps(l.items(old), l.items(now), 0)
}

// keeps reports whether now has all of old, in order, and otherwise only
// addable items and imports of new names.
func (l language) keeps(old, now []item, depth int) bool {
	var code strings.Builder
	for _, it := range old {
		code.WriteString(it.code + "\n")
	}
	taken := identifiers(code.String())
	old, oldImports := l.splitImports(old)
	now, newImports := l.splitImports(now)
	for binding := range oldImports {
		if _, ok := newImports[binding]; !ok {
			return false
		}
	}
	for binding, name := range newImports {
		if _, ok := oldImports[binding]; !ok && (name == "" || taken[name]) {
			return false
		}
	}
	for _, it := range now {
		switch {
		case len(old) > 0 && (it.text == old[0].text || depth < maxGroups && l.grows(old[0], it, depth)):
			old = old[1:]
		case !l.addable(it, taken, depth > 0):
			return false
		}
	}
	return len(old) == 0
}

func (l language) grows(old, now item, depth int) bool {
	oldFrame, oldBody, ok := l.group(old)
	frame, body, _ := l.group(now)
	return ok && frame == oldFrame && l.keeps(l.items(oldBody), l.items(body), depth+1)
}

// splitImports takes the imports out, as a map from each binding to the name
// that it binds; "" if it may bind any.
func (l language) splitImports(items []item) (rest []item, bindings map[string]string) {
	bindings = map[string]string{}
	for _, it := range items {
		i := slices.IndexFunc(l.imports, func(re *regexp.Regexp) bool { return re.MatchString(it.code) })
		if i < 0 {
			rest = append(rest, it)
			continue
		}
		re, text := l.imports[i], it.withoutComments()
		at := re.FindStringSubmatchIndex(it.code)
		from := bare.Replace(string(re.ExpandString(nil, "$from", text, at)))
		for _, entry := range strings.FieldsFunc(string(re.ExpandString(nil, "$names", text, at)), func(r rune) bool { return strings.ContainsRune(",{}()", r) }) {
			if words := identifier.FindAllString(entry, -1); strings.HasSuffix(strings.TrimSpace(entry), "*") {
				bindings[from+" "+bare.Replace(entry)] = ""
			} else if len(words) > 0 {
				bindings[from+" "+strings.Join(words, " ")] = words[len(words)-1]
			}
		}
	}
	return rest, bindings
}

func patterns(exprs ...string) []*regexp.Regexp {
	var out []*regexp.Regexp
	for _, expr := range exprs {
		out = append(out, regexp.MustCompile(`^(?:`+expr+`)$`))
	}
	return out
}

var (
	pythonClass   = regexp.MustCompile(`^(?:@.*\n\s*)*class \w+[^:]*:[ \t\r]*\n`)
	pythonDefines = regexp.MustCompile(`(?m)^[ \t]*(?:async def|def|class) +(\w+)`)
	pythonAssigns = regexp.MustCompile(`^(\w+) *=[^;]*$`)
	// pythonMagic are names that a runner acts on.
	pythonMagic = regexp.MustCompile(`(?i)^(pytest|set_?up|tear_?down|load_tests$|__)`)
)

var python = language{
	mask:  maskPython,
	items: func(block item) []item { return pythonItems(block, true) },
	group: func(it item) (string, item, bool) {
		head := len(pythonClass.FindString(it.code))
		return it.text[:head], it.slice(head, len(it.text)), head > 0
	},
	imports: patterns(`from +(?P<from>\S+) +import(?P<names>[\w\s,()*\\]+)`, `import (?P<names>[\w ,.]+)`),
	addable: func(it item, taken map[string]bool, nested bool) bool {
		m := pythonAssigns.FindStringSubmatch(it.code)
		if at := pythonDefines.FindStringSubmatchIndex(it.code); at != nil && (at[0] == 0 || it.code[0] == '@') {
			m = []string{"", it.code[at[2]:at[3]]}
		}
		if m == nil {
			return strings.HasPrefix(it.code, "assert ") && !strings.Contains(it.code, ";")
		}
		// In a class, any other name may override what the runner calls.
		return !taken[m[1]] && !pythonMagic.MatchString(m[1]) && !strings.Contains(it.code, "autouse") &&
			(!nested || strings.HasPrefix(strings.ToLower(m[1]), "test"))
	},
}

var (
	jsGroup    = regexp.MustCompile(`^(describe|suite|context)\b`)
	jsTest     = regexp.MustCompile(`^(await )?(test|it|describe|suite|context|assert)(\.\w+)*\s*[("]`)
	jsDeclares = regexp.MustCompile(`^(?:const|let|(?:async )?function\*?|class|type|interface) +([\w$]+)`)
	jsSnapshot = regexp.MustCompile(`^exports\["+\] = "+;$`)
)

var javascript = language{
	mask:  maskJS,
	items: jsItems,
	group: func(it item) (string, item, bool) {
		if !jsGroup.MatchString(it.code) {
			return "", item{}, false
		}
		return braces(it)
	},
	imports: patterns(`import (?P<names>[\w\s,{}*$]+) from\s*(?P<from>"+);?`, `(?:const|let|var) (?P<names>[\w\s,{}:$]+)=\s*require\((?P<from>"+)\);?`),
	addable: func(it item, taken map[string]bool, _ bool) bool {
		m := jsDeclares.FindStringSubmatch(it.code)
		return jsTest.MatchString(it.code) || m != nil && !taken[m[1]]
	},
}

// snapshotsExtend is for Jest's and Vitest's snapshot files, where a later
// entry replaces an earlier one of the same name.
func snapshotsExtend(before, after string) bool {
	old := jsItems(item{before, maskJS(before)})
	seen := map[string]bool{}
	for _, it := range jsItems(item{after, maskJS(after)}) {
		name := it.text[:strings.IndexByte(it.code, ']')+1]
		if !jsSnapshot.MatchString(it.code) || seen[name] {
			return false
		}
		if seen[name] = true; len(old) > 0 && it.text == old[0].text {
			old = old[1:]
		}
	}
	return len(old) == 0 && len(seen) > 0
}
