package anthropic

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/muster/muster/tier"
)

// platform returns the options that put a request in the form of m's cloud, with the key.
func platform(ctx context.Context, key string, m tier.Model) []option.RequestOption {
	switch {
	case m.Cloud == tier.Bedrock:
		return []option.RequestOption{
			bedrock.WithConfig(aws.Config{Region: m.Region, BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(key)}),
			// The SDK prefers the environment's token to the one that it is given.
			option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
				r.Header.Set("Authorization", "Bearer "+key)
				return next(r)
			}),
		}
	case m.Cloud == tier.Vertex:
		token := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: key})}
		return []option.RequestOption{vertex.WithCredentials(ctx, m.Region, m.Project, token)}
	case key != "":
		return []option.RequestOption{option.WithAPIKey(key)}
	}
	return nil
}
