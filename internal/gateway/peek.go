package gateway

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/model"
)

// preamble are the events that come before the model has done any work.
var preamble = []string{"response.created", "response.queued", "response.in_progress", "ping", "keepalive"}

// peek reads a stream until its answer begins, and returns the error that came
// in place of one: OpenAI sends a rate limit that way too. It puts back what it read.
func (x *exchange) peek(resp *http.Response, watchdog *time.Timer) *model.Error {
	var seen bytes.Buffer
	body := resp.Body
	lines := bufio.NewScanner(io.TeeReader(io.LimitReader(body, maxBody), &seen))
	lines.Buffer(nil, maxBody)
	resp.Body = io.NopCloser(io.MultiReader(&seen, body))
	for lines.Scan() {
		watchdog.Reset(x.g.cfg.Stall)
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !ok {
			continue
		}
		var e struct {
			Type     string
			Response struct {
				Error *json.RawMessage
				Usage struct {
					Input int64 `json:"input_tokens"`
				}
			}
		}
		_ = json.Unmarshal(data, &e) // what cannot be read counts as an answer
		switch {
		case e.Type == "error", e.Type == "response.failed" && e.Response.Usage.Input == 0:
			return wire.RefusalInStream(*cmp.Or(e.Response.Error, new(json.RawMessage(data))), x.key)
		case !slices.Contains(preamble, e.Type):
			return nil
		}
	}
	return nil
}
