package builtintest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

type args = map[string]string

func bash(command string) modeltest.Reply { return modeltest.Call("bash", args{"command": command}) }

// scripted returns a task whose model is a loopback server behind the real adapter.
func scripted(t *testing.T, files args, script modeltest.Script) (agent.Task, *agenttest.Shell, *modeltest.Server) {
	server, shell := modeltest.Start(t, script), agenttest.NewShell(t, files)
	task := shell.Task("Do the work.")
	task.Model = server.Model("m", tier.T1)
	task.Provider = model.NewClient(providers.New(model.EnvKeys(nil)), "").Metered(nil)
	return task, shell, server
}

func TestBuiltinFixesAFailingProof(t *testing.T) {
	task, shell, server := scripted(t, args{"answer.txt": "41\n"}, modeltest.Turns(
		modeltest.Call("run_proofs", args{}),
		modeltest.Call("edit", args{"path": "answer.txt", "old_string": "41", "new_string": "42"}),
		modeltest.Call("run_proofs", args{}),
		modeltest.Say("Fixed."),
	))
	var log strings.Builder
	var progress []string
	task.Proofs, task.Log = []string{"grep -x 42 answer.txt"}, &log
	task.Progress = func(action string) { progress = append(progress, action) }

	result, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, "Fixed.", result.Answer)
	assert.Equal(t, "42\n", shell.Read("answer.txt"))
	requests := server.Requests()
	require.Len(t, requests, 4, "a turn with no calls is the last request")
	assert.Contains(t, requests[1].Results()[0].Text, "FAILED with exit status 1: grep -x 42 answer.txt")
	assert.Contains(t, requests[3].Results()[0].Text, "passed: grep")
	assert.Equal(t, []string{"run_proofs", "edit answer.txt", "run_proofs"}, progress)
	assert.Contains(t, log.String(), "> edit answer.txt\nedited answer.txt at line 1\n")
	assert.True(t, shell.Last.Redacted)
	assert.False(t, shell.Last.Network)
}

// withoutCacheMarks drops Anthropic's breakpoints, which move to the newest
// message and are not part of what is cached.
func withoutCacheMarks(t *testing.T, body []byte) map[string]any {
	var strip func(v any)
	strip = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			delete(v, "cache_control")
			for _, child := range v {
				strip(child)
			}
		case []any:
			for _, child := range v {
				strip(child)
			}
		}
	}
	var fields map[string]any
	require.NoError(t, json.Unmarshal(body, &fields))
	strip(fields)
	return fields
}

func TestBuiltinRequestsBeginWithThePreviousOne(t *testing.T) {
	for provider, history := range (args{tier.OpenAICompatible: "messages", tier.Anthropic: "messages", tier.OpenAI: "input", tier.Gemini: "contents"}) {
		t.Run(provider, func(t *testing.T) {
			task, _, server := scripted(t, nil, func(r modeltest.Request) modeltest.Reply {
				name := fmt.Sprint("f", r.Turn()/3)
				reply := []modeltest.Reply{
					modeltest.Call("write", args{"path": name, "content": name + " <é>\n"}),
					modeltest.Call("read", args{"path": name}),
					bash("cat " + name + "; exit 1"),
				}[r.Turn()%3]
				if r.Turn() == 19 {
					return modeltest.Say("Done.")
				}
				reply.Reasoning = fmt.Sprint("thought ", r.Turn())
				return reply
			})
			task.Model.Provider, task.Proofs = provider, []string{"true"}
			task.Provider = model.NewClient(providers.New(model.KeysFunc(func(context.Context, string, tier.Model) (string, error) {
				return "test-key", nil
			})), "").Metered(nil)
			_, err := agent.Builtin().Run(t.Context(), task)
			require.NoError(t, err)

			requests := server.Requests()
			require.Len(t, requests, 20)
			for i := range 19 {
				before, after := withoutCacheMarks(t, requests[i].Body), withoutCacheMarks(t, requests[i+1].Body)
				old, grown := before[history].([]any), after[history].([]any)
				require.Greater(t, len(grown), len(old))
				after[history] = grown[:len(old)]
				require.Equal(t, before, after, "request %d", i+2)
			}
			assert.Contains(t, string(requests[19].Body), "thought 0")
		})
	}
}

func TestBuiltinNeverRunsTheCallsOfABrokenTurn(t *testing.T) {
	for stop, want := range map[model.Stop]string{model.StopLength: "cut off", model.StopRefused: "refused: No."} {
		shell := agenttest.NewShell(t, nil)
		task := shell.Task("Do the work.")
		// The adapters drop such calls, but a user's own provider may not.
		task.Provider = model.ProviderFunc(func(context.Context, model.Request) (model.Response, error) {
			return model.Response{Stop: stop, Message: model.Message{Text: "No.", Calls: bash("touch ran").Calls}}, nil
		})
		_, err := agent.Builtin().Run(t.Context(), task)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Model, fault.OriginOf(err))
		assert.NoFileExists(t, shell.Dir+"/ran")
	}
}

func TestBuiltinTellsTheModelWhatWentWrong(t *testing.T) {
	task, _, server := scripted(t, nil, modeltest.Sequence(
		modeltest.Reply{Text: "and so on", Stop: model.StopLength},
		modeltest.Call("bash", `{"command": "ls`),
		modeltest.Say("Done."),
	))
	_, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.True(t, server.Requests()[1].Contains("passed the output limit"))
	assert.Contains(t, server.Requests()[2].Results()[0].Text, "bash was not run: its arguments are not a JSON object")
}

func TestBuiltinStopsALoop(t *testing.T) {
	for name, c := range map[string]struct {
		turn     func(n int) modeltest.Reply
		requests int
		want     string
	}{
		"one call":       {func(int) modeltest.Reply { return bash("echo FAIL 0.$RANDOM's'") }, 6, "in a loop"},
		"a cycle":        {func(n int) modeltest.Reply { return bash(fmt.Sprint("echo ", n%3)) }, 8, "in a loop"},
		"ever new calls": {func(n int) modeltest.Reply { return modeltest.Call("read", args{"path": fmt.Sprint(n)}) }, 200, "200 turns"},
	} {
		t.Run(name, func(t *testing.T) {
			task, requests, warned := agenttest.NewShell(t, nil).Task("Do the work."), 0, false
			task.Provider = model.ProviderFunc(func(_ context.Context, r model.Request) (model.Response, error) {
				for _, result := range r.Messages[len(r.Messages)-1].Results {
					warned = warned || strings.Contains(result.Text, "made these calls before")
				}
				requests++
				return model.Response{Stop: model.StopTools, Message: model.Message{Calls: c.turn(requests).Calls}}, nil
			})
			_, err := agent.Builtin().Run(t.Context(), task)
			require.ErrorContains(t, err, c.want)
			assert.Equal(t, fault.Model, fault.OriginOf(err))
			assert.Equal(t, c.requests, requests)
			assert.Equal(t, c.want == "in a loop", warned)
		})
	}
}

func TestBuiltinCompactsALongHistory(t *testing.T) {
	const window = 16_000
	for name, stated := range map[string]int{"before a stated limit": window, "when the provider complains": 0} {
		t.Run(name, func(t *testing.T) {
			steps, refused := 0, 0
			task, _, server := scripted(t, nil, func(r modeltest.Request) (reply modeltest.Reply) {
				tokens := int64(len(r.Body) / 4)
				switch {
				case tokens > window:
					refused++
					return modeltest.Fail(400, "context_length_exceeded")
				case r.Contains("replaced by your notes"):
					reply = modeltest.Say("The parser is in parse.go.")
				case steps == 30:
					reply = modeltest.Say("Done.")
				default:
					steps++
					reply = bash(fmt.Sprintf("printf 'step-%d %%05000d'", steps))
				}
				reply.Usage = &tier.Usage{Input: tokens, Output: 10}
				return reply
			})
			task.Model.ContextTokens = stated
			result, err := agent.Builtin().Run(t.Context(), task)
			require.NoError(t, err)
			assert.Equal(t, "Done.", result.Answer)
			assert.Equal(t, stated == 0, refused > 0)
			assert.LessOrEqual(t, refused, 1, "it learns the limit")
			last := server.Requests()[len(server.Requests())-1]
			for _, kept := range []string{"Do the work.", "The parser is in parse.go.", "step-30"} {
				assert.True(t, last.Contains(kept), kept)
			}
		})
	}
}

func TestBuiltinErrorsKeepTheirOrigin(t *testing.T) {
	task, _, _ := scripted(t, nil, modeltest.Sequence(modeltest.Fail(400, "prompt is too long"), modeltest.Fail(401, "bad key")))
	_, err := agent.Builtin().Run(t.Context(), task)
	require.ErrorContains(t, err, "does not fit the context of m")
	assert.Equal(t, fault.Model, fault.OriginOf(err))

	_, err = agent.Builtin().Run(t.Context(), task)
	require.ErrorIs(t, err, model.ErrUnavailable)
	assert.Equal(t, fault.Infra, fault.OriginOf(err))

	task, _, _ = scripted(t, nil, modeltest.Turns(bash("true")))
	task.Shell = brokenShell{}
	_, err = agent.Builtin().Run(t.Context(), task)
	require.ErrorIs(t, err, errSandbox)
}

var errSandbox = errors.New("no sandbox")

type brokenShell struct{}

func (brokenShell) Run(context.Context, agent.Command) (int, error) { return 0, errSandbox }

func TestBuiltinAnswersAQuestion(t *testing.T) {
	task, shell, server := scripted(t, args{"a": "1"}, modeltest.Turns(
		modeltest.Call("write", args{"path": "a", "content": "2"}),
		modeltest.Say("Here it is:\n```json\n{\"n\": 1}\n```"),
	))
	task.ReadOnly, task.Proofs, task.Schema = true, []string{"true"}, json.RawMessage(`{"type":"object"}`)
	result, err := agent.Builtin().Run(t.Context(), task)
	require.NoError(t, err)
	assert.JSONEq(t, `{"n": 1}`, result.Answer)
	assert.Equal(t, "1", shell.Read("a"))
	assert.Equal(t, []string{"read", "search", "list", "bash"}, server.Requests()[0].Tools)
	assert.True(t, server.Requests()[0].Contains(`{"type":"object"}`))
}
