package transcript_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/agent/internal/transcript"
)

func TestProgressIsRedactedBeforeItIsCut(t *testing.T) {
	var got string
	rec := transcript.New("", nil, func(s string) { got = s }, strings.NewReplacer("s3cret-value", "***").Replace)
	rec.Act("\x1b\n" + strings.Repeat("é", 114) + " \t\u202es3cret-value and more")
	assert.Equal(t, strings.Repeat("é", 114)+" *** a…", got)
}

func TestAnswerTakesOnlyWhatIsPlainlyTheAnswer(t *testing.T) {
	for text, want := range map[string]string{
		" {\"a\":\"```\"}\n":                   "{\"a\":\"```\"}",
		"```json\n[1]\n```":                    "[1]",
		"So:\n```\n[1]\n```\nThat is all.":     "[1]",
		`I will not say {"verdict":"GO"}.`:     `I will not say {"verdict":"GO"}.`,
		"```json\n[1]\n```\n```json\n[2]\n```": "```json\n[1]\n```\n```json\n[2]\n```",
	} {
		assert.Equal(t, want, transcript.Answer(text, []byte("{}")))
	}
	assert.Equal(t, "```\n1\n```", transcript.Answer("```\n1\n```", nil))
}
