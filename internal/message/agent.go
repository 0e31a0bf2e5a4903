package message

import (
	"regexp"
	"strings"

	"github.com/muster/muster/internal/text"
)

// maxAgentBytes bounds what is kept of an agent's message, which the ledger holds with its change.
const maxAgentBytes = 2000

// block matches from a line's start, so a prompt that is echoed has none.
var block = regexp.MustCompile("(?ms)(?:^```\\w*\\s*)?^[ \t]*<commit-message>(.*?)(?:</commit-message>(?:\\s*^```[ \t]*$)?|\\z)")

// Request asks an agent for a commit message. The style's examples may follow it.
func (s Style) Request() string {
	request := "End your last message with a commit message for the whole change, on lines of its own between <commit-message> and </commit-message>: " +
		"a subject of at most 72 characters, a blank line, and a short body that says why. Add no trailers."
	if s.Form == Conventional {
		request += " The subject is `type: summary` or `type(scope): summary`, in lower case, and the type is one of " + strings.Join(types, ", ") + "."
	}
	if len(s.Examples) > 0 {
		request += " Write it in the style of this repository's recent subjects:"
	}
	return request
}

// Split takes the commit message, if there is one, out of an agent's last message.
// Of several, the last counts. An agent that wrote nothing else has it as its summary too.
func Split(answer string) (summary, message string) {
	found := block.FindAllStringSubmatch(answer, -1)
	if found == nil {
		return strings.TrimSpace(answer), ""
	}
	message = text.Clip(strings.TrimSpace(found[len(found)-1][1]), maxAgentBytes)
	summary = strings.TrimSpace(block.ReplaceAllString(answer, ""))
	if summary == "" {
		return message, message
	}
	return summary, message
}
