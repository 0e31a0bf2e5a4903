package protect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A statement of a makefile is an assignment, a rule with its recipe, or a directive.
type statement struct {
	span
	text               string // without comments, each logical line on one
	variable, operator string
	targets            string
	value              string // of the variable, or the rule's prerequisites
	recipe             []string
	includes           string
}

var (
	logicalLine     = matches(`(?:\\\r?\n|.)+`)
	continuation    = regexp.MustCompile(`\\\r?\n[ \t]*`)
	makeAssigns     = regexp.MustCompile(`^(?:(?:export|override|private)\s+)*([^\s:=#]+?)\s*(:{0,3}=|[?+!]=)\s*(.*)$`)
	makeDefines     = regexp.MustCompile(`^(?:(?:export|override)\s+)*define\s+([^\s:?+=]+)`)
	makeIncludes    = regexp.MustCompile(`^[-s]?include\s+(.*)`)
	makeConditional = regexp.MustCompile(`^(ifn?eq|ifn?def|else|endif)\b`)
	makeRule        = regexp.MustCompile(`^((?:\$\([^)]*\)|[^:=])+?)\s*&?::?\s*([^;]*);?(.*)$`)
	makeReference   = regexp.MustCompile(`\$+[({](?:call +|value +)?([\w.-]+)|\$+(\w+)|\bifn?def +([\w.-]+)`)
)

func statements(text string) []statement {
	var out []statement
	rule := -1 // the one that a recipe line belongs to
	defining := false
	for _, at := range logicalLine(text) {
		raw := continuation.ReplaceAllString(text[at.start:at.end], " ")
		line, _, _ := strings.Cut(raw, "#")
		line = strings.TrimSpace(line)
		s := statement{span: at, text: line}
		switch {
		case defining:
			last := &out[len(out)-1]
			last.extend(at, raw)
			defining = line != "endef"
			if defining {
				last.value += raw + "\n"
			}
			continue
		case line == "":
			continue
		case raw[0] == '\t' && rule >= 0:
			out[rule].recipe = append(out[rule].recipe, strings.TrimSpace(raw))
			out[len(out)-1].extend(at, raw)
			continue
		case makeConditional.MatchString(line):
			out = append(out, s)
			continue
		}
		rule = -1
		if m := makeDefines.FindStringSubmatch(line); m != nil {
			s.variable = m[1]
			defining = true
		} else if m := makeAssigns.FindStringSubmatch(line); m != nil {
			s.variable = m[1]
			s.operator = m[2]
			s.value = m[3]
		} else if m := makeIncludes.FindStringSubmatch(line); m != nil {
			s.includes = m[1]
		} else if m := makeRule.FindStringSubmatch(line); m != nil {
			s.targets = m[1]
			s.value = m[2]
			s.recipe = []string{m[3]}
			rule = len(out)
		}
		out = append(out, s)
	}
	return out
}

func (s *statement) extend(to span, line string) {
	s.end = to.end
	s.text += "\n" + line
}

// makeUse is what the commands ask of one makefile and of those it includes.
type makeUse struct {
	kind               Kind
	targets, variables map[string]bool
}

// refer notes the variables that text uses, and those that they use.
func (use *makeUse) refer(m *makefile, text string) {
	for _, ref := range makeReference.FindAllStringSubmatch(text, -1) {
		if name := ref[1] + ref[2] + ref[3]; !use.variables[name] {
			use.variables[name] = true
			use.refer(m, m.vars[name])
		}
	}
}

var (
	// ambient are variables that act on a recipe that does not name them.
	ambient = regexp.MustCompile(`^(SHELL|\.\w+|(GNU)?MAKEFLAGS|MAKE|PATH|BASH_ENV|GOFLAGS|PYTEST_\w+|PYTHONPATH|NODE_OPTIONS)$`)
	// special are targets that act on other rules, or remake the makefile.
	special    = regexp.MustCompile(`(^|\s)(\.[A-Z_]+|(GNU)?[mM]akefile|%)(\s|$)`)
	sourceFile = regexp.MustCompile(`^[\w./$()-]+\.(c|cc|cpp|cxx|h|hpp|o|s|S|go|rs|java|kt|ml|f90)$`)
)

// judges reports whether s can bear on what the commands do. In doubt it does.
func (use *makeUse) judges(s statement) bool {
	switch {
	case use == nil || s.targets == ".PHONY":
		return false
	case strings.Contains(s.text, "$(eval") || strings.Contains(s.variable, "$"):
		return true
	case s.variable != "":
		return use.variables[s.variable] || ambient.MatchString(s.variable) || strings.Contains(s.text, "export ")
	case s.targets != "":
		return use.targets[s.targets] || special.MatchString(s.targets) || strings.Contains(s.value, "=") ||
			slices.ContainsFunc(strings.Fields(s.targets), func(target string) bool { return use.targets[target] })
	}
	return true
}

// withoutSources returns a statement without the product's source files that it lists.
func (f *file) withoutSources(s statement) string {
	var out []string
	for line := range strings.Lines(s.text) {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool {
			return sourceFile.MatchString(word) && !checkName.MatchString(spaced(word)) && f.judges.reach.files[word] == ""
		})
		out = append(out, strings.Join(words, " "))
	}
	return strings.Join(out, "\n")
}

// splitMakefile leaves code's makefile alone if it runs the commands' targets
// as the judges' does. If not it takes the judges', with code's lists of source
// files and its rules that build files.
func splitMakefile(f *file) splice {
	uses := []*makeUse{f.judges.makes[f.Path], f.code.makes[f.Path]}
	judges := func(s statement) bool { return uses[0].judges(s) || uses[1].judges(s) }
	divide := func(all []statement) (judging, rest string) {
		for _, s := range all {
			if judges(s) {
				judging += f.withoutSources(s) + "\n"
			} else {
				rest += s.text + "\n"
			}
		}
		return judging, rest
	}
	own := statements(f.codeText())
	theirs := statements(f.judgesText())
	ofCode, codeRest := divide(own)
	ofJudges, judgesRest := divide(theirs)
	if ofCode == ofJudges && f.inBoth() && !dropsPhony(own, theirs, uses[0]) {
		return splice{}
	}
	s := splice{kind: cmp.Or(uses[0], uses[1]).kind, ofCode: ofCode, ofJudges: ofJudges, codeDiffers: codeRest != judgesRest, spliced: f.inBoth()}

	counterpart := map[string][]statement{}
	name := func(st statement) string {
		if judges(st) || st.targets == ".PHONY" {
			return f.withoutSources(st)
		}
		return "\x00" + st.variable + ":" + st.targets
	}
	for _, st := range own {
		counterpart[name(st)] = append(counterpart[name(st)], st)
	}
	var spans []span
	var with []string
	for _, st := range theirs {
		if same := counterpart[name(st)]; len(same) > 0 {
			counterpart[name(st)] = same[1:]
			spans = append(spans, st.span)
			with = append(with, f.codeText()[same[0].start:same[0].end])
			s.codeDiffers = s.codeDiffers || !sameWords(st.text, same[0].text)
		}
	}
	s.text = replace(f.judgesText(), spans, with)
	for _, st := range own {
		left := slices.ContainsFunc(counterpart[name(st)], func(other statement) bool { return other.span == st.span })
		if left && !judges(st) && st.targets != ".PHONY" {
			s.text += "\n" + f.codeText()[st.start:st.end] + "\n"
		}
	}
	return s
}

// dropsPhony reports whether a target that is used is .PHONY only in theirs.
func dropsPhony(own, theirs []statement, use *makeUse) bool {
	phony := func(all []statement) (names []string) {
		for _, s := range all {
			if s.targets == ".PHONY" {
				names = append(names, strings.Fields(s.value)...)
			}
		}
		return names
	}
	kept := phony(own)
	return use != nil && slices.ContainsFunc(phony(theirs), func(name string) bool { return use.targets[name] && !slices.Contains(kept, name) })
}
