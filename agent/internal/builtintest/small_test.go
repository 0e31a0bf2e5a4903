package builtintest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// unparsable is llama.cpp's answer to a broken call. The wait only keeps the client's retries short.
var unparsable = modeltest.Reply{Status: 500, Error: "Failed to parse tool call arguments as JSON", RetryAfter: 1e6}

func TestASmallModelGetsItsWorkDone(t *testing.T) {
	task, shell, server := scripted(t, args{"a": "x\ny\ny\n"}, func(r modeltest.Request) modeltest.Reply {
		switch {
		case r.Turn() == 0 && !r.Contains("call a tool now"):
			return modeltest.Say("I would change the file.")
		case r.Turn() == 0:
			return modeltest.Say(`<think>Hm.</think>{"name": "read", "arguments": {"path": "a", "offset": "2", "limit": ""}}`)
		case r.Turn() == 1 && !r.Contains("reasoning alone"):
			return modeltest.Reply{Reasoning: "Now to edit."}
		case r.Turn() == 1 && !r.Contains("could not parse"):
			return unparsable
		case r.Turn() == 1:
			return modeltest.Say("<function=edit>\n<parameter=path>a</parameter><parameter=old_string>y</parameter>" +
				"<parameter=new_string>2</parameter><parameter=replace_all>\nTrue\n</parameter></function>")
		}
		return modeltest.Say("<think>That is all.</think>\nDone.")
	})
	task.Model.Local = true
	result, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, "Done.", result.Answer)
	assert.Equal(t, "x\n2\n2\n", shell.Read("a"))
	assert.Equal(t, "2\ty\n3\ty\n", server.Requests()[2].Results()[0].Text)
	for _, r := range server.Requests() {
		assert.Equal(t, 1, strings.Count(string(r.Body), `"role":"user"`), "many templates refuse a user who follows a user or a tool")
	}
}

func TestASmallModelsFailureNamesItsCause(t *testing.T) {
	for want, reply := range map[string]modeltest.Reply{
		"only reasoning":                      {Reasoning: "Hm."},
		"was empty":                           modeltest.Say("<think>Hm."),
		"rambles. No tool call ever":          {Text: "and so on", Stop: model.StopLength},
		"words alone. No tool call ever":      modeltest.Say("Done."),
		"Failed to parse tool call arguments": unparsable,
	} {
		task, _, _ := scripted(t, nil, modeltest.Turns(reply))
		task.Model.Local = true
		_, err := agent.Builtin().Run(t.Context(), task)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Model, fault.OriginOf(err))
		assert.NotErrorIs(t, err, model.ErrUnavailable)
	}
}

func TestAnUnparsedCallIsNotRetriedAsAnOutage(t *testing.T) {
	task, _, server := scripted(t, nil, func(r modeltest.Request) modeltest.Reply {
		if r.Contains("could not parse") {
			return modeltest.Say("Done.")
		}
		return unparsable
	})
	_, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	untold := slices.IndexFunc(server.Requests(), func(r modeltest.Request) bool { return r.Contains("could not parse") })
	assert.Equal(t, 3, untold)
}

func withPrompt(tokens int64, reply modeltest.Reply) modeltest.Reply {
	reply.Usage = &tier.Usage{Input: tokens, Output: 10}
	return reply
}

func TestSilentTruncation(t *testing.T) {
	t.Run("of the task", func(t *testing.T) {
		task, shell, _ := scripted(t, nil, modeltest.Turns(withPrompt(2050, bash("touch ran"))))
		task.Prompt = strings.Repeat("word ", 5000)
		_, err := agent.Builtin().Run(t.Context(), task)
		require.ErrorContains(t, err, "read 2050 tokens")
		require.ErrorContains(t, err, "OLLAMA_CONTEXT_LENGTH")
		assert.NoFileExists(t, shell.Dir+"/ran", "a reply to part of a task is not acted on")
	})
	t.Run("of the history", func(t *testing.T) {
		// Only the count's growth shows it: 3,700 is more than the prompt's words.
		task, shell, server := scripted(t, args{"a": strings.Repeat("word word word\n", 500)}, modeltest.Sequence(
			withPrompt(2700, bash("cat a")), withPrompt(3700, bash("touch ran")), withPrompt(3000, modeltest.Say("Done."))))
		task.Model.Local = true
		_, err := agent.Builtin().Run(t.Context(), task)
		require.NoError(t, err)
		assert.NoFileExists(t, shell.Dir+"/ran")
		assert.True(t, server.Requests()[2].Contains("Do the work.\n\nYou have already been working"))
	})
}
