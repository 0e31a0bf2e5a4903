package main

import (
	"context"
	"os"
	"strings"

	"github.com/muster/muster/workspace"
)

// mountedToken is a file that something else keeps fresh. Muster asks at each
// fetch and push, so a token may rotate in the middle of a run.
type mountedToken string

func (file mountedToken) Credential(context.Context, workspace.CredentialRequest) (workspace.Credential, error) {
	token, err := os.ReadFile(string(file))
	return workspace.Credential{Token: strings.TrimSpace(string(token))}, err
}
