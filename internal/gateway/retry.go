package gateway

import (
	"context"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

// Retrier applies the retry policy of [model.Client] to forwarded requests.
// Gateways that share one also share the pause after a rate limit.
type Retrier struct{ provider model.Provider }

// tryKey carries a request's try through the client, whose own requests have no
// room for a raw body.
type tryKey struct{}

// NewRetrier returns a Retrier with no pause in force.
func NewRetrier() *Retrier {
	source := model.SourceFunc(func(ctx context.Context, _ string, _ tier.Model) (model.Provider, error) {
		return ctx.Value(tryKey{}).(model.Provider), nil
	})
	return &Retrier{model.NewClient(source, "").Metered(nil)}
}

// do calls try until it returns something other than a [*model.Error] that is
// worth another try.
func (r *Retrier) do(ctx context.Context, m tier.Model, try func(context.Context) error) error {
	once := model.ProviderFunc(func(ctx context.Context, _ model.Request) (model.Response, error) {
		return model.Response{}, try(ctx)
	})
	_, err := r.provider.Generate(context.WithValue(ctx, tryKey{}, once), model.Request{Model: m})
	return err
}
