package setup

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/invalid"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/broker"
)

// BrokerTokenVar is the variable that holds a broker's service token.
const BrokerTokenVar = "MUSTER_BROKER_TOKEN"

// broker returns nil if there is no broker.
func (o Options) broker(env []string) (*broker.Client, error) {
	url := cmp.Or(o.Broker, text.Getenv(env, "MUSTER_BROKER"))
	if url == "" {
		return nil, nil
	}
	token := strings.TrimSpace(text.Getenv(env, BrokerTokenVar))
	if token == "" {
		return nil, invalid.Errorf("a broker needs its service token: set %s", BrokerTokenVar)
	}
	client, err := broker.NewClient(broker.ClientConfig{URL: url, Token: token})
	return client, invalid.Wrap(err)
}

// credentials returns the broker, or else MUSTER_GIT_TOKEN over HTTP, or else
// whatever lets the user run `git push`.
func (o Options) credentials(env []string) (workspace.CredentialSource, error) {
	client, err := o.broker(env)
	if err != nil {
		return nil, err
	}
	if client != nil {
		return client, nil
	}
	token := strings.TrimSpace(text.Getenv(env, "MUSTER_GIT_TOKEN"))
	return workspace.CredentialFunc(func(ctx context.Context, req workspace.CredentialRequest) (workspace.Credential, error) {
		// A workspace asks only about its repository's own host.
		if token != "" && (strings.HasPrefix(req.URL, "https://") || strings.HasPrefix(req.URL, "http://")) {
			return workspace.Token(req.URL, token).Credential(ctx, req)
		}
		return workspace.UserCredentials(env).Credential(ctx, req)
	}), nil
}

// keys returns where model keys come from, and whether that is a broker.
func (o Options) keys(env []string) (keys model.Keys, brokered bool, err error) {
	client, err := o.broker(env)
	if err != nil {
		return nil, false, err
	}
	if client != nil {
		return client, true, nil
	}
	return model.EnvKeys(env), false, nil
}

// source returns the providers. A broker's owners may not spend this machine's logins to clouds.
func source(keys model.Keys, brokered bool) model.Source {
	if brokered {
		return providers.New(keys)
	}
	return providers.FromEnv(keys)
}

// chooseRepo sets the repository and the base, and with a broker their owner.
func (o Options) chooseRepo(ctx context.Context, cfg *mission.Config) error {
	p, err := o.project(ctx, cfg.Env)
	if err != nil {
		return err
	}
	cfg.Repo = cmp.Or(o.Repo, p.URL)
	cfg.Owner = p.Owner
	cfg.Base = o.Base
	cfg.Resume = o.Resume
	if o.Amend != "" {
		cfg.Amend = &mission.Amendment{Run: o.Amend}
	}
	if o.Resume == "" && o.Amend == "" { // a stored run knows both
		cfg.Repo = cmp.Or(cfg.Repo, ".")
		cfg.Base = cmp.Or(cfg.Base, p.DefaultBranch)
	}
	return nil
}

// project returns the zero project if there is no broker.
func (o Options) project(ctx context.Context, env []string) (p broker.Project, err error) {
	client, err := o.broker(env)
	switch {
	case err != nil || client == nil && o.Project == "":
		return p, err
	case client == nil:
		return p, invalid.Errorf("--project needs --broker")
	case o.Project == "":
		return p, invalid.Errorf("a broker needs --project, which says whose credentials to use")
	case o.Repo != "":
		return p, invalid.Errorf("--project names the repository: leave out --repo")
	}
	p, err = client.Project(ctx, o.Project)
	if errors.Is(err, broker.ErrNotFound) {
		return p, invalid.Wrap(err)
	}
	return p, err
}
