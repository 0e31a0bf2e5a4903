package transcript

import (
	"encoding/json"
	"strings"
)

// MaxAnswer is how many bytes of an answer are kept.
const MaxAnswer = 4 << 20

// Prompt returns prompt with a request for an answer that fits schema, if there is one.
func Prompt(prompt string, schema json.RawMessage) string {
	if len(schema) == 0 {
		return prompt
	}
	return prompt + "\n\nYour final message must be one JSON value that fits this JSON Schema, and nothing else:\n" + string(schema) + "\n"
}

// Answer trims an agent's last words. Where JSON was asked for and the text has
// exactly one code block, which holds JSON, the answer is that block. Any other
// text is left for the caller to refuse: guessing could turn a quotation into a vote.
func Answer(text string, schema json.RawMessage) string {
	text = strings.TrimSpace(text)
	if len(schema) == 0 || json.Valid([]byte(text)) {
		return text
	}
	parts := strings.Split("\n"+text, "\n```")
	if len(parts) == 3 {
		if block := strings.TrimSpace(strings.TrimPrefix(parts[1], "json")); json.Valid([]byte(block)) {
			return block
		}
	}
	return text
}
