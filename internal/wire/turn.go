package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Finish makes a response of the assistant's turn. stop says only whether the
// turn was cut off or refused, since providers disagree on how a turn with
// calls ends. Usage that is all zeros was not measured.
func Finish(turn model.Message, stop model.Stop, usage tier.Usage) model.Response {
	turn.Role = model.Assistant
	switch {
	case stop != model.StopEnd:
		// Raw would show the provider calls that get no result.
		turn.Calls = nil
		turn.Raw = nil
	case len(turn.Calls) > 0:
		stop = model.StopTools
	case turn.Text == "":
		// Providers refuse a history with a turn that is only reasoning.
		turn.Raw = nil
	}
	resp := model.Response{Message: turn, Stop: stop}
	if usage != (tier.Usage{}) {
		resp.Usage = &usage
	}
	return resp
}

// Split puts a prompt count that includes cached tokens into separate buckets.
func Split(prompt, cacheRead, cacheWrite, output int64) tier.Usage {
	cacheRead = max(cacheRead, 0)
	cacheWrite = max(cacheWrite, 0)
	return tier.Usage{Input: max(prompt-cacheRead-cacheWrite, 0), CacheRead: cacheRead, CacheWrite: cacheWrite, Output: max(output, 0)}
}

// Args turns what a model wrote into [model.ToolCall.Args].
func Args(written string) json.RawMessage {
	args := []byte(strings.TrimSpace(written))
	switch {
	case len(args) == 0, string(args) == "null":
		return []byte("{}")
	case args[0] == '{' && json.Valid(args):
		return args
	}
	quoted, _ := json.Marshal(written)
	return quoted
}

// Object returns args if they are an object, and else the empty one: servers
// refuse a history that holds broken arguments, even their own.
func Object(args json.RawMessage) json.RawMessage {
	if !bytes.HasPrefix(bytes.TrimSpace(args), []byte("{")) {
		return []byte("{}")
	}
	return args
}

const inventedID = "call_local_"

// CallID names the nth call of the turn that answers req, for a provider that
// did not.
func CallID(req model.Request, n int) string {
	return fmt.Sprintf("%s%d_%d", inventedID, len(req.Messages), n)
}

// ProviderID returns id, or "" if [CallID] made it.
func ProviderID(id string) string {
	if strings.HasPrefix(id, inventedID) {
		return ""
	}
	return id
}

// Parameters returns a tool's schema; one without takes no arguments.
func Parameters(tool model.Tool) json.RawMessage {
	if len(tool.Schema) == 0 {
		return []byte(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}

// ResultText is a result for a protocol that cannot mark it as an error.
func ResultText(r model.ToolResult) string {
	if r.IsError && !strings.HasPrefix(strings.ToLower(r.Text), "error") {
		return "Error: " + r.Text
	}
	return r.Text
}
