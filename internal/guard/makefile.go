package guard

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// makefile is a makefile with all that it includes. Both arms of a conditional
// count, and each statement remembers the conditions around it.
type makefile struct {
	tree   *tree
	dir    string
	inputs inputs // the files that it was, or would have been, read from

	vars     map[string][]assignment
	byTarget map[string][]*rule
	patterns []*rule
	phony    map[string]bool
	exported []string
	// global holds the statements that may bear on any target.
	global []string
	goal   string
	fuel   int
}

type assignment struct{ conditions, operator, value string }

type rule struct {
	conditions, prerequisites string
	targets, recipe           []string
}

// loadMake reads file, or if it is "", the one that make would pick in dir.
func loadMake(t *tree, dir, file string) *makefile {
	m := &makefile{tree: t, dir: dir, inputs: inputs{files: map[string]content{}}, fuel: 16 << 20,
		vars: map[string][]assignment{}, byTarget: map[string][]*rule{}, phony: map[string]bool{}}
	if file != "" {
		m.include(file, "")
		return m
	}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if m.include(path.Join(dir, name), "") {
			break
		}
	}
	return m
}

var (
	continuation  = regexp.MustCompile(`\\\r?\n[ \t]*`)
	makeAssigns   = regexp.MustCompile(`^((?:(?:export|override|private)\s+)*)([^\s:=#]+?)\s*(:{0,3}=|[?+!]=)\s*(.*)$`)
	makeDefines   = regexp.MustCompile(`^((?:(?:export|override)\s+)*)define\s+([^\s:?+=]+)`)
	makeRule      = regexp.MustCompile(`^((?:\$\([^)]*\)|[^:=])+?)\s*&?::?(.*)$`)
	makeReference = regexp.MustCompile(`\$+[({](?:call +|value +)?([\w.-]+)|\$+(\w+)|\bifn?def +([\w.-]+)`)
)

func (m *makefile) include(file, conditions string) bool {
	if c, ok := m.inputs.files[file]; ok {
		return c.exists
	}
	text, ok := m.tree.read(file)
	m.inputs.files[file] = content{exists: ok}
	var current *rule
	stack := []string{conditions}
	lines := strings.Split(continuation.ReplaceAllString(text, " "), "\n")
	for i := 0; i < len(lines); i++ {
		within := strings.Join(stack[:min(len(stack), 32)], " ")
		if strings.HasPrefix(lines[i], "\t") && current != nil {
			if line := strings.TrimSpace(lines[i]); line != "" && line[0] != '#' {
				current.recipe = append(current.recipe, line)
				if within != current.conditions {
					current.recipe = append(current.recipe, "#"+within)
				}
			}
			continue
		}
		line, _, _ := strings.Cut(lines[i], "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		line = strings.TrimSpace(line)
		switch first, _, _ := strings.Cut(words[0], "("); first {
		case "ifeq", "ifneq", "ifdef", "ifndef":
			stack = append(stack, line)
			continue
		case "else":
			stack[len(stack)-1] += " " + line
			continue
		case "endif":
			stack = stack[:max(len(stack)-1, 1)]
			continue
		}
		current = nil
		if d := makeDefines.FindStringSubmatch(line); d != nil {
			var body []string
			for i++; i < len(lines) && strings.TrimSpace(lines[i]) != "endef"; i++ {
				body = append(body, lines[i])
			}
			m.assign(d[1], d[2], assignment{within, "=", strings.Join(body, "\n")})
		} else if a := makeAssigns.FindStringSubmatch(line); a != nil {
			m.assign(a[1], a[2], assignment{within, a[3], a[4]})
		} else if slices.Contains([]string{"include", "-include", "sinclude"}, words[0]) {
			m.includeAll(strings.Join(words[1:], " "), within)
		} else if r := makeRule.FindStringSubmatch(line); r != nil {
			current = m.addRule(r[1], r[2], within)
		} else {
			m.global = append(m.global, within+line)
			if words[0] == "export" {
				m.exported = append(m.exported, words[1:]...)
			}
		}
	}
	return ok
}

func (m *makefile) assign(modifiers, name string, a assignment) {
	name = m.expand(name, nil)
	a.conditions += modifiers
	m.vars[name] = append(m.vars[name], a)
	if strings.Contains(modifiers, "export") {
		m.exported = append(m.exported, name)
	}
	if strings.Contains(name, shell.Unknown) || strings.Contains(a.value, "$(eval") {
		m.global = append(m.global, a.conditions+a.value)
	}
}

func (m *makefile) includeAll(list, conditions string) {
	for _, word := range strings.Fields(m.expand(list, nil)) {
		file, ok := shell.Call{Dir: m.dir}.Path(word)
		if !ok {
			m.global = append(m.global, "include "+list)
			continue
		}
		if isGlob(file) {
			m.inputs.globs = append(m.inputs.globs, file)
		}
		for _, file := range m.tree.expand(file) {
			m.include(file, conditions)
		}
	}
}

func (m *makefile) addRule(targets, rest, conditions string) *rule {
	prerequisites, recipe, inline := strings.Cut(rest, ";")
	r := &rule{conditions: conditions, targets: strings.Fields(m.expand(targets, nil)), prerequisites: strings.Join(strings.Fields(prerequisites), " ")}
	if inline {
		r.recipe = []string{strings.TrimSpace(recipe)}
	}
	for _, target := range r.targets {
		switch {
		case target == ".PHONY":
			for _, name := range strings.Fields(m.expand(prerequisites, nil)) {
				m.phony[name] = true
			}
		case strings.Contains(target, "%"):
			m.patterns = append(m.patterns, r)
		default:
			m.byTarget[target] = append(m.byTarget[target], r)
			if m.goal == "" && target[0] != '.' && !strings.Contains(prerequisites, "=") {
				m.goal = target
			}
		}
	}
	return r
}

// rulesOf returns the rules that make target or set its variables.
func (m *makefile) rulesOf(target string) []*rule {
	rules := slices.Clone(m.byTarget[target])
	explicit := m.phony[target] || slices.ContainsFunc(rules, func(r *rule) bool { return len(r.recipe) > 0 })
	for _, r := range m.patterns {
		if (!explicit || strings.Contains(r.prerequisites, "=")) && slices.ContainsFunc(r.targets, func(p string) bool {
			prefix, suffix, ok := strings.Cut(p, "%")
			return ok && strings.HasPrefix(target, prefix) && strings.HasSuffix(target[len(prefix):], suffix)
		}) {
			rules = append(rules, r)
		}
	}
	return rules
}

// expand substitutes variables, those in local first. Of make's functions it
// knows only those that name or run a file.
func (m *makefile) expand(text string, local map[string]string) string {
	return m.expandTo(text, local, 0)
}

func (m *makefile) expandTo(text string, local map[string]string, depth int) string {
	if m.fuel -= 1 + len(text); m.fuel < 0 || depth > 16 {
		return shell.Unknown
	}
	var b strings.Builder
	for {
		before, after, ok := strings.Cut(text, "$")
		if b.WriteString(before); !ok || after == "" {
			return b.String()
		}
		name, end := after[:1], 1
		if name == "(" || name == "{" {
			for open := 1; end < len(after) && open > 0; end++ {
				open += nest(after[end])
			}
			name = after[1:max(end-1, 1)]
		}
		b.WriteString(m.value(name, local, depth+1))
		text = after[end:]
	}
}

func (m *makefile) value(name string, local map[string]string, depth int) string {
	if v, ok := local[name]; ok {
		return v
	}
	switch function, operand, _ := strings.Cut(name, " "); function {
	case "$":
		return "$"
	case "MAKE":
		return "make"
	case "CURDIR", "PWD":
		return path.Join(shell.Root, m.dir)
	case "wildcard":
		return m.expandTo(operand, local, depth)
	case "shell":
		return "$(" + m.expandTo(operand, local, depth) + ")"
	case "call":
		name, _, _ = strings.Cut(operand, ",")
	}
	if strings.ContainsAny(name, " :$") {
		return shell.Unknown
	}
	value := ""
	for _, a := range m.vars[name] {
		switch {
		case a.operator == "+=":
			value += " " + a.value
		case a.operator != "?=" || value == "":
			value = a.value
		}
	}
	return m.expandTo(value, local, depth)
}
