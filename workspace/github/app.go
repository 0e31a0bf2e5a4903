package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v88/github"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/internal/hosted"
)

// AppConfig describes a GitHub App.
type AppConfig struct {
	// ID is the App's id, from its settings page.
	ID int64
	// PrivateKey is one of its private keys, as PEM.
	PrivateKey []byte
	// Server is the GitHub that it belongs to. The default is https://github.com.
	Server string
	// APIURL is the root of the REST API, if it is not where Server implies.
	APIURL string
	// Installation returns the installation that an owner may use. If it is nil,
	// every owner can reach every repository that has the App, so a service
	// with several owners must set it.
	Installation func(ctx context.Context, owner string) (int64, error)
	// HTTP is optional, for a proxy or a private CA.
	HTTP *http.Client
}

// App is a [workspace.CredentialSource]. Each call gets a new token for the one
// repository: read-only for a fetch, and with the installation's permissions for
// a push. A repository on another server gets anonymous access.
type App struct {
	server       string
	installation func(context.Context, string) (int64, error)
	api          *gh.Client
}

// NewApp checks the configuration. It makes no request.
func NewApp(cfg AppConfig) (*App, error) {
	if cfg.ID <= 0 {
		return nil, errors.New("the GitHub App's id is missing: it is on the App's settings page")
	}
	u, err := hosted.Locate(cmp.Or(cfg.Server, "https://github.com"))
	if err != nil {
		return nil, fmt.Errorf("the GitHub App's server: %w", err)
	}
	a := &App{server: serverOf(u), installation: cfg.Installation}
	root, err := apiRoot(a.server, cfg.APIURL)
	if err != nil {
		return nil, err
	}
	client := hosted.Client(cfg.HTTP)
	client.Transport, err = ghinstallation.NewAppsTransport(client.Transport, cfg.ID, cfg.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("the GitHub App's key must be the PEM file from its settings page: %w", err)
	}
	a.api, err = gh.NewClient(gh.WithHTTPClient(client), gh.WithURLs(&root, nil))
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Credential implements [workspace.CredentialSource].
func (a *App) Credential(ctx context.Context, req workspace.CredentialRequest) (workspace.Credential, error) {
	u, err := hosted.Locate(req.URL)
	if err != nil || serverOf(u) != a.server {
		return workspace.Credential{}, err
	}
	repo, err := locate(req.URL)
	if err != nil {
		return workspace.Credential{}, err
	}
	if u.Scheme == "ssh" {
		return workspace.Credential{}, fault.Errorf(fault.Infra, "a GitHub App cannot use SSH: name the repository as %s", repo.webURL())
	}
	token, err := a.token(ctx, repo, req)
	if err != nil {
		return workspace.Credential{}, failure(ctx, "getting a token for "+repo.webURL()+" from the GitHub App", err, "", map[int]string{
			http.StatusUnauthorized:        "check the App's id and private key, and this machine's clock",
			http.StatusNotFound:            "install the App on the repository",
			http.StatusUnprocessableEntity: "give the installation this repository and the Contents permission",
		})
	}
	return workspace.Credential{Username: "x-access-token", Token: token}, nil
}

func (a *App) token(ctx context.Context, repo location, req workspace.CredentialRequest) (string, error) {
	installation, _, err := a.api.Apps.GetRepositoryInstallation(ctx, repo.account, repo.name)
	if err != nil {
		return "", err
	}
	if a.installation != nil {
		allowed, err := a.installation(ctx, req.Owner)
		if err != nil {
			return "", err
		}
		if allowed != installation.GetID() {
			return "", fmt.Errorf("the repository is not in the installation of owner %q", req.Owner)
		}
	}
	scope := &gh.InstallationTokenOptions{Repositories: []string{repo.name}}
	if !req.Push {
		scope.Permissions = &gh.InstallationPermissions{Contents: new("read")}
	}
	token, _, err := a.api.Apps.CreateInstallationToken(ctx, installation.GetID(), scope)
	if err == nil && token.GetToken() == "" {
		err = errors.New("the answer holds no token")
	}
	return token.GetToken(), err
}
