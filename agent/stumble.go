package agent

import (
	"errors"
	"fmt"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
)

// maxStumbles is how many useless replies in a row end the work.
const maxStumbles = 3

// stumble is a kind of reply that neither does anything nor ends the work.
type stumble struct {
	// note tells the model, and cause tells the user once the model is given up on.
	note, cause string
}

var (
	cutOff = stumble{
		"Your last reply passed the output limit and was discarded; none of its tool calls ran. Say less at once: do not repeat yourself, and split a large file into several writes or edits.",
		"the model's reply was cut off at its output limit; raise max_output_tokens, unless the log shows that it rambles",
	}
	silent = stumble{
		"Your last reply had no text and no tool call; reasoning alone does nothing. Call a tool now, or give your final message.",
		"the model's reply was empty, or only reasoning; turn its thinking off, or check that the server's chat template is the model's own",
	}
	unparsed = stumble{
		"The server could not parse your last tool call, so it did not run. Make one short call, whose arguments are valid JSON.",
		"the server could not parse its own model's tool call; check that its chat template is the model's own, or use a larger model",
	}
	idle = stumble{
		"You have called no tool, so nothing was read or changed. Words do not change files: call a tool now.",
		"the model answered in words alone",
	}
)

// failure is the error after the last stumble. Whatever that was, a model that
// has made no call may never have been shown the tools.
func (s stumble) failure(neverCalled bool) error {
	if neverCalled {
		s.cause += ". No tool call ever came through: check that the model and its chat template support tools"
	}
	return fault.Errorf(fault.Model, "%d replies running were of no use; in the last, %s", maxStumbles, s.cause)
}

// with adds the server's own words to the cause.
func (s stumble) with(refusal *model.Error) stumble {
	s.cause = fmt.Sprintf("%s (%s)", s.cause, refusal)
	return s
}

// unparsedReply returns the server's refusal of what its own model wrote, if err is one.
func unparsedReply(err error) (*model.Error, bool) {
	refusal, ok := errors.AsType[*model.Error](err)
	return refusal, ok && refusal.Malformed
}
