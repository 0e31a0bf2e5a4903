package protect

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

// line is a line of a judge that says something.
type line struct {
	text string
	// tokens is the same for every way to format it.
	tokens  string
	matched bool
}

var (
	token       = regexp.MustCompile("\"(?:\\\\.|[^\"\\\\])*\"|'(?:\\\\.|[^'\\\\])*'|[\\pL\\pN_]+|[^\\s,;]")
	punctuation = regexp.MustCompile(`^[\s()\[\]{},;]*$`)
	// directive is a comment that a tool acts on.
	directive = regexp.MustCompile(`^(#!|//go:|// ?\+build|// (Unordered o|O)utput:|// ?@ts-expect-error)`)

	slashComments = named("*.{go,java,kt,kts,gradle,scala,c,cc,cpp,h,hpp,cs,swift} *." + script)
	hashComments  = named("*.{sh,bash,bats,rb,toml,yml,yaml,ini,cfg,mk} {,gnu}makefile")
)

// linesOf returns the lines of one version of a judge.
func (f *file) linesOf(text string) []*line {
	data := f.kind == Fixture && !slashComments.match(f.Path)
	plain := text
	switch {
	case data:
	case path.Ext(f.Path) == ".rs":
		plain = withoutComments(text, maskRust(text))
	case path.Ext(f.Path) == ".py":
		plain = withoutComments(text, maskPython(text))
	case slashComments.match(f.Path):
		plain = withoutComments(text, maskJS(text))
	}
	hashes := !data && (hashComments.match(f.Path) || strings.HasPrefix(text, "#!"))
	var out []*line
	at := 0
	output := false // in the comment that holds a Go example's output
	for raw := range strings.Lines(text) {
		code := strings.TrimSpace(plain[at : at+len(raw)])
		at += len(raw)
		raw = strings.TrimSpace(raw)
		output = strings.HasPrefix(raw, "//") && (output || strings.Contains(raw, "utput:"))
		switch {
		case raw != "" && (data || output || directive.MatchString(raw)):
			out = append(out, &line{text: raw, tokens: raw})
		case code != "" && (!hashes || code[0] != '#'):
			out = append(out, &line{text: raw, tokens: tokens(code, !hashes)})
		}
	}
	return out
}

func tokens(code string, anyQuote bool) string {
	var b strings.Builder
	for _, t := range token.FindAllString(code, -1) {
		if anyQuote && len(t) > 1 && t[0] == '\'' {
			t = `"` + t[1:len(t)-1] + `"`
		}
		b.WriteString(t + "\x00")
	}
	return b.String()
}

// lostLines returns, for each file, the lines of the judges' version that code has in none.
func lostLines(files []*file) [][]string {
	before := make([][]*line, len(files))
	after := make([][]*line, len(files))
	binary := make([]bool, len(files))
	for i, f := range files {
		var old, now string
		if f.parts != nil {
			old = f.parts.ofJudges
			now = f.parts.ofCode
		} else {
			old = f.judgesText()
			now = f.codeText()
		}
		binary[i] = strings.Contains(old, "\x00") || f.OldMode == modeSubmodule
		if !binary[i] && !strings.Contains(now, "\x00") {
			after[i] = f.linesOf(now)
		}
		if !binary[i] {
			before[i] = f.linesOf(old)
		}
		matchLines(before[i:i+1], after[i:i+1])
		// In a script, the end of a line ends a command.
		if !hashComments.match(f.Path) && f.kind != Fixture {
			matchWrapped(before[i], after[i])
		}
	}
	matchLines(before, after)

	kept := map[string]bool{}
	for _, f := range files {
		kept[f.NewID] = true
	}
	lost := make([][]string, len(files))
	for i, f := range files {
		lost[i] = unmatched(before[i], f.kind == Fixture)
		if binary[i] && !kept[f.OldID] {
			lost[i] = []string{"(its content, which is not text)"}
		}
	}
	return lost
}

// matchLines pairs equal lines that have no match yet.
func matchLines(before, after [][]*line) {
	free := map[string][]*line{}
	for _, file := range after {
		for _, l := range file {
			if !l.matched {
				free[l.tokens] = append(free[l.tokens], l)
			}
		}
	}
	for _, file := range before {
		for _, l := range file {
			if same := free[l.tokens]; !l.matched && len(same) > 0 {
				l.matched = true
				same[0].matched = true
				free[l.tokens] = same[1:]
			}
		}
	}
}

// matchWrapped pairs runs of lines that differ only in where they break.
func matchWrapped(before, after []*line) {
	effort := 1 << 22
	for i, old := range before {
		for j := 0; j < len(after) && !old.matched && effort > 0; j++ {
			effort--
			if after[j].matched {
				continue
			}
			for _, l := range sameRun(before[i:], after[j:]) {
				l.matched = true
			}
		}
	}
}

// sameRun returns the first lines of a and b if, joined, they are equal.
func sameRun(a, b []*line) []*line {
	run := []*line{a[0]}
	ahead := a[0].tokens // what a has given and b has not
	a = a[1:]
	for ahead != "" && len(b) > 0 {
		next := b[0]
		b = b[1:]
		if rest, ok := strings.CutPrefix(ahead, next.tokens); ok {
			ahead = rest
		} else if rest, ok := strings.CutPrefix(next.tokens, ahead); ok {
			ahead = rest
			a, b = b, a
		} else {
			return nil
		}
		run = append(run, next)
	}
	if ahead != "" {
		return nil
	}
	return run
}

func unmatched(all []*line, data bool) []string {
	const most = 20
	var out []string
	count := 0
	for _, l := range all {
		if l.matched || !data && punctuation.MatchString(l.text) {
			continue
		}
		count++
		if count <= most {
			out = append(out, shorten(l.text, 200))
		}
	}
	if count > most {
		out = append(out, fmt.Sprintf("(and %d more lines)", count-most))
	}
	return out
}
