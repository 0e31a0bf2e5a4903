package message

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// typeOfWord has the conventional type that a prefix, or a subject's first word, stands for.
var typeOfWord = func() map[string]string {
	all := map[string]string{}
	for kind, words := range map[string]string{
		"feat":     "feature add implement support introduce accept allow create",
		"fix":      "bug bugfix hotfix repair correct mend resolve prevent",
		"docs":     "doc document documentation",
		"test":     "tests",
		"refactor": "rename extract simplify move",
		"perf":     "optimise optimize speed",
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = kind
		}
	}
	for _, kind := range types {
		all[kind] = kind
	}
	return all
}()

// endsScope matches what commitlint would take for the end of a scope, however late it comes.
var endsScope = regexp.MustCompile(`\)!?: `)

// fit gives a subject the style's form. area is the prefix for one that needs any.
func (s Style) fit(subject, area string) string {
	parts := header.FindStringSubmatch(subject)
	switch {
	case s.Form == Conventional:
		return conventional(subject)
	case s.Form == Plain && formOf(subject) == Conventional:
		return s.cased(parts[4])
	case s.Form == Plain && parts == nil:
		return s.cased(subject)
	case s.Form == Prefixed && parts == nil:
		return area + ": " + s.cased(subject)
	case s.Form == Prefixed && formOf(subject) == Conventional && parts[2] != "":
		return parts[2] + ": " + s.cased(parts[4])
	}
	return subject
}

// cased gives words the style's first letter, and no full stop.
func (s Style) cased(words string) string {
	words = cmp.Or(withoutStop(words), words)
	first, size := utf8.DecodeRuneInString(words)
	word, _, _ := strings.Cut(words[size:], " ")
	if strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) && !strings.ContainsRune("-',:", r) }) {
		return words // it starts with a name, such as JSON or go.mod
	}
	if s.Capital {
		return string(unicode.ToUpper(first)) + words[size:]
	}
	return string(unicode.ToLower(first)) + words[size:]
}

// withoutStop leaves the dots of a path, as in "gofmt -w ." or "./...".
func withoutStop(words string) string {
	if cut := strings.TrimRight(words, "."); !strings.HasSuffix(cut, " ") && !strings.HasSuffix(cut, "/") {
		return cut
	}
	return words
}

// conventional returns a header that commitlint accepts, but for its length.
func conventional(subject string) string {
	const maxScope = 30
	var kind, scope, breaking string
	words := subject
	if parts := header.FindStringSubmatch(subject); parts != nil {
		kind = typeOfWord[strings.ToLower(parts[1])]
		scope = parts[2]
		breaking = parts[3]
		words = parts[4]
		if kind == "" {
			scope = cmp.Or(scope, parts[1])
		}
	}
	words = Style{}.cased(endsScope.ReplaceAllString(words, ") - "))
	word, _, _ := strings.Cut(words, " ")
	kind = cmp.Or(kind, typeOfWord[strings.ToLower(word)], "chore")
	// No subject may start with a letter that is its own capital, but in quotes.
	if first, _ := utf8.DecodeRuneInString(word); unicode.ToUpper(first) == first && unicode.In(first, unicode.Lu, unicode.Ll) || unicode.IsTitle(first) {
		words = "`" + word + "`" + words[len(word):]
	}
	if strings.HasSuffix(words, ".") {
		last := strings.LastIndexByte(words, ' ') + 1
		words = words[:last] + "`" + words[last:] + "`"
	}
	if scope != "" && width(scope) <= maxScope {
		kind += "(" + scope + ")"
	}
	return kind + breaking + ": " + words
}

// isUsable reports whether an agent's subject can stand.
func isUsable(subject string) bool {
	words := subject
	if _, after, found := strings.Cut(subject, ":"); found && slices.Contains([]string{"", " "}, after[:min(1, len(after))]) {
		words = after
	}
	return width(subject) <= maxWidth && strings.ContainsFunc(words, unicode.IsLetter) && !byTool.MatchString(strings.TrimPrefix(subject, "Merge "))
}
