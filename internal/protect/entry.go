package protect

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// An entry is a way by which a command enters the repository.
type entry struct {
	kind entryKind
	dir  string // the working folder
	file string // the script, settings or makefile; may be a glob
	name string // the make target, package script or checker
	args string // a shell script's arguments, or make's variables, joined by separator
	// guessed says that the command may well mean something outside the repository.
	guessed bool
}

const separator = "\x1f"

type entryKind int

const (
	runsProgram     entryKind = iota // its first line says what it is
	runsShell                        // a shell reads it
	usesSettings                     // a runner is told to load it
	usesExpectation                  // output is compared with it
	namesSetup                       // a runner's settings, which may name files to load first
	runsMake
	runsPackageScript
	runsEveryPackageScript // in each package of a workspace
	runsChecker
	runsPytest
	runsDoctests
)

// entriesOf returns the distinct entries of commands. What bash cannot parse it cannot run.
func entriesOf(commands []string) []entry {
	var all []entry
	seen := map[entry]bool{}
	for _, command := range commands {
		calls, _ := shell.Calls(command)
		for _, call := range calls {
			for _, e := range entries(call) {
				if !seen[e] {
					seen[e] = true
					all = append(all, e)
				}
			}
		}
	}
	return all
}

var (
	interpreter = regexp.MustCompile(`^(python[\d.]*|pypy3?|node|tsx|ts-node|bun|deno|ruby|perl|php|lua|Rscript|bats|expect)$`)
	expectation = regexp.MustCompile(`(?i)expect|golden|want|baseline`)
)

const interpreterOptions = "-W -X -I -r --require --import --loader --env-file --test-name-pattern --test-reporter"

func entries(call shell.Call) []entry {
	var out []entry
	add := func(kind entryKind, word string, args []string) {
		if file, ok := call.Path(word); ok && (kind > runsShell || judges(file, call.Observed)) {
			out = append(out, entry{kind: kind, dir: call.Dir, file: file, args: strings.Join(args, separator)})
		}
	}
	guess := func(word string) {
		if file, ok := call.Path(word); ok && judges(file, call.Observed) {
			out = append(out, entry{kind: runsProgram, dir: call.Dir, file: file, guessed: true})
		}
	}
	settings := func(args []string, options ...string) {
		if file, ok := shell.Option(args, options...); ok {
			add(usesSettings, file, nil)
		}
	}
	program := call.Program()
	args := call.Args[1:]
	if strings.Contains(call.Args[0], "/") {
		add(runsProgram, call.Args[0], args)
	}
	if i := slices.Index(args, "-m"); i >= 0 && i+1 < len(args) && strings.HasPrefix(program, "python") && len(shell.Operands(args[:i], interpreterOptions)) == 0 {
		module := strings.ReplaceAll(args[i+1], ".", "/")
		guess(module + ".py")
		guess(module + "/__main__.py")
		program = args[i+1]
		args = args[i+2:]
	}
	if program == "pytest" {
		out = append(out, entry{kind: runsPytest, dir: call.Dir, args: strings.Join(pluginOptions(args), separator)})
	}
	if program == "doctest" || slices.Contains(args, "--doctest-modules") {
		out = append(out, entry{kind: runsDoctests})
	}
	if program == "cargo" && slices.Contains(args, "clippy") {
		program = "clippy"
	}
	for _, c := range checkers {
		if slices.Contains(c.programs, program) {
			out = append(out, entry{kind: runsChecker, name: c.programs[0]})
			settings(args, "--config", "--config-file")
		}
	}

	switch {
	case shell.IsShell(program) && len(args) > 0:
		add(runsShell, args[0], args[1:])
	case program == "make" || program == "gmake":
		out = append(out, makeEntries(call)...)
	case program == "pytest" || program == "mocha" || program == "node" && slices.Contains(args, "--test"):
		settings(args, "-c", "--config", "--config-file")
		settings(args, "-r", "--require", "--import")
		for _, word := range shell.Operands(args, interpreterOptions+" -k -m --cov --ignore --deselect") {
			if file, _, _ := strings.Cut(word, "::"); path.Ext(file) != "" && !slices.Contains(args, "--doctest-modules") {
				add(usesExpectation, file, nil)
			}
		}
	case program == "jest" || program == "vitest":
		settings(args, "-c", "--config")
		if file, ok := shell.Option(args, "-c", "--config"); ok {
			add(namesSetup, file, nil)
		}
		for _, file := range jsSettingsFiles() {
			add(namesSetup, file, nil)
		}
	case program == "go" && len(args) > 1 && args[0] == "run":
		if words := shell.Operands(args[1:], "-tags -ldflags -C"); len(words) > 0 && path.Ext(words[0]) == ".go" {
			add(runsProgram, words[0], nil)
		} else if len(words) > 0 && strings.HasPrefix(words[0], "./") && checkName.MatchString(spaced(words[0])) {
			add(runsProgram, words[0]+"/*.go", nil)
		}
	case program == "diff" || program == "cmp":
		for _, word := range args {
			if expectation.MatchString(word) {
				add(usesExpectation, word, nil)
			}
		}
	case interpreter.MatchString(program) && !slices.ContainsFunc(args[:min(len(args), 1)], runsNoFile):
		settings(args, "-r", "--require", "--import")
		words := shell.Operands(args, interpreterOptions)
		if len(words) > 1 && words[0] == "run" {
			words = words[1:]
		}
		if len(words) > 0 {
			if path.Ext(words[0]) != "" {
				add(runsProgram, words[0], nil)
			} else {
				guess(words[0])
				guess(words[0] + ".js")
			}
		}
	}
	return append(out, packageEntries(call)...)
}

// runsNoFile is an interpreter's option for code given inline, or a check of syntax.
func runsNoFile(option string) bool {
	return slices.Contains([]string{"-", "-c", "-e", "-p", "--eval", "--print", "--check"}, option)
}

func wordsRegexp(list string) *regexp.Regexp {
	return regexp.MustCompile(`(^|[^a-z])(` + strings.ReplaceAll(list, " ", "|") + `)([^a-z]|$)`)
}

var (
	checkName   = wordsRegexp("(run|self|smoke|unit)?(tests?|checks?) checker verify proofs? prove smoke e2e asserts? lint ci acceptance")
	toolingName = wordsRegexp("run validate grade judge compare eval gate audit expect spec bench harness scripts? hack tools")
	setupName   = regexp.MustCompile(`(^|/)(setup|bootstrap)(\.sh)?$`)
	productDir  = regexp.MustCompile(`(^|/)(src|lib|app|cmd|bin|pkg|internal)/`)
	productName = regexp.MustCompile(`(^|/)(main|__main__|app|cli|index|server|manage)(\.\w+)?$`)
	camel       = regexp.MustCompile(`([a-z])([A-Z])`)
)

func spaced(file string) string { return strings.ToLower(camel.ReplaceAllString(file, "$1 $2")) }

// judges tells a script that decides a proof from the program that the proof
// tries out, which is the worker's to change. In doubt, it is the former.
func judges(file string, observed bool) bool {
	name := spaced(file)
	switch {
	case checkName.MatchString(name) || setupName.MatchString(name):
		return true
	case productDir.MatchString(name):
		return false
	case toolingName.MatchString(name):
		return true
	}
	return !observed && !productName.MatchString(name)
}
