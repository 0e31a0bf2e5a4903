package temporal

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc/codes"
)

// execution names one job's workflow.
type execution struct {
	*Client
	id, run string
}

// events follows the history from its first event, each once, until the
// workflow has ended. It outlasts a restart of the server.
func (x execution) events(ctx context.Context) iter.Seq2[*history.HistoryEvent, error] {
	return func(yield func(*history.HistoryEvent, error) bool) {
		var seen int64
		err := retryWhileAway(ctx, func() error {
			for all := x.sdk.GetWorkflowHistory(ctx, x.id, x.run, true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
				event, err := all.Next()
				if err != nil {
					return err
				}
				if event.GetEventId() > seen {
					seen = event.GetEventId()
					if !yield(event, nil) {
						break
					}
				}
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// signal appends to the history, perhaps more than once.
func signal[T message](ctx context.Context, x execution, name string, value T) error {
	packed, err := pack(value)
	if err != nil {
		return err
	}
	return retryWhileAway(ctx, func() error { return x.sdk.SignalWorkflow(ctx, x.id, x.run, name, packed) })
}

// retryWhileAway repeats a call for as long as the server is away or busy. Once ctx is
// done it returns ctx's cause.
func retryWhileAway(ctx context.Context, call func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := call()
		if err != nil && !away(err) && !is[*serviceerror.ResourceExhausted](err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(0), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 200 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second,
	}))
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// away reports whether an error means that the server did not answer.
func away(err error) bool {
	code := serviceerror.ToStatus(err).Code()
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled || errors.Is(err, context.DeadlineExceeded)
}
