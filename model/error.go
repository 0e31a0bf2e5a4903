package model

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/fault"
)

var (
	// ErrUnavailable is in the chain, with origin infra, when a model is denied
	// or is still down after retries. Another model may work. The cause is
	// [fault.Outage] if waiting may help, or [fault.UsageLimit].
	ErrUnavailable = errors.New("model unavailable")
	// ErrContext is in the chain, with origin model, when a request is too long
	// for the model.
	ErrContext = errors.New("the request is too long for the model")
	// ErrBudget is what a [Meter] returns, with origin policy, when the budget
	// cannot cover a request.
	ErrBudget = fault.Because(fault.Budget, errors.New("the budget is spent"))
	// ErrNoKey is in the chain when [Keys] has no key for a model that needs one.
	ErrNoKey = errors.New("no key")
)

// Error is one failed exchange with a provider. A [Client] retries only errors
// of this type, and decides by Status.
type Error struct {
	// Status is the HTTP status, or the one that an error inside a stream stands
	// for. It is 0 when the connection failed, stalled or was cut.
	Status int
	// Message is the cause in the provider's words, with no key in it.
	Message string
	// RetryAfter is how long the provider asked us to wait, or said that its
	// limit will last.
	RetryAfter time.Duration
	// Unbilled says that the provider did no work: it was never reached, or it
	// answered with an error status. Other failures are charged in full.
	Unbilled bool
	// Malformed says that the service worked, and rejected what its own model
	// wrote. If that goes on, the origin is model.
	Malformed bool
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", e.Status, http.StatusText(e.Status))) + ": " + e.Message
}

// Is makes a provider's complaint about length match [ErrContext].
func (e *Error) Is(target error) bool {
	if target != ErrContext || e.Status == http.StatusTooManyRequests || e.Status == 0 {
		return false
	}
	return e.Status == http.StatusRequestEntityTooLarge || e.mentions(
		"context_length_exceeded", "context length", "context window", "context size", "context limit",
		"prompt is too long", "input is too long", "exceeds the maximum number of tokens", "maximum model length")
}

// outOfCredit tells an empty account, which waiting will not refill, from the
// rate limit or bad request that providers report it as.
func (e *Error) outOfCredit() bool {
	return e.Status == http.StatusPaymentRequired || e.mentions("insufficient_quota", "credit balance is too low", "api usage limits")
}

// notInPlan is a quota of zero, as a free Gemini key has for the larger models.
// It comes as a rate limit, with a delay that mends nothing.
func (e *Error) notInPlan() bool {
	return e.Status == http.StatusTooManyRequests && e.mentions("limit: 0,", "limit: 0 ")
}

// declined is a provider's refusal of the prompt itself.
func (e *Error) declined() bool {
	return e.Status == http.StatusBadRequest && e.mentions("(invalid_prompt)", "_policy)", "_policy_violation)", "(content_filter)")
}

func (e *Error) denied() bool {
	return e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden ||
		e.Status == http.StatusBadRequest && e.mentions("api key not valid", "api key expired")
}

// mentions exists because no two providers share a code for these causes.
func (e *Error) mentions(phrases ...string) bool {
	message := strings.ToLower(e.Message)
	for _, phrase := range phrases {
		if strings.Contains(message, phrase) {
			return true
		}
	}
	return false
}
