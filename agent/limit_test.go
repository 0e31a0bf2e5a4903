package agent

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/fault"
)

func TestEndOfLimit(t *testing.T) {
	now := time.Date(2026, 12, 30, 14, 0, 0, 0, time.FixedZone("", 3600))
	for message, want := range map[string]string{
		"You've hit your usage limit. Try again at 3:05 PM.":     "2026-12-30 14:06",
		"Try again at 1:55 PM.":                                  "2026-12-30 12:56",
		"Upgrade to Pro or try again at Jan 2nd, 2027 12:30 AM.": "2027-01-01 23:31",
		"You've hit your limit · resets 2am (UTC)":               "2026-12-31 02:01",
		"You've hit your limit · resets Jan 3, 10:30am (UTC)":    "2027-01-03 10:31",
		"You've hit your limit · resets Dec 31 at 9pm (UTC)":     "2026-12-31 21:01",
		"You've hit your limit · resets 2am (No/Such_Zone)":      "0001-01-01 00:00",
		"You've hit your usage limit. Try again later.":          "0001-01-01 00:00",
	} {
		assert.Equal(t, want, endOfLimit(message, now).UTC().Format("2006-01-02 15:04"), message)
	}
}

func TestClaudeCodesEventNamesTheEndOfALimit(t *testing.T) {
	failure := func(status, result string) error {
		var o outcome
		rec := transcript.New("", nil, nil, nil)
		claudeEvent([]byte(`{"type":"rate_limit_event","rate_limit_info":{"status":"`+status+`","resetsAt":1778565600}}`), &o, rec)
		claudeEvent([]byte(`{"type":"result","subtype":"success","is_error":true,"result":"`+result+`"}`), &o, rec)
		return o.err(Claude(CLIConfig{}).program, 1, transcript.NewStderr(), rec)
	}
	err := failure("rejected", "You're out of extra usage")
	assert.Equal(t, fault.UsageLimit, fault.CauseOf(err))
	assert.Equal(t, int64(1778565600), fault.ResumeAt(err).Unix())

	err = failure("allowed_warning", "API Error: 529 Overloaded")
	assert.Equal(t, fault.Outage, fault.CauseOf(err))
	assert.Zero(t, fault.ResumeAt(err))
}
