package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/muster/muster/fault"
)

// login is the user's login to a program: an API key that the program stored,
// or a subscription.
//
// A subscription is handed over without its refresh token. Those work once, so
// a refresh in the sandbox would log the user out everywhere else, and would
// make a new token that no redactor knows. It is read anew for each task.
type login struct {
	key string
	// file goes to path in the private HOME.
	path    string
	file    []byte
	secrets []string
	// expires is zero if it is not known.
	expires time.Time
}

// HasLogin reports whether the user has logged in to the program, even if that
// login has since expired.
func (a *CLI) HasLogin(ctx context.Context) bool {
	l, err := a.program.readLogin(ctx, a.cfg)
	return err == nil && (l.key != "" || l.file != nil)
}

func (a *CLI) login(ctx context.Context) (login, error) {
	p := a.program
	l, err := p.readLogin(ctx, a.cfg)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return login{}, fault.Errorf(fault.Infra, "%s is %w: its login cannot be read (%w); run `%s`", p.title, ErrNotLoggedIn, err, p.logIn)
	case l.key == "" && l.file == nil:
		return login{}, fault.Errorf(fault.Infra, "%s is %w; run `%s`, or set an API key", p.title, ErrNotLoggedIn, p.logIn)
	case !l.expires.IsZero() && time.Now().After(l.expires):
		return login{}, fault.Errorf(fault.Infra, "%s is %w: its token expired at %s; use `%s` once, which renews it", p.title, ErrNotLoggedIn, l.expires.Format(time.RFC3339), p.name)
	}
	return l, nil
}

// readOwn reads a file from the folder that a variable names, or else from the
// usual folder under HOME.
func (c CLIConfig) readOwn(variable, usual, name string) ([]byte, error) {
	dir := c.getenv(variable)
	if dir == "" {
		if c.getenv("HOME") == "" {
			return nil, fs.ErrNotExist
		}
		dir = filepath.Join(c.getenv("HOME"), usual)
	}
	return os.ReadFile(filepath.Join(dir, name))
}
