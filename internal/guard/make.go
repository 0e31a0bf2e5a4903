package guard

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// makeUse is the targets that the proofs ask of one makefile.
type makeUse struct {
	dir, file string
	inputs    inputs
	goals     []string // "" is the default goal
	// facts is what running the goals comes down to. loose are the targets
	// among them that a file of the same name would satisfy.
	facts map[string]string
	loose []string
	model *makefile // only while it is being followed
}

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
		e.name, e.args = goal, strings.Join(variables, separator)
		out = append(out, e)
	}
	return out
}

func (f *follower) make(e entry, hops int) {
	use := f.makeByFile[[2]string{e.dir, e.file}]
	if use == nil {
		m := loadMake(f.tree, e.dir, e.file)
		use = &makeUse{dir: e.dir, file: e.file, inputs: m.inputs, model: m}
		f.makeByFile[[2]string{e.dir, e.file}], f.makes = use, append(f.makes, use)
	}
	m := use.model
	targets := m.targets([]string{e.name})
	if len(targets) == 0 {
		return // the unit may write it
	}
	use.goals = append(use.goals, e.name)
	f.commands["make target "+targets[0]+" in "+path.Clean(e.dir)+"/"] = true
	for _, target := range targets {
		local := map[string]string{"@": target}
		for _, v := range split(e.args) {
			name, value, _ := strings.Cut(v, "=")
			local[name] = value
		}
		for _, r := range m.rulesOf(target) {
			local["^"] = m.expand(r.prerequisites, local)
			local["<"], _, _ = strings.Cut(local["^"], " ")
			for _, line := range r.recipe {
				for step := range strings.Lines(m.expand(line, local)) {
					f.shell(strings.TrimLeft(step, "@-+ \t"), "", e.dir, nil, hops)
				}
			}
		}
	}
}

// settle works out the facts, and lets go of the tree that they were read from.
func (use *makeUse) settle() {
	m := use.model
	use.facts, use.model = m.facts(use.goals), nil
	for _, target := range m.targets(use.goals) {
		if !m.phony[target] && !m.buildsFile(target) {
			use.loose = append(use.loose, target)
		}
	}
}

// targets returns the goals that have a rule, and the commands that they
// depend on. A rule that builds a file on the way is the worker's to change.
func (m *makefile) targets(goals []string) []string {
	var out []string
	seen := map[string]bool{}
	var visit func(target string, goal bool)
	visit = func(target string, goal bool) {
		rules := m.rulesOf(target)
		if seen[target] || len(rules) == 0 || !goal && m.buildsFile(target) && !checkName.MatchString(spaced(target)) {
			return
		}
		seen[target], out = true, append(out, target)
		for _, r := range rules {
			for _, next := range strings.Fields(m.expand(r.prerequisites, nil)) {
				visit(next, false)
			}
		}
	}
	for _, goal := range goals {
		if goal == "" {
			goal = m.defaultGoal()
		}
		visit(goal, true)
	}
	return out
}

func (m *makefile) defaultGoal() string {
	if goal := strings.TrimSpace(m.expand("$(.DEFAULT_GOAL)", nil)); goal != "" {
		return goal
	}
	return m.goal
}

func (m *makefile) buildsFile(target string) bool {
	return !m.phony[target] && (strings.ContainsAny(target, "./") || slices.ContainsFunc(m.rulesOf(target), func(r *rule) bool {
		recipe := strings.Join(r.recipe, " ")
		return strings.Contains(recipe, "$@") || strings.Contains(m.expand(recipe, nil), "-o "+target)
	}))
}

// ambient are variables that act on a recipe that does not name them.
var ambient = regexp.MustCompile(`^(SHELL|\.SHELLFLAGS|\.RECIPEPREFIX|\.EXTRA_PREREQS|(GNU)?MAKEFLAGS|MAKE|PATH|BASH_ENV|GOFLAGS|PYTEST_\w+|PYTHONPATH|NODE_OPTIONS)$`)

// facts returns, by a name fit for a message, all that decides what the goals do.
func (m *makefile) facts(goals []string) map[string]string {
	facts := map[string]string{}
	targets := m.targets(goals)
	if len(targets) == 0 {
		return facts
	}
	var note func(name, text string)
	variable := func(name string) {
		if _, done := facts["the variable "+name]; !done {
			var lines []string
			for _, a := range m.vars[name] {
				lines = append(lines, a.conditions+" "+a.operator+" "+a.value)
			}
			note("the variable "+name, strings.Join(lines, "\n"))
		}
	}
	note = func(name, text string) {
		facts[name] = text
		for _, ref := range makeReference.FindAllStringSubmatch(text, -1) {
			variable(ref[1] + ref[2] + ref[3])
		}
	}
	describe := func(rules []*rule) string {
		var b strings.Builder
		for _, r := range rules {
			b.WriteString(r.conditions + " : " + r.prerequisites + "\n" + strings.Join(r.recipe, "\n") + "\n")
		}
		return b.String()
	}

	if slices.Contains(goals, "") {
		facts["the default target"] = m.defaultGoal()
	}
	for _, target := range targets {
		note("the target "+target, describe(m.rulesOf(target)))
		if m.phony[target] {
			facts["the .PHONY mark of "+target] = "set"
		}
	}
	for _, special := range []string{".IGNORE", ".ONESHELL", ".EXPORT_ALL_VARIABLES", "Makefile", "makefile", "GNUmakefile"} {
		note("the target "+special, describe(m.byTarget[special]))
	}
	note("a directive that bears on every target", strings.Join(m.global, "\n"))
	environment := slices.Clone(m.exported)
	for name := range m.vars {
		if ambient.MatchString(name) {
			environment = append(environment, name)
		}
	}
	slices.Sort(environment)
	environment = slices.Compact(environment)
	facts["the shell or environment of the recipes"] = strings.Join(environment, " ")
	for _, name := range environment {
		variable(name)
	}
	return facts
}

var sourceFile = regexp.MustCompile(`^[\w./-]+\.(c|cc|cpp|h|hpp|o|go|rs|py|js|ts)$`)

// changedFact names a fact that no longer holds. A list of files may grow.
func changedFact(old, now map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, kept := now[name]; !kept && !strings.HasPrefix(name, "the .PHONY") {
			continue // whatever referred to it has changed too
		}
		want, list := strings.Fields(old[name]), strings.HasPrefix(name, "the variable ")
		grown := list && slices.ContainsFunc(want, sourceFile.MatchString)
		for _, word := range strings.Fields(now[name]) {
			if len(want) > 0 && word == want[0] {
				want = want[1:]
			} else if !sourceFile.MatchString(word) {
				grown = false
			}
		}
		if old[name] != now[name] && (!grown || len(want) > 0) {
			return name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, kept := now[name]; !kept && strings.HasPrefix(name, "the target ") && old[name] != "" {
			return name
		}
	}
	return ""
}

// alteredMake checks an edit against each makefile that a proof runs.
func (e *edit) alteredMake() string {
	for _, use := range e.reach.makes {
		if len(use.goals) > 0 && use.inputs.has(e.Path) {
			fact, ok := e.makes[use]
			if !ok {
				fact = changedFact(use.facts, loadMake(e.to, use.dir, use.file).facts(use.goals))
				e.makes[use] = fact
			}
			if fact != "" {
				return "changes " + fact + ", which a proof's make depends on"
			}
		}
		for _, target := range use.loose {
			file := path.Join(use.dir, target)
			under := func(p string) bool { return p == file || strings.HasPrefix(p, file+"/") }
			if !e.existed() && under(e.Path) && !loadMake(e.to, use.dir, use.file).phony[target] && !slices.ContainsFunc(e.from.list(), under) {
				return "would make `make " + target + "` do nothing, as up to date: add " + target + " to .PHONY, or use another name"
			}
		}
	}
	return ""
}

var testTarget = regexp.MustCompile(`^(tests?|check)([-_]|$)`)

// testTargets protects a makefile's test commands even if no proof runs them.
func testTargets(e *edit) string {
	if !e.existed() {
		return ""
	}
	dir := path.Dir(e.Path)
	old, now := loadMake(e.from, dir, e.Path), loadMake(e.to, dir, e.Path)
	recipes := func(m *makefile, target string) (lines []string) {
		for _, r := range m.byTarget[target] {
			lines = append(lines, r.recipe...)
		}
		return lines
	}
	for _, target := range slices.Sorted(maps.Keys(old.byTarget)) {
		if testTarget.MatchString(target) && !slices.Equal(recipes(old, target), recipes(now, target)) {
			return "changes the target " + target + ", which is a test command"
		}
	}
	return ""
}
