package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/model"
)

// failure is what an error body says.
type failure struct {
	nested     bool // under an "error" key, which marks a whole body as an error
	status     int
	message    string
	retryAfter time.Duration
}

// errorBody has the fields of every provider's errors.
type errorBody struct {
	Error, Code           json.RawMessage
	Message, Detail, Type string
	// Details are Google's.
	Details []struct {
		RetryDelay string
		Violations []violation
	}
	// Metadata is OpenRouter's, from the provider behind it.
	Metadata struct{ Raw string }
}

type violation struct{ QuotaID string }

func parseFailure(data []byte) failure {
	// Fields of an unexpected type are skipped and the rest are still filled,
	// and a body that is not JSON is its own message.
	var body errorBody
	_ = json.Unmarshal(bytes.Trim(data, "[] \r\n"), &body)
	var f failure
	if inner := body.Error; len(inner) > 0 && string(inner) != "null" {
		f.nested = true
		body = errorBody{}
		_ = json.Unmarshal(inner, &body)
		_ = json.Unmarshal(inner, &body.Message)
	}
	var code string
	_ = json.Unmarshal(body.Code, &code)
	_ = json.Unmarshal(body.Code, &f.status)
	if f.status < 400 || f.status > 599 {
		f.status = cmp.Or(statusOf(code), statusOf(body.Type), http.StatusInternalServerError)
	}
	f.message = cmp.Or(body.Message, body.Detail, string(data))
	extra := cmp.Or(body.Metadata.Raw, code)
	if body.Type == noCredit && code != noCredit {
		// The codes for an empty account are many, and this type is common to them.
		extra = strings.TrimSpace(noCredit + " " + extra)
	}
	if extra != "" {
		f.message += " (" + extra + ")"
	}
	f.retryAfter = body.wait(time.Now())
	return f
}

const noCredit = "insufficient_quota"

func statusOf(kind string) int {
	if strings.Contains(kind, "policy") {
		return http.StatusBadRequest
	}
	switch kind {
	case "invalid_request_error", "invalid_prompt", "content_filter", "validationException", "context_length_exceeded":
		return http.StatusBadRequest
	case "authentication_error", "invalid_api_key":
		return http.StatusUnauthorized
	case "billing_error", noCredit, "credit_balance_exhausted", "usage_not_included",
		"organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded":
		return http.StatusPaymentRequired
	case "permission_error":
		return http.StatusForbidden
	case "not_found_error", "model_not_found":
		return http.StatusNotFound
	case "rate_limit_error", "rate_limit_exceeded", "slow_down", "too_many_requests", "throttlingException":
		return http.StatusTooManyRequests
	case "overloaded_error", "server_is_overloaded":
		return 529
	}
	return 0
}

// Refusal describes a response whose status is not a success, without the key.
func Refusal(resp *http.Response, body []byte, key string) *model.Error {
	f := parseFailure(body)
	if to, err := resp.Location(); err == nil {
		f.message = "it redirects to " + to.Host + to.Path + ", and redirects are not followed: check base_url"
	}
	wait := cmp.Or(retryAfter(resp.Header, time.Now()), f.retryAfter)
	if wait == 0 && resp.StatusCode == http.StatusTooManyRequests {
		wait = refill(resp.Header, time.Now())
	}
	return &model.Error{Status: resp.StatusCode, Message: tidy(cmp.Or(f.message, "no reason given"), key), Unbilled: true, RetryAfter: wait}
}

// RefusalInStream describes an error event that came before any answer, without the key.
func RefusalInStream(data []byte, key string) *model.Error {
	f := parseFailure(data)
	return &model.Error{Status: f.status, Message: tidy(f.message, key), Unbilled: true, RetryAfter: f.retryAfter}
}

// duration is 0 for what is not a positive duration.
func duration(s string) time.Duration {
	d, _ := time.ParseDuration(s)
	return max(d, 0)
}

// tidy makes a provider's words fit for a log: no key, one short printable line.
func tidy(message, key string) string {
	// Anything shorter is a placeholder, and would match inside ordinary words.
	if len(key) >= 4 {
		quoted, _ := json.Marshal(key)
		message = strings.NewReplacer(key, "[redacted]", string(quoted[1:len(quoted)-1]), "[redacted]").Replace(message)
	}
	message = strings.Join(strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	const limit = 1000
	if len(message) > limit {
		message = message[:limit] + "…"
	}
	return strings.ToValidUTF8(message, "")
}
