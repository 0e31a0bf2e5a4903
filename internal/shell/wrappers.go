package shell

import (
	"path"
	"slices"
	"strings"
)

// A wrapper is a program that runs the rest of its arguments.
type wrapper struct {
	valued   string // options that take a value
	operands int    // its own operands, before the command
	chdir    string // options that set the folder
	script   string // options whose value is a shell command
	joins    bool   // it hands the rest to a shell as one string
}

// wrappers is keyed by program, or by program and subcommand.
var wrappers = map[string]wrapper{
	"builtin":     {},
	"bundle exec": {},
	"bunx":        {valued: "-p --package"},
	"command":     {},
	"cross-env":   {},
	"doas":        {valued: "-u -C"},
	"env":         {valued: "-u --unset -C --chdir", chdir: "-C --chdir", script: "-S --split-string"},
	"eval":        {joins: true},
	"exec":        {valued: "-a"},
	"flock":       {valued: "-w --timeout -E", operands: 1},
	"hatch run":   {},
	"ionice":      {valued: "-c -n"},
	"nice":        {valued: "-n"},
	"nohup":       {},
	"npm exec":    {valued: "-p --package -w --workspace", script: "-c --call"},
	"npx":         {valued: "-p --package", script: "-c --call"},
	"pdm run":     {},
	"pipenv run":  {},
	"pipx run":    {valued: "--spec"},
	"pnpm dlx":    {valued: "--package"},
	"pnpm exec":   {},
	"poetry run":  {},
	"setsid":      {},
	"ssh":         {valued: "-i -p -o -l -F -J", operands: 1, joins: true},
	"stdbuf":      {valued: "-i -o -e"},
	"sudo":        {valued: "-u --user -g --group -D --chdir -p -C", chdir: "-D --chdir"},
	"time":        {valued: "-f -o"},
	"timeout":     {valued: "-s --signal -k --kill-after", operands: 1},
	"uv run":      {valued: "--with --python -p --extra --group --project --directory --package", chdir: "--directory"},
	"uvx":         {valued: "--from --with --python"},
	"xargs":       {valued: "-I -n -P -L -d -a -s -E"},
	"xvfb-run":    {valued: "-s -n"},
	"yarn dlx":    {valued: "-p"},
	"yarn exec":   {},
}

// run records the program that args comes down to.
func (w *walker) run(args, env []string, s scope) {
	for len(args) > 0 && w.spend(len(args)) {
		if name, _, ok := strings.Cut(args[0], "="); ok && !strings.Contains(name, "/") {
			env = append(env, args[0])
			args = args[1:]
			continue
		}
		program := path.Base(args[0])
		rest := args[1:]
		wrap, ok := wrappers[program]
		if !ok && len(rest) > 0 {
			wrap, ok = wrappers[program+" "+rest[0]]
			rest = rest[1:]
		}
		// A relative path names the repository's own file, whatever it is called.
		if !ok || strings.Contains(args[0], "/") && (!path.IsAbs(args[0]) || strings.HasPrefix(args[0], Root)) {
			w.record(args, env, s)
			return
		}
		args = skipOptions(rest, wrap.valued+" "+wrap.script)
		options := rest[:len(rest)-len(args)]
		if program == "command" && (slices.Contains(options, "-v") || slices.Contains(options, "-V")) {
			return
		}
		if dir, ok := Option(options, strings.Fields(wrap.chdir)...); ok {
			s = s.subshell()
			s.cd(dir)
		}
		if text, ok := Option(options, strings.Fields(wrap.script)...); ok {
			w.source(text, s.subshell())
			return
		}
		args = args[min(wrap.operands, len(args)):]
		if wrap.joins {
			w.source(strings.Join(args, " "), s)
			return
		}
		if len(args) > 0 && listed("npx bunx pnpm yarn npm", program) {
			if at := strings.LastIndexByte(args[0], '@'); at > 0 {
				args = append([]string{args[0][:at]}, args[1:]...)
			}
		}
	}
}

// cd stays put when the folder is unknown: the best guess for what follows.
func (s scope) cd(word string) {
	if dir, ok := (Call{Dir: s.dir}).Path(word); ok && word != "-" && len(dir) <= maxValue {
		s.dir = dir
	}
}

func (w *walker) record(args, env []string, s scope) {
	call := Call{Args: args, Dir: s.dir, Env: env, Observed: s.observed}
	switch program := call.Program(); {
	case program == "cd" || program == "pushd":
		if program == "pushd" {
			s.pushed = append(s.pushed, s.dir)
		}
		if operands := skipOptions(args[1:], ""); len(operands) > 0 {
			s.cd(operands[0])
		}
		return
	case program == "popd":
		if n := len(s.pushed) - 1; n >= 0 {
			s.dir = s.pushed[n]
			s.pushed = s.pushed[:n]
		}
		return
	case program == "trap" && len(args) > 2:
		w.source(args[1], s.subshell())
		return
	case args[0] == "source" || args[0] == ".":
		call.Args = append([]string{"sh"}, args[1:]...)
		call.Observed = false
	case IsShell(program):
		if w.shell(&call, s) {
			return
		}
	case program == "find":
		for i, arg := range args {
			if listed("-exec -execdir", arg) && s.depth < maxDepth && w.spend(len(args)) {
				inner := args[i+1:]
				if end := slices.IndexFunc(inner, func(a string) bool { return a == ";" || a == "+" }); end >= 0 {
					s.depth++
					w.run(inner[:end], nil, s)
					s.depth--
				}
			}
		}
	}
	w.calls = append(w.calls, call)
}

// shell reads the command that a shell is given as text, and reports whether
// there was one. Otherwise it leaves call as the shell, its script, and the
// script's arguments.
func (w *walker) shell(call *Call, s scope) bool {
	args := call.Args[1:]
	inline := false
	stdin := false
	for len(args) > 0 && args[0] != "" && (args[0][0] == '-' || args[0][0] == '+') {
		option := args[0]
		args = args[1:]
		if strings.HasPrefix(option, "--") {
			continue
		}
		if strings.Contains(option, "n") {
			return true // it only checks the syntax
		}
		inline = inline || strings.Contains(option, "c")
		stdin = stdin || strings.Contains(option, "s")
		if strings.ContainsAny(option, "oO") && len(args) > 0 {
			args = args[1:]
		}
	}
	child := s.subshell()
	child.stdin = input{}
	child.args = nil
	for _, kv := range call.Env {
		name, value, _ := strings.Cut(kv, "=")
		w.set(child, name, value)
	}
	switch {
	case inline && len(args) > 0:
		child.args = args[min(2, len(args)):]
		w.source(args[0], child)
		return true
	case len(args) > 0 && !stdin:
	case s.stdin.text != "":
		w.source(s.stdin.text, child)
		return true
	case s.stdin.file != "":
		args = []string{s.stdin.file}
	}
	call.Args = append([]string{call.Args[0]}, args...)
	return false
}
