package openai

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
)

// A small model writes a call as text when its server's parser does not know its form.
var (
	callStart = regexp.MustCompile("(?m)^[ \\t]*(<tool_call>|<function=|\\[TOOL_CALLS]|<\\|python_tag\\|>|```|[\\[{])")
	// wrapping is what may stand before, between and after calls.
	wrapping  = regexp.MustCompile("^(?:[\\s,;]|</?tool_call>|\\[TOOL_CALLS]|<\\|python_tag\\|>|```\\w*|[\\[\\]])*")
	function  = regexp.MustCompile(`(?s)^<function=([\w.-]+)>(.*?)</function>`)
	parameter = regexp.MustCompile(`(?s)<parameter=([\w.-]+)>\n?(.*?)\n?</parameter>`)
	// opening is the start of a call, whatever follows.
	opening = regexp.MustCompile(`^(?:<function=([\w.-]+)|\{\s*"name"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters)")`)
)

// withoutThinking drops the reasoning that some servers leave in front of the answer.
func withoutThinking(text string) string {
	if !strings.HasPrefix(strings.TrimSpace(text), "<think>") {
		return text
	}
	_, answer, _ := strings.Cut(text, "</think>")
	return strings.TrimSpace(answer)
}

// textCalls returns the calls of tools that a reply ends with, and the words
// before them. A call that prose follows is a quotation, unless it is in tags
// and outside a code block.
func textCalls(text string, tools []model.Tool) (said string, calls []model.ToolCall) {
	offered := func(c model.ToolCall) bool {
		return slices.ContainsFunc(tools, func(t model.Tool) bool { return t.Name == c.Name })
	}
	// A reply of many lines that each open JSON would take quadratic time.
	const maxStarts = 200
	inBlock := false
	for _, at := range callStart.FindAllStringSubmatchIndex(text, maxStarts) {
		marker := text[at[2]:at[3]]
		if !inBlock {
			calls, rest := readCalls(text[at[0]:])
			tagged := !slices.Contains([]string{"```", "[", "{"}, marker)
			if len(calls) > 0 && (tagged || rest == "" && slices.ContainsFunc(calls, offered)) {
				return strings.TrimSpace(text[:at[0]]), calls
			}
		}
		if marker == "```" {
			inBlock = !inBlock
		}
	}
	return text, nil
}

// readCalls returns the calls that text starts with, and what follows them.
func readCalls(text string) (calls []model.ToolCall, rest string) {
	for {
		text = text[len(wrapping.FindString(text)):]
		call, size := readCall(text)
		if size == 0 {
			return calls, text
		}
		calls = append(calls, call)
		text = text[size:]
	}
}

// readCall returns the call that text starts with and its size, which is 0 if there is none.
func readCall(text string) (_ model.ToolCall, size int) {
	if m := function.FindStringSubmatch(text); m != nil {
		return model.ToolCall{Name: m[1], Args: taggedArgs(m[2])}, len(m[0])
	}
	var written struct {
		Name                  string
		Arguments, Parameters *arguments
	}
	dec := json.NewDecoder(strings.NewReader(text))
	if dec.Decode(&written) == nil {
		if args := cmp.Or(written.Arguments, written.Parameters); args != nil && written.Name != "" {
			return model.ToolCall{Name: written.Name, Args: wire.Args(string(*args))}, int(dec.InputOffset())
		}
	} else if m := opening.FindStringSubmatch(text); m != nil {
		// As broken arguments, it gets an answer that the model can act on.
		return model.ToolCall{Name: m[1] + m[2], Args: wire.Args(text)}, len(text)
	}
	return model.ToolCall{}, 0
}

// taggedArgs reads the body of a function tag: JSON, or a tag for each parameter.
func taggedArgs(body string) json.RawMessage {
	if !strings.HasPrefix(strings.TrimSpace(body), "<parameter=") {
		return wire.Args(body)
	}
	values := map[string]string{}
	for _, m := range parameter.FindAllStringSubmatch(body, -1) {
		values[m[1]] = m[2]
	}
	args, _ := json.Marshal(values) // strings always encode
	return args
}
