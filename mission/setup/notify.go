package setup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/mission/internal/words"
)

const (
	// NotifyVar is the variable that holds the default of [Options.Notify].
	NotifyVar = "MUSTER_NOTIFY"
	// NoWebhook is the [Options.Notify] that posts nothing, whatever that variable holds.
	NoWebhook = "none"
)

// notifyTo has a run post its notices to a webhook. Whoever has a
// webhook's URL can post to it, so no error holds any of it.
func notifyTo(cfg *mission.Config, webhook string) error {
	if webhook == NoWebhook {
		return nil
	}
	u, err := url.Parse(webhook)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return invalid.Errorf("--notify takes a webhook's http or https URL")
	}
	cfg.Notify = func(ctx context.Context, n mission.Notice) error { return post(ctx, webhook, reviewMessage(n)) }
	cfg.NotifyParked = func(ctx context.Context, run string, p mission.ParkedUnit) error {
		return post(ctx, webhook, parkMessage(run, p))
	}
	return nil
}

// message has the text that Slack shows, and beside it the facts for other
// receivers. Slack takes 40,000 characters.
type message struct {
	Text   string          `json:"text"`
	Notice *mission.Notice `json:"muster,omitempty"`
	Park   *parkNotice     `json:"muster_parked,omitempty"`
}

type parkNotice struct {
	Run string `json:"run"`
	mission.ParkedUnit
}

// codeBlock quotes text so that it can neither mention @channel nor end the block.
func codeBlock(text string, limit int) string {
	escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "```", "`\u200b`\u200b`").Replace(text)
	return "```\n" + words.Clip(escaped, limit) + "\n```"
}

func reviewMessage(n mission.Notice) []byte {
	text := fmt.Sprintf("Unit `%s` of run `%s` is ready for review, at `%s`.\nProofs:\n%s\n%s", n.Unit, n.Run, words.Short(n.Commit),
		codeBlock(strings.Join(n.Proofs, "\n"), 4000), codeBlock(n.Diff, 30_000))
	n.Diff = words.Clip(n.Diff, 256<<10)
	return message{Text: text, Notice: &n}.encode()
}

func parkMessage(run string, p mission.ParkedUnit) []byte {
	text := fmt.Sprintf("Unit `%s` of run `%s` waits for approval.\n%s\nTo see what that would start: `muster status %[2]s`",
		p.Unit, run, codeBlock(strings.TrimSpace(p.Reason+"\n"+p.Command), 10_000))
	if p.Question != "" {
		text = fmt.Sprintf("Unit `%s` of run `%s` asks:\n%s\nTo answer: `muster answer %[2]s %[1]s TEXT`", p.Unit, run, codeBlock(p.Question, 10_000))
	}
	p.Prompt = "" // that of a local unit must not leave the machine
	return message{Text: text, Park: &parkNotice{run, p}}.encode()
}

func (m message) encode() []byte {
	var body bytes.Buffer
	enc := json.NewEncoder(&body)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(m) // text cannot fail
	return body.Bytes()
}

func post(ctx context.Context, webhook string, body []byte) error {
	client := &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook, bytes.NewReader(body))
		if err != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		req.Header.Set("Content-Type", "application/json")
		resp, err := client.Do(req)
		if err != nil {
			return struct{}{}, err
		}
		defer resp.Body.Close()
		switch err := fmt.Errorf("it answered with status %d", resp.StatusCode); {
		case resp.StatusCode < http.StatusMultipleChoices:
			return struct{}{}, nil
		case resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError:
			return struct{}{}, err
		default:
			return struct{}{}, backoff.Permanent(err)
		}
	}, backoff.WithMaxTries(3))
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if err != nil {
		return fmt.Errorf("posting to the webhook: %w", err)
	}
	return nil
}
