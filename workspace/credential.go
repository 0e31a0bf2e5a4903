package workspace

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
)

// Credential opens a remote repository for one fetch or push. The zero value
// is anonymous access. No form of printing, logging or JSON shows its secrets.
type Credential struct {
	// Username and Token are for HTTPS. The default name is "x-access-token".
	Username string `json:"username,omitempty"`
	Token    string `json:"-"`

	// SSHKey is a private key with no passphrase. It is held in the memory of
	// an agent that lives as long as the git process.
	SSHKey string `json:"-"`
	// SSHAgent is the socket of a running agent, in place of SSHKey.
	SSHAgent string `json:"ssh_agent,omitempty"`
	// KnownHosts is the server's keys, as lines of a known_hosts file. If it
	// is empty, the machine's and the user's files are used.
	KnownHosts string `json:"known_hosts,omitempty"`

	// userEnv, if not nil, has git find the credential as it does for the user.
	userEnv []string
}

func (c Credential) String() string { return "[credential]" }

// Format hides the secrets from every verb of package fmt.
func (c Credential) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, c.String()) }

// LogValue hides the secrets from package slog.
func (c Credential) LogValue() slog.Value { return slog.StringValue(c.String()) }

// CredentialRequest says what a credential is wanted for.
type CredentialRequest struct {
	Owner string // the workspace's owner
	URL   string // the repository, or a submodule on its host; never holds a secret
	Push  bool
}

// CredentialSource is asked once for each fetch from or push to a remote. Its
// answer is neither stored nor used again.
type CredentialSource interface {
	Credential(ctx context.Context, req CredentialRequest) (Credential, error)
}

// CredentialFunc makes a function a [CredentialSource].
type CredentialFunc func(context.Context, CredentialRequest) (Credential, error)

func (f CredentialFunc) Credential(ctx context.Context, req CredentialRequest) (Credential, error) {
	return f(ctx, req)
}

// Token returns a source that gives token for the scheme, host and port of
// repoURL, and anonymous access for any other.
func Token(repoURL, token string) CredentialSource {
	home, err := parseAddress(repoURL)
	return CredentialFunc(func(_ context.Context, req CredentialRequest) (Credential, error) {
		if err != nil {
			return Credential{}, err
		}
		asked, err := parseAddress(req.URL)
		if err != nil || !home.sameServer(asked) {
			return Credential{}, err
		}
		return Credential{Token: token}, nil
	})
}

// UserCredentials returns a source for someone who can already run `git push`
// in the environment env. Git uses their credential helper, SSH agent and SSH
// settings, URL rewrites, proxy and certificates, and Muster never sees the
// secret, except that it holds a helper's answer during a transfer of Git LFS
// objects. Nothing can prompt on the terminal.
func UserCredentials(env []string) CredentialSource {
	env = append([]string{}, env...)
	return CredentialFunc(func(context.Context, CredentialRequest) (Credential, error) {
		return Credential{userEnv: slices.Clone(env)}, nil
	})
}
