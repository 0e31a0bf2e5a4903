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

// notifier posts each notice, and is nil for no webhook. Whoever has a
// webhook's URL can post to it, so no error holds any of it.
func notifier(webhook string) (func(context.Context, mission.Notice) error, error) {
	if webhook == NoWebhook {
		return nil, nil
	}
	u, err := url.Parse(webhook)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, invalid.Errorf("--notify takes a webhook's http or https URL")
	}
	return func(ctx context.Context, n mission.Notice) error { return post(ctx, webhook, slackMessage(n)) }, nil
}

// slackMessage has the text that Slack shows, and beside it the notice for
// other receivers. Slack takes 40,000 characters.
func slackMessage(n mission.Notice) []byte {
	// Unescaped, a diff could mention @channel, or end the code block.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "```", "`\u200b`\u200b`").Replace
	text := fmt.Sprintf("Unit `%s` of run `%s` is ready for review, at `%s`.\nProofs:\n```\n%s\n```\n```\n%s\n```", n.Unit, n.Run, words.Short(n.Commit),
		words.Clip(escape(strings.Join(n.Proofs, "\n")), 4000), words.Clip(escape(n.Diff), 30_000))
	n.Diff = words.Clip(n.Diff, 256<<10)
	var body bytes.Buffer
	enc := json.NewEncoder(&body)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(struct {
		Text   string         `json:"text"`
		Notice mission.Notice `json:"muster"`
	}{text, n}) // text cannot fail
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
