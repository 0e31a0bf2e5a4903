package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/model"
)

// bytesPerToken is a low estimate for code, which errs towards compacting early.
const bytesPerToken = 3

const notesRequest = "This conversation is about to be replaced by your notes. Call no tool. Write what you need to carry on: what you learnt, which files you changed and how, what failed, and what remains to do."

// conversation is a history that only grows, until it is too long and a new one
// starts from the task and notes. Providers refuse a history whose earlier
// turns were edited, and would miss their cache.
type conversation struct {
	provider model.Provider
	rec      *transcript.Recorder
	req      model.Request
	prompt   string
	notes    string
	// room is how many tokens the history may hold before it is compacted.
	room int
	// tokens is the provider's count for the first counted messages.
	tokens, counted int
}

func newConversation(p model.Provider, req model.Request, prompt string, window int, rec *transcript.Recorder) *conversation {
	req.Messages = []model.Message{{Role: model.User, Text: prompt}}
	return &conversation{provider: p, rec: rec, req: req, prompt: prompt, room: (window - req.OutputLimit()) * 4 / 5}
}

func (c *conversation) add(messages ...model.Message) {
	c.req.Messages = append(c.req.Messages, messages...)
}

// next asks for the model's next turn, and does not add it to the history.
func (c *conversation) next(ctx context.Context) (model.Response, error) {
	// The history after the task is all that compaction can shrink.
	if c.size() > c.room && estimate(c.req.Messages[1:]) > c.room/4 {
		if err := c.takeNotes(ctx); err != nil {
			return model.Response{}, err
		}
		c.restart()
	}
	resp, err := c.send(ctx)
	if errors.Is(err, model.ErrContext) && len(c.req.Messages) > 1 {
		c.room = min(c.room, c.size()*2/3)
		c.restart()
		return c.send(ctx)
	}
	return resp, err
}

func (c *conversation) send(ctx context.Context) (model.Response, error) {
	req := c.req
	req.Messages = slices.Clip(req.Messages)
	resp, err := c.provider.Generate(ctx, req)
	if u := resp.Usage; err == nil && u != nil {
		c.tokens = int(u.Input + u.CacheRead + u.CacheWrite)
		c.counted = len(req.Messages)
	}
	resp.Message.Role = model.Assistant
	return resp, err
}

func (c *conversation) size() int { return c.tokens + estimate(c.req.Messages[c.counted:]) }

func estimate(messages []model.Message) int {
	n := 0
	for _, m := range messages {
		n += len(m.Text)
		for _, call := range m.Calls {
			n += len(call.Args)
		}
		for _, r := range m.Results {
			n += len(r.Text)
		}
	}
	return n / bytesPerToken
}

// takeNotes asks the model for a summary. If none is to be had, the old notes stand.
func (c *conversation) takeNotes(ctx context.Context) error {
	req := c.req
	req.Schema = nil
	req.Messages = append(slices.Clip(req.Messages), model.Message{Role: model.User, Text: notesRequest})
	resp, err := c.provider.Generate(ctx, req)
	if errors.Is(err, model.ErrContext) {
		return nil
	}
	if err == nil && resp.Stop != model.StopRefused && resp.Message.Text != "" {
		c.notes = resp.Message.Text
	}
	return err
}

// restart begins a new history with the task, the notes, a list of the calls so
// far and their latest results. Each addition gets a tenth of the room.
func (c *conversation) restart() {
	c.rec.Act("compact the history")
	share := c.room * bytesPerToken / 10
	var calls, latest strings.Builder
	for _, m := range c.req.Messages {
		for _, call := range m.Calls {
			fmt.Fprintf(&calls, "%s %s\n", call.Name, transcript.Line(string(call.Args), 160))
		}
		if len(m.Results) > 0 {
			latest.Reset()
		}
		for _, r := range m.Results {
			fmt.Fprintf(&latest, "%s:\n%s\n", r.Name, r.Text)
		}
	}
	prompt := c.prompt + "\n\nYou have already been working on this, and your changes are in the checkout (see `git status` and `git diff`). The history grew too long and was dropped. Carry on from here."
	for _, part := range [][2]string{{"Your notes", c.notes}, {"Your calls", calls.String()}, {"The latest results", latest.String()}} {
		if part[1] != "" {
			prompt += "\n\n" + part[0] + ":\n" + text.ClipMiddle(part[1], share)
		}
	}
	c.req.Messages = []model.Message{{Role: model.User, Text: prompt}}
	c.tokens = 0
	c.counted = 0
}
