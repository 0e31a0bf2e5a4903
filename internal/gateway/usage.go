package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/muster/muster/tier"
)

// event is a streamed event, or a whole reply, of either API.
type event struct {
	Type              string
	Usage             *counts
	Message, Response struct{ Usage *counts }
}

type counts struct {
	Input  int64  `json:"input_tokens"`
	Output *int64 `json:"output_tokens"`

	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Writes     struct {
		Hour int64 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`

	OfInput struct {
		Read    int64 `json:"cached_tokens"`
		Written int64 `json:"cache_write_tokens"`
	} `json:"input_tokens_details"`
}

// usageReader reads a reply's usage. It is to be believed only when final is set.
type usageReader struct {
	usage tier.Usage
	final bool
	// ended is set by the reply's last event, with or without usage.
	ended bool
}

// line takes one line of an event stream.
func (t *usageReader) line(api api, line []byte) {
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		t.whole(api, data)
	}
}

// whole takes one JSON value.
func (t *usageReader) whole(api api, data []byte) {
	var e event
	if json.Unmarshal(data, &e) == nil {
		api.count(t, e)
	}
}

// anthropic's counts are running totals, and a later event may leave some out.
func (t *usageReader) anthropic(e event) {
	t.ended = t.ended || e.Type == "message_stop" || e.Type == "message"
	c := cmp.Or(e.Usage, e.Message.Usage)
	if c == nil {
		return
	}
	u := &t.usage
	written := max(c.CacheWrite, c.Writes.Hour, u.CacheWrite+u.CacheWrite1h)
	u.Input = max(u.Input, c.Input)
	u.CacheRead = max(u.CacheRead, c.CacheRead)
	u.CacheWrite1h = max(u.CacheWrite1h, c.Writes.Hour)
	u.CacheWrite = written - u.CacheWrite1h
	if c.Output != nil && e.Type != "message_start" {
		u.Output = max(u.Output, *c.Output)
		t.final = u.Prompt() > 0
	}
}

// openAI's input count includes the cached tokens.
func (t *usageReader) openAI(e event) {
	if e.Type != "" && e.Type != "response.completed" && e.Type != "response.incomplete" && e.Type != "response.failed" {
		return
	}
	t.ended = e.Type != "response.failed"
	c := cmp.Or(e.Usage, e.Response.Usage)
	if c == nil || c.Output == nil || c.Input <= 0 {
		return
	}
	read := min(max(c.OfInput.Read, 0), c.Input)
	written := min(max(c.OfInput.Written, 0), c.Input-read)
	t.usage = tier.Usage{Input: c.Input - read - written, Output: max(*c.Output, 0), CacheRead: read, CacheWrite: written}
	t.final = true
}
