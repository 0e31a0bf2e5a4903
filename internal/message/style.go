package message

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

// Form is the shape of a repository's subjects.
type Form int

// The forms.
const (
	// Unknown is that of a log too short to tell.
	Unknown Form = iota
	// Plain is "Accept IEC units".
	Plain
	// Prefixed is "parse: accept IEC units".
	Prefixed
	// Conventional is "feat(parse): accept IEC units".
	Conventional
)

const (
	// LogDepth is how many commits to read for a style. The newest sampleSize that people wrote count.
	LogDepth   = 100
	sampleSize = 20
	// minSample is how many subjects it takes to show any form but the conventional.
	minSample   = 3
	maxExamples = 8
)

// Style is how a team writes its subjects.
type Style struct {
	Form Form
	// Capital says that the words after any prefix start with a capital.
	Capital bool
	// Examples are recent subjects that have the form.
	Examples []string
}

var (
	// header splits a prefixed or a conventional subject: type, scope, mark of a breaking change, words.
	header = regexp.MustCompile(`^([\w./,*-]+)(?:\(([^()]*)\))?(!?): +(\S.*)$`)
	// byTool matches the subjects that git and forges write.
	byTool = regexp.MustCompile(`^(Merge |Revert "|Reapply "|(fixup|squash|amend)! |Initial commit$)`)

	types = []string{"feat", "fix", "docs", "test", "refactor", "perf", "style", "build", "ci", "chore", "revert"}
)

// StyleOf reads the style of subjects, which are newest first.
func StyleOf(subjects []string) Style {
	subjects = slices.DeleteFunc(slices.Clone(subjects), byTool.MatchString)
	subjects = subjects[:min(len(subjects), sampleSize)]
	byForm := map[Form][]string{}
	for _, subject := range subjects {
		form := formOf(subject)
		byForm[form] = append(byForm[form], text.Clip(clean(subject), maxWidth))
	}
	var s Style
	switch conventional := len(byForm[Conventional]); {
	case conventional > 0 && 2*conventional >= len(subjects):
		s.Form = Conventional
	case len(subjects) < minSample:
		return Style{}
	case 2*len(byForm[Plain]) > len(subjects):
		s.Form = Plain
	default:
		s.Form = Prefixed
	}
	alike := byForm[s.Form]
	capitals := 0
	for _, subject := range alike {
		if parts := header.FindStringSubmatch(subject); parts != nil {
			subject = parts[4]
		}
		if first, _ := utf8.DecodeRuneInString(subject); !unicode.IsLower(first) {
			capitals++
		}
	}
	s.Capital = s.Form != Conventional && 2*capitals > len(alike)
	s.Examples = alike[:min(len(alike), maxExamples)]
	return s
}

func formOf(subject string) Form {
	switch parts := header.FindStringSubmatch(subject); {
	case parts == nil:
		return Plain
	case slices.Contains(types, strings.ToLower(parts[1])):
		return Conventional
	}
	return Prefixed
}
