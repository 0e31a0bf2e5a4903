package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli/internal/termview"
	"github.com/muster/muster/mission/internal/words"
)

const (
	notifyVar = "MUSTER_NOTIFY"
	noWebhook = "none"
)

// notifier prints each notice, and posts it if there is a webhook. Whoever has
// a webhook's URL can post to it, so no error holds any of it.
func notifier(progress *termview.Progress, webhook string) (func(context.Context, mission.Notice) error, error) {
	webhook = cmp.Or(webhook, os.Getenv(notifyVar), noWebhook)
	if u, err := url.Parse(webhook); webhook != noWebhook && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return nil, usagef("--notify takes a webhook's http or https URL")
	}
	return func(ctx context.Context, n mission.Notice) error {
		progress.Printf("For review: %s, proved by `%s`\n%s", n.Unit, words.Exact(strings.Join(n.Proofs, "`, `")),
			words.Exact(strings.TrimRight(clip(n.Diff, 4000), "\n")))
		if webhook == noWebhook {
			return nil
		}
		return post(ctx, webhook, slackMessage(n))
	}, nil
}

// slackMessage has the text that Slack shows, and beside it the notice for
// other receivers. Slack takes 40,000 characters.
func slackMessage(n mission.Notice) []byte {
	// Unescaped, a diff could mention @channel, or end the code block.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "```", "`\u200b`\u200b`").Replace
	text := fmt.Sprintf("Unit `%s` of run `%s` is ready for review, at `%s`.\nProofs:\n```\n%s\n```\n```\n%s\n```", n.Unit, n.Run, words.Short(n.Commit),
		clip(escape(strings.Join(n.Proofs, "\n")), 4000), clip(escape(n.Diff), 30_000))
	n.Diff = clip(n.Diff, 256<<10)
	var body bytes.Buffer
	_ = writeJSON(&body, struct {
		Text   string         `json:"text"`
		Notice mission.Notice `json:"muster"`
	}{text, n})
	return body.Bytes()
}

// clip cuts text to about limit bytes, at a line's end if it can, and says so.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	kept := strings.ToValidUTF8(text[:limit], "")
	if end := strings.LastIndexByte(kept, '\n'); end > limit/2 {
		kept = kept[:end]
	}
	return fmt.Sprintf("%s\n… %d more bytes", kept, len(text)-len(kept))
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
