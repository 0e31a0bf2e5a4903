package shell

import (
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// fields expands words into arguments. Only a word that is one variable is split.
func (w *walker) fields(words []*syntax.Word, s scope) []string {
	var out []string
	for _, word := range words {
		parts := word.Parts
		quoted := false
		if q, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 {
			parts = q.Parts
			quoted = true
		}
		var param *syntax.ParamExp
		if len(parts) == 1 {
			param, _ = parts[0].(*syntax.ParamExp)
		}
		switch {
		case param != nil && param.Param != nil && param.Param.Value == "@":
			if w.spend(16 * len(s.args)) {
				out = append(out, s.args...)
			}
		case param != nil && !quoted:
			out = append(out, strings.Fields(w.word(word, s))...)
		default:
			out = append(out, w.word(word, s))
		}
	}
	return out
}

// word expands a word, and reads the commands that are substituted into it.
func (w *walker) word(word *syntax.Word, s scope) string {
	if word == nil {
		return ""
	}
	return w.parts(word.Parts, s, false)
}

func (w *walker) parts(parts []syntax.WordPart, s scope, quoted bool) string {
	var b strings.Builder
	for _, part := range parts {
		text := Unknown
		switch part := part.(type) {
		case *syntax.Lit:
			text = unescape(part.Value, quoted)
		case *syntax.SglQuoted:
			text = part.Value
		case *syntax.DblQuoted:
			text = w.parts(part.Parts, s, true)
		case *syntax.ParamExp:
			text = w.param(part, s)
		case *syntax.CmdSubst:
			text = w.substitute(part.Stmts, s)
		case *syntax.ProcSubst:
			w.substitute(part.Stmts, s)
		default:
			w.within(part, s)
		}
		if !w.spend(1 + len(text)) {
			return Unknown
		}
		b.WriteString(text)
	}
	return b.String()
}

func unescape(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func (w *walker) param(p *syntax.ParamExp, s scope) string {
	if p.Param == nil || p.Length || p.Excl || p.Slice != nil || p.Repl != nil {
		return Unknown
	}
	name := p.Param.Value
	value, set := s.vars[name]
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(s.args) {
		value = s.args[n-1]
		set = true
	} else if name == "0" || name == "BASH_SOURCE" {
		value = s.self
		set = true
	} else if name == "PWD" {
		value = path.Join(Root, s.dir)
		set = true
	}
	if !set {
		value = Unknown
	}
	if p.Exp == nil {
		return value
	}
	switch operand := w.word(p.Exp.Word, s); p.Exp.Op {
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if set && value != "" {
			return value
		}
		return operand
	case syntax.RemSmallSuffix:
		if operand == "/*" && set {
			return dirname(value)
		}
	}
	return Unknown
}

func dirname(p string) string {
	if strings.Contains(p, Unknown) {
		return Unknown
	}
	return path.Dir(p)
}

// substitute reads $(...). It knows the output of the idioms by which a script
// finds its own folder.
func (w *walker) substitute(stmts []*syntax.Stmt, s scope) string {
	s = s.subshell()
	s.observed = true
	s.stdin = input{}
	start := len(w.calls)
	for _, stmt := range stmts {
		w.stmt(stmt, s)
	}
	if len(w.calls) == start {
		return Unknown
	}
	last := w.calls[len(w.calls)-1]
	operand := last.Args[len(last.Args)-1]
	switch last.Program() {
	case "pwd":
		return path.Join(Root, last.Dir)
	case "dirname":
		return dirname(operand)
	case "realpath", "readlink":
		if p, ok := last.Path(operand); ok {
			return path.Join(Root, p)
		}
	case "which":
		return operand
	case "git":
		if operand == "--show-toplevel" {
			return Root
		}
	}
	return Unknown
}
