// Package truncation finds that a server dropped part of a prompt without saying
// so, as Ollama does, by the number of tokens that it reports.
package truncation

import (
	"unicode"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// leastReport is less than any server keeps of a prompt, so a smaller report is a count of something else.
const leastReport = 512

// Check returns an error that wraps [model.ErrContext] if m's server read fewer
// tokens of a prompt than the least that it has.
func Check(m tier.Model, read, least int) error {
	if read < leastReport || read >= least {
		return nil
	}
	return fault.Errorf(fault.Model, "%w %s: its server read %d tokens of a prompt that has at least %d, and dropped the rest without saying so; "+
		"raise the server's context (for Ollama, OLLAMA_CONTEXT_LENGTH) and state it in context_tokens", model.ErrContext, m.ID, read, least)
}

// LeastTokens returns a number of tokens that the messages have for any model.
// Tokenizers split between words, but for a few pairs such as contractions.
// Only the user's side counts, as a chat template may shorten the assistant's.
func LeastTokens(messages []model.Message) int {
	n := 0
	for _, m := range messages {
		if m.Role == model.Assistant {
			continue
		}
		n += words(m.Text)
		for _, r := range m.Results {
			n += words(r.Text)
		}
	}
	return n * 9 / 10
}

func words(s string) (n int) {
	inWord := false
	for _, c := range s {
		wordy := unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c)
		if wordy && !inWord {
			n++
		}
		inWord = wordy
	}
	return n
}
