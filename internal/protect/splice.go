package protect

import (
	"regexp"
	"slices"
	"strings"
)

// A splice is what a splitter makes of two versions of a file. The zero value
// says that nothing that judges differs.
type splice struct {
	kind Kind
	// ofCode and ofJudges are the part that judges, in each version.
	ofCode, ofJudges string
	codeDiffers      bool
	// text is code's version with the judges' part. Without it, the judges' file is taken whole.
	text    string
	spliced bool
}

// A span is the offsets at which a piece of text starts and ends.
type span struct{ start, end int }

// A finder returns the pieces of a text that judge, in order and apart.
type finder func(text string) []span

func matches(expr string) finder {
	pattern := regexp.MustCompile(expr)
	return func(text string) []span {
		var spans []span
		for _, at := range pattern.FindAllStringIndex(text, -1) {
			spans = append(spans, span{at[0], at[1]})
		}
		return spans
	}
}

func pieces(text string, spans []span) []string {
	out := make([]string, len(spans))
	for i, s := range spans {
		out[i] = text[s.start:s.end]
	}
	return out
}

// replace puts each of with in the place of a span, and removes the spans that are left.
func replace(text string, spans []span, with []string) string {
	var b strings.Builder
	done := 0
	for i, s := range spans {
		b.WriteString(text[done:s.start])
		if i < len(with) {
			b.WriteString(with[i])
		}
		done = s.end
	}
	return b.String() + text[done:]
}

func sameWords(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

// placement says where a piece that judges may be put.
type placement int

const (
	inPlace  placement = iota // only where the code has one of its sort
	anywhere                  // also at the end of the file
)

// bySpans splits settings by their text. Each finder finds pieces of one sort.
func bySpans(where placement, finders ...finder) splitter {
	return func(f *file) splice {
		s := splice{kind: Settings, text: f.codeText(), spliced: f.inCode()}
		codeRest := f.codeText()
		judgesRest := f.judgesText()
		for _, find := range finders {
			own := find(s.text)
			theirs := pieces(f.judgesText(), find(f.judgesText()))
			s.ofCode += lines(pieces(s.text, own))
			s.ofJudges += lines(theirs)
			codeRest = replace(codeRest, find(codeRest), nil)
			judgesRest = replace(judgesRest, find(judgesRest), nil)
			switch {
			case len(theirs) == 0 || len(theirs) == len(own) && where == inPlace:
				s.text = replace(s.text, own, theirs)
			case where == anywhere:
				s.text = replace(s.text, own, nil) + "\n" + lines(theirs)
			default:
				s.spliced = false
			}
		}
		if sameWords(s.ofCode, s.ofJudges) {
			return splice{}
		}
		s.codeDiffers = !sameWords(codeRest, judgesRest)
		return s
	}
}

// lines joins items, with a line end after each.
func lines(items []string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(strings.TrimSuffix(item, "\n") + "\n")
	}
	return b.String()
}
