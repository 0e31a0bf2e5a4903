package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/model"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/broker"
)

const brokerTokenVar = "MUSTER_BROKER_TOKEN"

type brokerFlags struct{ url string }

func (f *brokerFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "broker", "", "get credentials and keys from the broker at this `URL`, with $"+brokerTokenVar+" (default $MUSTER_BROKER)")
}

// client returns nil if there is no broker.
func (f brokerFlags) client() (*broker.Client, error) {
	url, token := cmp.Or(f.url, os.Getenv("MUSTER_BROKER")), strings.TrimSpace(os.Getenv(brokerTokenVar))
	if url == "" {
		return nil, nil
	}
	if token == "" {
		return nil, usagef("a broker needs its service token: set %s", brokerTokenVar)
	}
	client, err := broker.NewClient(broker.ClientConfig{URL: url, Token: token})
	return client, usage(err)
}

// credentials returns the broker, or else MUSTER_GIT_TOKEN over HTTP, or else
// whatever lets the user run `git push`.
func (a *app) credentials(env []string) (workspace.CredentialSource, error) {
	if client, err := a.broker.client(); client != nil || err != nil {
		return client, err
	}
	token := strings.TrimSpace(os.Getenv("MUSTER_GIT_TOKEN"))
	return workspace.CredentialFunc(func(ctx context.Context, req workspace.CredentialRequest) (workspace.Credential, error) {
		// A workspace asks only about its repository's own host.
		if token != "" && (strings.HasPrefix(req.URL, "https://") || strings.HasPrefix(req.URL, "http://")) {
			return workspace.Token(req.URL, token).Credential(ctx, req)
		}
		return workspace.UserCredentials(env).Credential(ctx, req)
	}), nil
}

// keys returns where model keys come from, and whether that is a broker.
func (a *app) keys(env []string) (keys model.Keys, brokered bool, err error) {
	if client, err := a.broker.client(); client != nil || err != nil {
		return client, true, err
	}
	return model.EnvKeys(env), false, nil
}
