package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/truncation"
	"github.com/muster/muster/model"
)

// bytesPerToken is a low estimate for code, which errs towards compacting early.
const bytesPerToken = 3

const notesRequest = "This conversation is about to be replaced by your notes. Call no tool. Write what you need to carry on: what you learnt, which files you changed and how, what failed, and what remains to do."

// conversation is a history that grows, until it is too long and a new one starts
// from the task and notes. An edit of an earlier turn misses the provider's
// cache, so only [conversation.mask] makes one.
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
	// cached says that the provider has reported a use of its cache.
	cached bool
	// masked is how many messages have had their large results masked.
	masked int
	// guidance holds the project's instructions that end a result, which outlast
	// it. Those of earlier histories are in prompt.
	guidance map[position]string
	// overflow is the latest complaint that the history was too long.
	overflow error
}

// position is the place of a result in the history.
type position struct{ message, result int }

func newConversation(p model.Provider, req model.Request, prompt string, window int, rec *transcript.Recorder) *conversation {
	req.Messages = []model.Message{{Role: model.User, Text: prompt}}
	return &conversation{provider: p, rec: rec, req: req, prompt: prompt, guidance: map[position]string{}, room: (window - req.OutputLimit()) * 4 / 5}
}

// addTurn adds a reply, its results, and any instructions that its calls brought to light.
func (c *conversation) addTurn(reply model.Message, results []model.ToolResult, instructions string) {
	if instructions != "" {
		last := position{len(c.req.Messages) + 1, len(results) - 1}
		c.guidance[last] = "\n\n# The project's own instructions for where you now work\n\n" + instructions
		results[last.result].Text += c.guidance[last]
	}
	c.req.Messages = append(c.req.Messages, reply, model.Message{Role: model.User, Results: results})
}

// remark adds a note to the last message, which has no reply in the history. Many
// chat templates refuse a user's message that does not follow the assistant's.
func (c *conversation) remark(note string) {
	c.req.Messages = slices.Clone(c.req.Messages)
	last := &c.req.Messages[len(c.req.Messages)-1]
	note = "\n\n[" + note + "]"
	if len(last.Results) == 0 {
		last.Text += note
		return
	}
	last.Results = slices.Clone(last.Results)
	last.Results[len(last.Results)-1].Text += note
}

// wholeTurns returns how many of the latest turns are in the history as they were.
func (c *conversation) wholeTurns() int { return (len(c.req.Messages) - c.masked) / 2 }

// next asks for the model's next turn, and does not add it to the history.
func (c *conversation) next(ctx context.Context) (model.Response, error) {
	c.mask()
	// The history after the task is all that compaction can shrink.
	if c.size() > c.room && estimate(c.req.Messages[1:]) > c.room/4 {
		if err := c.takeNotes(ctx); err != nil {
			return model.Response{}, err
		}
		c.restart()
	}
	resp, err := c.send(ctx)
	if errors.Is(err, model.ErrContext) && len(c.req.Messages) > 1 {
		c.overflow = err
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
	resp.Message.Role = model.Assistant
	if err != nil || resp.Usage == nil {
		return resp, err
	}
	read := int(resp.Usage.Prompt())
	// The last count gives a closer bound than an adapter has. Behind a hosted
	// address, two requests may go to servers that count differently.
	if req.Model.Local && c.counted > 0 && read != c.tokens {
		if err := truncation.Check(req.Model, read, c.tokens+truncation.LeastTokens(req.Messages[c.counted:])); err != nil {
			return model.Response{}, err
		}
	}
	c.tokens = read
	c.counted = len(req.Messages)
	c.cached = c.cached || resp.Usage.Prompt() > resp.Usage.Input
	return resp, nil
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
	if _, unparsed := unparsedReply(err); unparsed || errors.Is(err, model.ErrContext) {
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
	for i, m := range c.req.Messages {
		for _, call := range m.Calls {
			fmt.Fprintf(&calls, "%s %s\n", call.Name, transcript.Line(string(call.Args), 160))
		}
		if len(m.Results) > 0 {
			latest.Reset()
		}
		for j, r := range m.Results {
			instructions := c.guidance[position{i, j}]
			c.prompt += instructions
			fmt.Fprintf(&latest, "%s:\n%s\n", r.Name, strings.Replace(r.Text, instructions, "", 1))
		}
	}
	prompt := c.prompt + "\n\nYou have already been working on this, and your changes are in the checkout (see `git status` and `git diff`). The history grew too long and was dropped. Carry on from here."
	for _, part := range [][2]string{{"Your notes", c.notes}, {"Your calls", calls.String()}, {"The latest results", latest.String()}} {
		if part[1] != "" {
			prompt += "\n\n" + part[0] + ":\n" + text.ClipMiddle(part[1], share)
		}
	}
	c.req.Messages = []model.Message{{Role: model.User, Text: prompt}}
	clear(c.guidance)
	c.masked = 0
	c.tokens = 0
	c.counted = 0
}
