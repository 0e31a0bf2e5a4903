package agent

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/muster/muster/fault"
)

// login is the user's login to a program: an API key that the program stored,
// or a subscription. It is read anew for each task.
type login struct {
	key string
	// env and home hand a subscription to the program, as in a [Command].
	env     []string
	home    map[string][]byte
	secrets []string
	// expires is zero if it is not known.
	expires time.Time
}

func (l login) exists() bool { return l.key != "" || len(l.secrets) > 0 }

// HasLogin reports whether there is a login that Muster may use, even if it has
// since expired. For Claude Code that is only CLAUDE_CODE_OAUTH_TOKEN.
func (a *CLI) HasLogin(context.Context) bool {
	l, err := a.program.readLogin(a.cfg)
	return err == nil && l.exists()
}

func (a *CLI) login() (login, error) {
	p := a.program
	l, err := p.readLogin(a.cfg)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return login{}, fault.Errorf(fault.Infra, "%s is %w: its login cannot be read (%w); %s", p.title, ErrNotLoggedIn, err, p.logIn)
	case !l.exists():
		return login{}, fault.Errorf(fault.Infra, "%s is %w; %s, or set an API key", p.title, ErrNotLoggedIn, p.logIn)
	case !l.expires.IsZero() && time.Now().After(l.expires):
		return login{}, fault.Errorf(fault.Infra, "%s is %w: its token expired at %s; use `%s` once, which renews it", p.title, ErrNotLoggedIn, l.expires.Format(time.RFC3339), p.name)
	}
	return l, nil
}
