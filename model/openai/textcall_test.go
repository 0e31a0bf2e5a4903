package openai

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/model"
)

func TestTextCalls(t *testing.T) {
	const (
		call = `{"name": "bash", "arguments": {"command":"ls"}}`
		ls   = `bash {"command":"ls"};`
	)
	block := func(s string) string { return "```json\n" + s + "\n```" }
	for text, want := range map[string]string{
		call:                          ls,
		"[" + call + "," + call + "]": ls + ls,
		"First:\n" + block(call):      "First:" + ls,
		"[TOOL_CALLS][" + call + "]":  ls,
		`<|python_tag|>{"name": "bash", "parameters": "{\"command\":\"ls\"}"}`:                   ls,
		"<tool_call>\n" + call + "\n</tool_call>\nThat lists them.":                              ls,
		`<function=bash>{"command":"ls"}</function>`:                                             ls,
		"So.\n<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>": "So." + ls,
		"<function=write>\n<parameter=content>\n  a\n\n</parameter>\n</function>":                `write {"content":"  a\n"};`,
		`{"name": "bash", "arguments": {"c`:                                                      `bash "{\"name\": \"bash\", \"arguments\": {\"c";`,
		"<function=bash>ls":                                                                      `bash "\u003cfunction=bash\u003els";`,

		// None of these is a call.
		block(call) + "\nis what I ran.":                                 "",
		block("<tool_call>"+call+"</tool_call>\n"+call) + "\nis a form.": "",
		"I ran " + call:                    "",
		`{"name": "Ada", "arguments": {}}`: "",
		`{"name": "bash"}`:                 "",
		"{\"calls\": [\n" + call + "\n]}":  "",
		"[done]\n```\n```":                 "",
	} {
		said, calls := textCalls(text, []model.Tool{{Name: "bash"}})
		var got strings.Builder
		got.WriteString(said)
		for _, c := range calls {
			fmt.Fprintf(&got, "%s %s;", c.Name, c.Args)
		}
		if want == "" {
			want = text
		}
		assert.Equal(t, want, got.String(), text)
	}
}
