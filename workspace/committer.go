package workspace

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/text"
)

// committer is how the user's git makes commits. It is read once, when the
// workspace opens, and from no file that a worker is given.
type committer struct {
	name, email string
	// signing are the settings for signatures, in the order that git reads them.
	signing []setting
}

// setting is a line of git's configuration.
type setting struct{ name, value string }

const committerSettings = `^(user\.(name|email|signingkey)|commit\.gpgsign|gpg\..*)$`

// userDir returns the folder in which the user's git has its settings for the repository.
func (w *Workspace) userDir() string {
	if w.origin.local() {
		return w.origin.clean
	}
	if info, err := os.Stat(w.cfg.Checkout); err == nil && info.IsDir() {
		return w.cfg.Checkout
	}
	return "/"
}

// readCommitter gives the user's git name and address if both are known, or else Muster's.
func (w *Workspace) readCommitter(ctx context.Context) (c committer) {
	cmd := w.user.Setenv(slices.DeleteFunc(slices.Clone(w.cfg.Env), func(v string) bool { return !strings.HasPrefix(v, "GIT_CONFIG_") })...)
	cmd.Dir = w.userDir()
	out, _ := cmd.Output(ctx, "config", "-z", "--get-regexp", committerSettings) // it fails if none is set
	for _, field := range git.Fields(out) {
		name, value, hasValue := strings.Cut(field, "\n")
		switch {
		case name == "user.name":
			c.name = value
		case name == "user.email":
			c.email = value
		case hasValue:
			c.signing = append(c.signing, setting{name, value})
		default:
			c.signing = append(c.signing, setting{name, "true"})
		}
	}
	clean := strings.NewReplacer("<", "", ">", "", "\n", "")
	c.name = strings.TrimSpace(clean.Replace(cmp.Or(text.Getenv(w.cfg.Env, "GIT_AUTHOR_NAME"), c.name)))
	c.email = strings.TrimSpace(clean.Replace(cmp.Or(text.Getenv(w.cfg.Env, "GIT_AUTHOR_EMAIL"), c.email)))
	if c.name == "" || c.email == "" {
		c.name = "Muster"
		c.email = "muster@localhost"
	}
	return c
}

// get returns the value of a signing setting that counts, which is its last.
func (c committer) get(name string) string {
	for _, s := range slices.Backward(c.signing) {
		if s.name == name {
			return s.value
		}
	}
	return ""
}
