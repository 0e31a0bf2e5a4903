package providers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"time"

	"cloud.google.com/go/auth/credentials"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/muster/muster/tier"
)

// renewBefore leaves a credential time to wait for the budget and a rate limit.
const renewBefore = 5 * time.Minute

func awsLogin(ctx context.Context, first tier.Model) (login, error) {
	// The default region is only where a role is assumed.
	cfg, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion(first.Region), config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore }))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, m tier.Model) (credential, error) {
		keys, err := cfg.Credentials.Retrieve(ctx)
		return credential{secret: keys.SessionToken, id: keys.AccessKeyID, sign: func(req *http.Request) error {
			body, err := io.ReadAll(req.Body)
			if err != nil {
				return err
			}
			req.Body = io.NopCloser(bytes.NewReader(body))
			return sigv4.NewSigner().SignHTTP(req.Context(), keys, req, fmt.Sprintf("%x", sha256.Sum256(body)), "bedrock", m.Region, time.Now())
		}}, err
	}, nil
}

func googleLogin(ctx context.Context, _ tier.Model) (login, error) {
	found, err := credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}, DisableAsyncRefresh: true})
	if err != nil {
		return nil, err
	}
	payer, err := found.QuotaProjectID(ctx)
	return func(ctx context.Context, _ tier.Model) (credential, error) {
		token, err := found.Token(ctx)
		if err != nil {
			return credential{}, err
		}
		return credential{secret: token.Value, sign: func(req *http.Request) error {
			req.Header.Set("Authorization", "Bearer "+token.Value)
			if payer != "" {
				req.Header.Set("X-Goog-User-Project", payer)
			}
			return nil
		}}, nil
	}, err
}

func azureLogin(context.Context, tier.Model) (login, error) {
	chain, err := azidentity.NewDefaultAzureCredential(nil)
	// The tokens are kept here because the chain runs `az` each time that it is asked.
	tokens := map[string]azcore.AccessToken{}
	return func(ctx context.Context, m tier.Model) (credential, error) {
		scope := "https://cognitiveservices.azure.com/.default"
		if m.Provider == tier.Anthropic {
			scope = "https://ai.azure.com/.default"
		}
		if time.Until(tokens[scope].ExpiresOn) < renewBefore {
			token, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
			if err != nil {
				return credential{}, err
			}
			tokens[scope] = token
		}
		token := tokens[scope].Token
		return credential{secret: token, sign: func(req *http.Request) error {
			req.Header.Set("Authorization", "Bearer "+token)
			return nil
		}}, nil
	}, err
}
