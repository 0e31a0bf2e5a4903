package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/tier"
)

// Client sends one owner's requests. Share one among all of a run's workers:
// when an endpoint limits the rate of one of them, it holds back the rest.
type Client struct {
	source Source
	owner  string

	mu     sync.Mutex
	pauses map[endpoint]*pause
}

// endpoint is what a rate limit is taken to apply to.
type endpoint struct{ provider, baseURL, keyEnv, region, cloud string }

// NewClient returns a client that gets the owner's providers from src.
func NewClient(src Source, owner string) *Client {
	return &Client{source: src, owner: owner, pauses: map[endpoint]*pause{}}
}

// Metered returns a provider that retries, and pays for each try from meter.
// It reserves the try's worst case, and settles at the reported usage, at
// zero if the provider refused the request, and otherwise in full. It refuses
// a model with no price. With a nil meter it only retries.
//
// An [*Error] that is final comes back wrapped in [ErrUnavailable] or
// [ErrContext], or with origin model if it is Malformed or the prompt was declined. Any other error, such
// as the meter's or the context's, comes back as it is.
//
// A request that states no MaxTokens, and whose answer is cut off, is sent again
// with a higher limit, up to the model's MaxOutputTokens. This provider's later
// requests start from there.
func (c *Client) Metered(meter Meter) Provider {
	var limits outputLimits
	return ProviderFunc(func(ctx context.Context, req Request) (Response, error) {
		if meter != nil && !req.Model.Priced() {
			return Response{}, unavailable(req.Model, errors.New(
				"it has no price, so the budget cannot cover it: state input_per_1k and output_per_1k (0 if it is free), or mark it local"))
		}
		return limits.send(req, func(req Request) (Response, error) { return c.generate(ctx, meter, req) })
	})
}

func (c *Client) generate(ctx context.Context, meter Meter, req Request) (Response, error) {
	pause := c.pauseOf(req.Model)
	var history retries
	for {
		if err := pause.wait(ctx); err != nil {
			return Response{}, err
		}
		resp, err := c.try(ctx, meter, pause, req)
		if err != nil && ctx.Err() != nil {
			return Response{}, ctx.Err()
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			return resp, err
		}
		if errors.Is(failure, ErrContext) {
			return Response{}, fault.Errorf(fault.Model, "%w %s: %w%s", ErrContext, req.Model.ID, err, advice(req.Model, failure, 1))
		}
		delay, again := history.next(failure)
		switch {
		case !again && failure.Malformed:
			return Response{}, fault.Errorf(fault.Model, "%s: %w (tried %d times)", req.Model.ID, err, history.tries)
		case failure.declined():
			return Response{}, fault.Errorf(fault.Model, "the provider of %s declined the prompt: %w", req.Model.ID, err)
		case !again:
			return Response{}, unavailable(req.Model, withCause(failure, fmt.Errorf("%w%s", err, advice(req.Model, failure, history.tries))))
		case slowsEveryone(failure):
			pause.extend(delay)
		default:
			if err := sleep(ctx, delay); err != nil {
				return Response{}, err
			}
		}
	}
}

func (c *Client) try(ctx context.Context, meter Meter, pause *pause, req Request) (_ Response, err error) {
	defer fault.Recover(&err, "the provider of "+req.Model.ID)
	provider, err := c.source.Provider(ctx, c.owner, req.Model)
	if err != nil {
		return Response{}, unavailable(req.Model, err)
	}
	if meter == nil {
		return provider.Generate(ctx, req)
	}

	charge := Charge{Cost: req.WorstCase()}
	settle, err := meter.Reserve(ctx, req.Model, charge.Cost)
	if err != nil {
		return Response{}, err
	}
	// Deferred so that a panic leaves no reservation open for others to wait on.
	defer func() {
		if failed := settle(charge); failed != nil {
			err = fmt.Errorf("recording the cost of a request to %s: %w", req.Model.ID, failed)
		}
	}()
	// A pause may have begun while the meter made us wait.
	if err := pause.wait(ctx); err != nil {
		charge.Cost = tier.Dollars(0)
		return Response{}, err
	}
	resp, err := provider.Generate(ctx, req)
	if resp.Usage != nil {
		charge = Charge{Cost: req.Model.Cost(*resp.Usage), Usage: *resp.Usage}
	} else if failure, ok := errors.AsType[*Error](err); ok && failure.Unbilled {
		charge.Cost = tier.Dollars(0)
	}
	return resp, err
}

func (c *Client) pauseOf(m tier.Model) *pause {
	key := endpoint{m.Provider, m.BaseURL, m.KeyEnv, m.Region, m.Cloud}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses[key] == nil {
		c.pauses[key] = new(pause)
	}
	return c.pauses[key]
}

func unavailable(m tier.Model, cause error) error {
	return fault.Errorf(fault.Infra, "%w: %s: %w", ErrUnavailable, m.ID, cause)
}

// advice is the end of the message for a failure that is final.
func advice(m tier.Model, e *Error, tries int) string {
	switch names := KeyVariables(m); {
	case e.outOfCredit():
		return "; add credit to the account, or raise its limit"
	case e.notInPlan():
		return "; the key's plan has no quota for this model: turn on billing, or choose a lower tier or another model"
	case e.denied() && m.Cloud != "":
		return fmt.Sprintf("; check that the key or login for %s is valid, and that its account may use this model", m.Cloud)
	case e.Status == http.StatusNotFound && m.Region != "":
		return "; check the model's id, and that its region serves it"
	case e.denied() && len(names) == 0:
		return "; name the variable that holds its key in key_env"
	case e.denied():
		return "; check that the key in " + strings.Join(names, " or ") + " is valid and may use this model"
	case e.Status == http.StatusBadRequest && e.mentions("max_tokens", "max_output_tokens", "maxoutputtokens"):
		return "; state the model's limits in context_tokens and max_output_tokens"
	case e.Status == http.StatusNotFound:
		return "; check the model's id and base_url"
	case e.Status == 0 && e.Unbilled:
		return "; check that the server is running and can be reached"
	case e.RetryAfter > 0:
		return fmt.Sprintf("; the provider asks to wait %s", e.RetryAfter.Round(time.Second))
	case tries > 1:
		return fmt.Sprintf(" (tried %d times)", tries)
	}
	return ""
}
