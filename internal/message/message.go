package message

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/text"
)

// maxQuotedTask bounds what a body quotes of a task, in bytes.
const maxQuotedTask = 600

// words are the parts of a message that come before Muster's trailers. Any may be empty.
type words struct{ subject, body, trailers string }

var (
	trailerBlock = regexp.MustCompile(`(?:\A|\n\n)((?:[A-Za-z][A-Za-z0-9-]*: .*(?:\n[ \t].*)*(?:\n|\z))+)\z`)
	sentenceEnd  = regexp.MustCompile(`[\p{Ll})]{2}[.!?] \p{Lu}`)
	breakingNote = regexp.MustCompile(`([^\n])\n(BREAKING[ -]CHANGE:)`) // it is a footer, and so follows a blank line
	blankLines   = regexp.MustCompile(`\n\s*\n`)
)

// NeedsAgent reports whether a unit's agent is to be asked for a message. Other
// workers can read the log, so what a local unit's agent writes stays out of it.
func NeedsAgent(u *spec.Unit) bool { return u.IsPrompt() && !u.Local && planned(u).body == "" }

// Write returns the message of a unit's commit in a run. byAgent is what [Split] gave, if anything.
func (s Style) Write(u *spec.Unit, byAgent, run string) string {
	own := planned(u)
	var agents words
	if NeedsAgent(u) {
		agents = parse(inert(byAgent))
	}
	if agents.subject != "" && !isUsable(agents.subject) {
		agents = words{}
	}
	subject := own.subject
	switch {
	case subject != "" && s.Form != Conventional:
	case subject != "" || agents.subject != "":
		whole := s.fit(cmp.Or(subject, agents.subject), u.ID.Name())
		subject = clip(whole, maxWidth)
		if subject != whole && own.subject != "" {
			own.body = own.subject + "\n\n" + own.body
		}
	default:
		subject = s.subjectOfTask(u)
	}
	body := own.body
	trailers := own.trailers
	if body == "" {
		body = wrap(cmp.Or(agents.body, bodyOfTask(u)), usualWidth)
	}
	if s.Form == Conventional {
		body = breakingNote.ReplaceAllString(wrap(body, maxWidth), "$1\n\n$2")
		trailers = refold(trailers)
	}
	// Wrapping may have brought dashes to the start of a line.
	body = divider.ReplaceAllString(body, "")
	paragraphs := []string{subject, strings.Trim(body, "\n"), strings.TrimLeft(trailers+"\n", "\n") + s.trailers(u, run)}
	return strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n")
}

func parse(message string) words {
	subject, body, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return words{subject: strings.Join(strings.Fields(subject), " "), body: strings.Trim(blankLines.ReplaceAllString("\n"+body, "\n\n"), "\n")}
}

// planned returns the plan's words. Git reads only the last paragraph for trailers,
// so the plan's are set apart, to be joined to Muster's.
func planned(u *spec.Unit) words {
	item := itemOf(u)
	message := strings.NewReplacer("${"+spec.ItemVariable+"}", item, "$"+spec.ItemVariable, item).Replace(clean(u.Message))
	w := parse(ownKey.ReplaceAllString(message, "$1"))
	if at := trailerBlock.FindStringSubmatchIndex(w.body); at != nil {
		w.trailers = w.body[at[2]:]
		w.body = w.body[:at[0]]
	}
	return w
}

// itemOf returns a unit's item as words on one line. It may be the name of any file.
func itemOf(u *spec.Unit) string {
	if u.Item == "" {
		return "$" + spec.ItemVariable
	}
	return strings.Join(strings.Fields(inert(string(u.Item))), " ")
}

// refold makes the lines of the plan's trailers narrow enough.
func refold(trailers string) string {
	var lines []string
	for line := range strings.SplitSeq(trailers, "\n") {
		lines = append(lines, strings.ReplaceAll(wrap(line, maxWidth-1), "\n", "\n "))
	}
	return strings.Join(lines, "\n")
}

// subjectOfTask stands in where nobody has written a subject.
func (s Style) subjectOfTask(u *spec.Unit) string {
	name := u.ID.Name()
	line := strings.Join(strings.Fields(text.FirstLine(inert(u.Task()))), " ")
	if u.IsPrompt() {
		line = strings.TrimLeft(line, "#*- ")
		if end := sentenceEnd.FindStringIndex(line); end != nil {
			line = line[:end[0]+strings.LastIndexByte(line[end[0]:end[1]], ' ')]
		}
	}
	if s.Form == Unknown && u.Local {
		return name
	}
	if s.Form == Unknown {
		return strings.TrimSpace(name + ": " + clip(line, max(usualWidth-len(name+": "), 1)))
	}
	switch {
	case u.Local || !isUsable(clip(line, usualWidth)):
		line = "apply " + name
	case u.IsPrompt():
	case strings.Contains(strings.TrimSpace(u.Command), "\n") || strings.Contains(line, "`") || width(line) > usualWidth*2/3:
		line = "run the command of " + name
	default:
		line = "run `" + line + "`"
	}
	subject := s.fit(line, name)
	if u.Item == "" || u.Local || strings.Contains(subject, name) {
		return clip(subject, usualWidth)
	}
	// The item is what tells this commit from its like, so the task gives way to it.
	item := " for `" + clip(strings.ReplaceAll(itemOf(u), ":", " "), usualWidth/2) + "`"
	return clip(subject, maxWidth-width(item)) + item
}

// bodyOfTask stands in where nobody has written a body.
func bodyOfTask(u *spec.Unit) string {
	task := strings.TrimSpace(inert(u.Task()))
	item := ""
	if u.Item != "" {
		item = ", for `" + text.Clip(itemOf(u), maxQuotedTask) + "`"
	}
	switch {
	case u.Local:
		return "The unit is local, so its task is left out."
	case u.IsPrompt():
		first := blankLines.Split(task, 2)[0]
		return "The task was" + item + ":\n\n" + text.Clip(first, maxQuotedTask)
	}
	return "Made by this command" + item + ":\n\n    " + strings.ReplaceAll(text.Clip(task, maxQuotedTask), "\n", "\n    ")
}

// trailers are Muster's own. Those of a local unit leave its proofs out.
func (s Style) trailers(u *spec.Unit, run string) string {
	var lines strings.Builder
	add := func(key, value string) {
		line := key + ": " + value
		if s.Form == Conventional {
			line = fold(key, value)
		}
		lines.WriteString(line + "\n")
	}
	add("Muster-Unit", u.ID.Name())
	add("Muster-Run", run)
	add("Muster-Spec", u.Mission.Graph.Hash)
	for _, proof := range u.Proofs {
		switch {
		case u.Local:
			proof = "sha256:" + spec.Sum([]byte(proof))
		case strings.ContainsFunc(proof, unicode.IsControl):
			proof = strconv.Quote(proof)
		}
		add("Muster-Proof", proof)
	}
	return lines.String()
}
