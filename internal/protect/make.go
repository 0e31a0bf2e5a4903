package protect

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
)

func makeEntries(call shell.Call) []entry {
	args := call.Args[1:]
	e := entry{kind: runsMake, dir: call.Dir}
	ok := true
	if dir, set := shell.Option(args, "-C", "--directory"); set {
		e.dir, ok = call.Path(dir)
	}
	if file, set := shell.Option(args, "-f", "--file", "--makefile"); set && ok {
		e.file, ok = shell.Call{Dir: e.dir}.Path(file)
	}
	var goals, variables []string
	for _, word := range shell.Operands(args, "-C --directory -f --file --makefile -I -o -W") {
		if strings.Contains(word, "=") {
			variables = append(variables, word)
		} else if strings.Trim(word, "0123456789"+shell.Unknown) != "" { // not the value of -j
			goals = append(goals, word)
		}
	}
	if !ok {
		return nil
	} else if len(goals) == 0 {
		goals = []string{""}
	}
	var out []entry
	for _, goal := range goals {
		e.name = goal
		e.args = strings.Join(variables, separator)
		out = append(out, e)
	}
	return out
}

// makefile is a makefile with all that it includes, read only as far as is
// needed to find the targets and scripts that a goal runs. Both arms of a
// conditional count.
type makefile struct {
	dir   string
	files []string // those it was, or would have been, read from
	vars  map[string]string
	rules map[string][]statement
	phony map[string]bool
	goal  string
	fuel  int // bounds the expansion of variables
}

func loadMake(t *tree, dir, file string) *makefile {
	m := &makefile{dir: dir, fuel: 1 << 20, rules: map[string][]statement{}, phony: map[string]bool{},
		vars: map[string]string{"MAKE": "make", "CURDIR": path.Join(shell.Root, dir), "PWD": path.Join(shell.Root, dir)}}
	if file != "" {
		m.include(t, file)
		return m
	}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if m.include(t, path.Join(dir, name)) {
			break
		}
	}
	return m
}

func (m *makefile) include(t *tree, file string) bool {
	text, ok := t.read(file)
	if slices.Contains(m.files, file) {
		return ok
	}
	m.files = append(m.files, file)
	for _, s := range statements(text) {
		switch {
		case s.operator == "+=":
			m.vars[s.variable] += " " + s.value
		case s.variable != "":
			if s.operator != "?=" || m.vars[s.variable] == "" {
				m.vars[s.variable] = s.value
			}
		case s.targets != "":
			m.addRule(s)
		case s.includes != "":
			for _, word := range strings.Fields(m.expand(s.includes, nil)) {
				if included, ok := (shell.Call{Dir: m.dir}).Path(word); ok {
					for _, file := range t.expand(included) {
						m.include(t, file)
					}
				}
			}
		}
	}
	return ok
}

func (m *makefile) addRule(s statement) {
	for _, target := range strings.Fields(m.expand(s.targets, nil)) {
		if target == ".PHONY" {
			for _, name := range strings.Fields(m.expand(s.value, nil)) {
				m.phony[name] = true
			}
			continue
		}
		m.rules[target] = append(m.rules[target], s)
		if m.goal == "" && target[0] != '.' && !strings.ContainsAny(target, "%") {
			m.goal = target
		}
	}
}

// innermost is a use of a variable or function with no other inside it.
var innermost = regexp.MustCompile(`\$(?:\(([^$()]*)\)|\{([^${}]*)\}|([@<^]))`)

// expand substitutes variables, those in local first. Of make's functions it
// knows only those that name or run a file.
func (m *makefile) expand(text string, local map[string]string) string {
	const dollar = "\x02"
	for range 16 {
		text = strings.ReplaceAll(text, "$$", dollar)
		next := innermost.ReplaceAllStringFunc(text, func(use string) string {
			value := m.value(strings.Trim(use, "$(){}"), local)
			m.fuel -= len(value)
			if m.fuel < 0 {
				return shell.Unknown
			}
			return value
		})
		if next == text {
			break
		}
		text = next
	}
	return strings.ReplaceAll(text, dollar, "$")
}

func (m *makefile) value(name string, local map[string]string) string {
	if value, ok := local[name]; ok {
		return value
	}
	switch function, operand, _ := strings.Cut(name, " "); function {
	case "wildcard":
		return operand
	case "shell":
		return "`" + operand + "`"
	case "call":
		name, _, _ = strings.Cut(operand, ",")
	}
	if strings.ContainsAny(name, " :") {
		return shell.Unknown
	}
	return m.vars[name]
}

// buildsFile tells a rule that builds the product from one that is a command.
func (m *makefile) buildsFile(target string) bool {
	return !m.phony[target] && (strings.ContainsAny(target, "./") || slices.ContainsFunc(m.rules[target], func(s statement) bool {
		recipe := strings.Join(s.recipe, " ")
		return strings.Contains(recipe, "$@") || strings.Contains(m.expand(recipe, nil), "-o "+target)
	}))
}

// rulesOf returns a target's rules, or failing those, the patterns that match it.
func (m *makefile) rulesOf(target string) []statement {
	rules := m.rules[target]
	if len(rules) > 0 {
		return rules
	}
	for pattern, more := range m.rules {
		prefix, suffix, ok := strings.Cut(pattern, "%")
		if ok && strings.HasPrefix(target, prefix) && strings.HasSuffix(target[len(prefix):], suffix) {
			rules = append(rules, more...)
		}
	}
	return rules
}

func (f *follower) make(e entry, hops int) {
	key := [2]string{e.dir, e.file}
	if f.makefiles[key] == nil {
		f.makefiles[key] = loadMake(f.tree, e.dir, e.file)
	}
	m := f.makefiles[key]
	goal := e.name
	if goal == "" {
		goal = cmp.Or(strings.TrimSpace(m.expand("$(.DEFAULT_GOAL)", nil)), m.goal)
	}
	if len(m.rulesOf(goal)) == 0 {
		f.missing = true
		return
	}
	f.existing = true
	use := f.makes[m.files[0]]
	if use == nil {
		use = &makeUse{kind: f.kind, targets: map[string]bool{}, variables: map[string]bool{}}
	}
	for _, file := range m.files {
		if f.makes[file] == nil {
			f.makes[file] = use
		}
	}
	local := map[string]string{}
	for _, v := range split(e.args) {
		name, value, _ := strings.Cut(v, "=")
		local[name] = value
	}

	seen := map[string]bool{}
	for queue := []string{goal}; len(queue) > 0; queue = queue[1:] {
		target := queue[0]
		builds := m.buildsFile(target)
		if seen[target] || target != goal && builds && !checkName.MatchString(spaced(target)) {
			continue
		}
		seen[target] = true
		use.targets[target] = true
		for _, s := range m.rulesOf(target) {
			if !builds && !m.phony[target] {
				f.loose[path.Join(e.dir, target)] = true
			}
			use.targets[s.targets] = true
			use.refer(m, s.text)
			local["@"] = target
			local["^"] = m.expand(s.value, local)
			local["<"], _, _ = strings.Cut(local["^"], " ")
			queue = append(queue, strings.Fields(local["^"])...)
			for _, line := range s.recipe {
				for step := range strings.Lines(m.expand(line, local)) {
					f.shell(strings.TrimLeft(step, "@-+ \t"), "", e.dir, nil, hops)
				}
			}
		}
	}
}
