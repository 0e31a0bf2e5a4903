package wire

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	// tryAgain is in OpenAI's and Azure's messages. An error in a stream has no headers.
	tryAgain = regexp.MustCompile(`(?i)(?:try again in|retry after) ((?:[\d.]+(?:ms|h|m|s))+|[\d.]+ s)`)
	// regainAccess is in Anthropic's message on a monthly spending limit.
	regainAccess = regexp.MustCompile(`regain access on (\d{4}-\d\d-\d\d at \d\d:\d\d) UTC`)
)

// wait returns how long the body says that its limit will last, or 0.
func (b errorBody) wait(now time.Time) time.Duration {
	var longest time.Duration
	var daily bool
	for _, detail := range b.Details {
		longest = max(longest, duration(detail.RetryDelay))
		daily = daily || slices.ContainsFunc(detail.Violations, func(v violation) bool { return strings.Contains(v.QuotaID, "PerDay") })
	}
	// Google may ask for a few seconds when the day's quota is spent.
	if daily && longest <= time.Minute {
		return pacificMidnight(now).Sub(now)
	}
	if found := tryAgain.FindStringSubmatch(b.Message); found != nil {
		longest = max(longest, duration(strings.ReplaceAll(found[1], " ", "")))
	}
	if found := regainAccess.FindStringSubmatch(b.Message); found != nil {
		end, _ := time.Parse("2006-01-02 at 15:04", found[1])
		longest = max(longest, end.Sub(now))
	}
	return longest
}

// pacificMidnight returns when Google next renews its daily quotas.
func pacificMidnight(now time.Time) time.Time {
	zone, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		zone = time.FixedZone("PST", -8*60*60) // an hour late in summer
	}
	year, month, day := now.In(zone).Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, zone)
}

// retryAfter returns how long the standard headers ask to wait, or 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	if d := duration(h.Get("Retry-After-Ms") + "ms"); d > 0 {
		return d
	}
	if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(date.Sub(now), 0)
	}
	return duration(h.Get("Retry-After") + "s")
}

// refill returns how long until every allowance that the headers show as spent
// is whole again, or 0.
func refill(h http.Header, now time.Time) (longest time.Duration) {
	for _, allowance := range []string{"requests", "tokens", "input-tokens", "output-tokens"} {
		if h.Get("X-Ratelimit-Remaining-"+allowance) == "0" {
			longest = max(longest, duration(h.Get("X-Ratelimit-Reset-"+allowance)))
		}
		if h.Get("Anthropic-Ratelimit-"+allowance+"-Remaining") == "0" {
			end, _ := time.Parse(time.RFC3339, h.Get("Anthropic-Ratelimit-"+allowance+"-Reset"))
			longest = max(longest, end.Sub(now))
		}
	}
	return longest
}
