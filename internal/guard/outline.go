package guard

import (
	"regexp"
	"strings"
)

// item is a statement or declaration: its text, and its mask.
type item struct{ text, code string }

func (it item) slice(start, end int) item { return item{it.text[start:end], it.code[start:end]} }

// trim drops the space and comments around it.
func (it item) trim() item {
	end := len(strings.TrimRight(it.code, " \t\r\n"))
	return it.slice(end-len(strings.TrimLeft(it.code[:end], " \t\r\n")), end)
}

func (it item) withoutComments() string {
	out := []byte(it.text)
	for i := range out {
		if it.code[i] == ' ' {
			out[i] = ' '
		}
	}
	return string(out)
}

// cut splits block wherever ends says that an item is over, outside brackets.
func cut(block item, ends func(start, i int) bool) []item {
	var items []item
	start, depth := 0, 0
	for i := range len(block.code) {
		depth += nest(block.code[i])
		if i == len(block.code)-1 || depth == 0 && ends(start, i) {
			if it := block.slice(start, i+1).trim(); it.code != "" {
				items = append(items, it)
			}
			start = i + 1
		}
	}
	return items
}

// pythonItems splits by logical line. With indents, an item also has its
// decorators and its indented block.
func pythonItems(block item, indents bool) []item {
	code := block.code
	indent := func(at int) int { return len(code[at:]) - len(strings.TrimLeft(code[at:], " \t")) }
	base, line, decorated := -1, 0, false
	return cut(block, func(_, i int) bool {
		if code[i] != '\n' || i > 0 && code[i-1] == '\\' {
			return false
		}
		if first := line + indent(line); !isSpace(code[first]) {
			if base < 0 {
				base = indent(line)
			}
			decorated = code[first] == '@'
		}
		line = i + 1
		next := line + indent(line)
		return !indents || next < len(code) && !isSpace(code[next]) && indent(line) <= base && !decorated
	})
}

func jsItems(block item) []item {
	code := block.code
	return cut(block, func(start, i int) bool {
		if code[i] != '\n' {
			return code[i] == ';'
		}
		// A run of blank lines is looked across once, from the line before it.
		if strings.TrimSpace(code[strings.LastIndexByte(code[:i], '\n')+1:i]) == "" {
			return false
		}
		// As the language does, a statement goes on across a line end if it can.
		before, after := strings.TrimRight(code[start:i], " \t\r\n"), strings.TrimLeft(code[i:], " \t\r\n")
		return before == "" || after == "" ||
			!strings.ContainsAny(before[len(before)-1:], "=+-*&|?:,.<") && !strings.ContainsAny(after[:1], `.?:([{"+-*&|,=`)
	})
}

func rustItems(block item) []item {
	code := block.code
	return cut(block, func(start, i int) bool {
		switch code[i] {
		case '}':
			return !strings.HasPrefix(strings.TrimLeft(code[i+1:], " \t\r\n"), ";")
		case ']':
			return strings.HasPrefix(strings.TrimLeft(code[start:i], " \t\r\n"), "#![")
		}
		return code[i] == ';'
	})
}

// braces splits an item around the inside of its last pair of braces.
func braces(it item) (frame string, body item, ok bool) {
	end, depth := strings.LastIndexByte(it.code, '}'), 0
	for i := end; i >= 0; i-- {
		if depth -= nest(it.code[i]); depth == 0 {
			return it.text[:i+1] + it.text[end:], it.slice(i+1, end), true
		}
	}
	return "", item{}, false
}

var identifier = regexp.MustCompile(`[\pL_$][\pL\pN_$]*`)

func identifiers(code string) map[string]bool {
	set := map[string]bool{}
	for _, name := range identifier.FindAllString(code, -1) {
		set[name] = true
	}
	return set
}
