package postgres

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const connectTimeout = 5 * time.Second

// errURL does not quote the URL: in a malformed one the password could be anywhere.
var errURL = errors.New("the ledger's URL is not valid: write postgres://user:password@host:port/database?option=value, " +
	"percent-encode any of @ / ? # % in its parts, and check its options and the files that they name")

// Open connects to a postgres:// URL, with a pool that [Store.Close] closes.
// What the URL leaves out comes from the PG* variables and ~/.pgpass, as it does
// for psql. No error holds the password.
func Open(ctx context.Context, rawURL string) (*Store, error) {
	if _, err := parseURL(rawURL); err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(rawURL)
	if err != nil {
		return nil, errURL
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	s, err := New(ctx, pool)
	if err != nil {
		pool.Close()
		return nil, err
	}
	s.ownsPool = true
	return s, nil
}

// CleanURL returns a URL without its passwords, to be shown or stored. It
// returns "" for a malformed one.
func CleanURL(rawURL string) string {
	u, err := parseURL(rawURL)
	if err != nil {
		return ""
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), func(option string) bool {
		key, _, _ := strings.Cut(option, "=")
		key, err := url.QueryUnescape(key)
		return err != nil || strings.Contains(strings.ToLower(key), "password")
	}), "&")
	return u.String()
}

// parseURL refuses a stray @, which means that part of a password would be
// taken for a host or a database, and so be printed.
func parseURL(rawURL string) (*url.URL, error) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || !strings.HasPrefix(rawURL, u.Scheme+"://") {
		return nil, errURL
	}
	if at := strings.Count(rawURL, "@"); at > 1 || at == 1 && u.User == nil || strings.Contains(rawURL, "#") {
		return nil, errURL
	}
	return u, nil
}
