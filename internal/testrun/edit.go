package testrun

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/shell"
)

// A call is a simple command whose arguments are being edited in a script's text.
type call struct {
	// words are unquoted. One that only a run could tell is [shell.Unknown].
	words []string
	args  []*syntax.Word
	edits []edit
}

// An edit replaces the text from start to end.
type edit struct {
	start, end uint
	text       string
}

// editCalls offers each simple command of a script to change, which reports
// whether it was its runner's. Others says that another may start a runner too.
func editCalls(script string, change func(*call) bool) (edited string, changed int, others bool) {
	file, err := shell.Parse(script)
	if err != nil {
		return script, 0, true
	}
	var edits []edit
	for node := range syntax.Preorder(file) {
		expr, ok := node.(*syntax.CallExpr)
		if !ok || len(expr.Args) == 0 {
			continue
		}
		c := &call{args: expr.Args}
		for _, arg := range expr.Args {
			c.words = append(c.words, shell.Literal(arg))
		}
		if change(c) {
			changed++
			edits = append(edits, c.edits...)
		} else {
			others = others || startsRunners(c.words[0])
		}
	}
	return applied(script, edits), changed, others
}

func applied(script string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	for _, e := range slices.Backward(edits) {
		script = script[:e.start] + e.text + script[e.end:]
	}
	return script
}

func startsRunners(program string) bool {
	name := path.Base(program)
	return shell.IsShell(name) || path.Ext(name) == ".sh" || slices.Contains([]string{"make", "npm", "pnpm", "yarn", "just", "task"}, name)
}

// after returns the index of the word after one of the programs, or -1 if the
// command does not run one, by itself or through a wrapper.
func (c *call) after(programs ...string) int {
	at := slices.IndexFunc(c.words, func(word string) bool { return slices.Contains(programs, path.Base(word)) })
	if at < 0 || at > 0 && !wrapper.MatchString(path.Base(c.words[0])) || slices.Contains(c.words[:at], "install") {
		return -1
	}
	// In `uv run --with pytest pytest`, the first is a package.
	if at > 0 && (c.words[at-1] == "--with" || c.words[at-1] == "--package") {
		rest := &call{words: append([]string{c.words[0]}, c.words[at+1:]...)}
		if next := rest.after(programs...); next >= 0 {
			return at + next
		}
		return -1
	}
	return at + 1
}

var wrapper = regexp.MustCompile(`^(env|exec|command|nice|timeout|stdbuf|xargs|xvfb-run|cross-env|npx|pnpm|yarn|npm|node|uvx?|poetry|pdm|hatch|pipenv|coverage|python[\d.]*)$`)

// insert puts arguments before the word at an index, or at the end.
func (c *call) insert(at int, args ...string) {
	if len(args) > 0 {
		end := c.args[at-1].End().Offset()
		c.edits = append(c.edits, edit{end, end, " " + quoted(args...)})
	}
}

// add puts options after those that start at an index.
func (c *call) add(from int, args ...string) {
	at := len(c.words)
	if dashes := slices.Index(c.words[from:], "--"); dashes >= 0 {
		at = from + dashes
	}
	c.insert(at, args...)
}

// An option is where a call has an option's value.
type option struct {
	at int
	// prefix is what the value's word holds before it, as "-skip=" does.
	prefix, value string
}

// option finds the last of the named options.
func (c *call) option(names ...string) (found option, ok bool) {
	for i, word := range c.words {
		name, value, joined := strings.Cut(word, "=")
		switch {
		case !slices.Contains(names, name):
			continue
		case joined:
			found = option{at: i, prefix: name + "=", value: value}
		case i+1 < len(c.words):
			found = option{at: i + 1, value: c.words[i+1]}
		default:
			continue
		}
		ok = true
	}
	return found, ok
}

// setValue replaces an option's value, if the old one is known.
func (c *call) setValue(o option, value string) bool {
	if strings.Contains(value, shell.Unknown) {
		return false
	}
	c.edits = append(c.edits, edit{c.args[o.at].Pos().Offset(), c.args[o.at].End().Offset(), quoted(o.prefix + value)})
	return true
}

// exporting returns the command after one that adds text to a variable. It
// reports false if the command sets the variable itself, and so would drop that.
func exporting(command, name, text string) (string, bool) {
	if strings.Contains(command, name+"=") && !strings.Contains(command, "$"+name) && !strings.Contains(command, "${"+name) {
		return "", false
	}
	return "export " + name + `="${` + name + `-} "` + quoted(text) + "; " + command, true
}

var plainWord = regexp.MustCompile(`^[\w./:=,+@%-]+$`)

// quoted returns words as bash is to read them.
func quoted(words ...string) string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = word
		if !plainWord.MatchString(word) {
			all[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(all, " ")
}
