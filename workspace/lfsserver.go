package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/lfs"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/internal/text"
)

// withLFS calls use with a client for the LFS server of tree, which has files, and explains its failure.
func (conn connection) withLFS(ctx context.Context, tree odb.ID, files []lfs.File, use func(*lfs.Client) error) error {
	home, err := conn.rewritten(ctx)
	if err != nil {
		return err
	}
	server, err := conn.lfsServer(ctx, tree, home)
	if err != nil {
		return err
	}
	if server.scheme != "http" && server.scheme != "https" {
		return overSSH(files)
	}
	client, err := conn.lfsClient(ctx, home, server)
	if err == nil {
		err = use(client)
	}
	if e, ok := errors.AsType[*lfs.ServerError](err); ok {
		return conn.explainLFS(client, e)
	}
	if errors.Is(err, lfs.ErrObject) && !conn.push {
		return fmt.Errorf("%w: whoever has the file can send it with `git lfs push --all`", err)
	}
	return err
}

// rewritten returns the repository's address after the user's insteadOf settings, where those apply.
func (conn connection) rewritten(ctx context.Context) (address, error) {
	if conn.cred.userEnv == nil {
		return conn.to, nil
	}
	out, err := conn.asUser().Output(ctx, "ls-remote", "--get-url", "--", conn.to.clean)
	if err != nil {
		return address{}, err
	}
	to, err := parseAddress(strings.TrimSpace(out))
	if to.scheme != "http" && to.scheme != "https" { // its LFS server is still at the URL that was given
		return conn.to, nil
	}
	return to, err
}

// lfsServer finds the server as git-lfs does. A repository's files may not steer a
// request, let alone an upload, to a host that the user has not named.
func (conn connection) lfsServer(ctx context.Context, tree odb.ID, home address) (address, error) {
	settings, err := conn.w.lfsConfig(ctx, tree)
	if err != nil {
		return address{}, err
	}
	named := cmp.Or(settings["lfs.url"], settings["remote.origin.lfsurl"])
	if conn.push {
		named = cmp.Or(settings["lfs.pushurl"], settings["lfs.url"], settings["remote.origin.lfspushurl"], named)
	}
	if named == "" {
		home.clean = strings.TrimSuffix(home.clean, ".git") + ".git/info/lfs"
		return home, nil
	}
	server, err := parseAddress(named)
	if err != nil || server.scheme != "http" && server.scheme != "https" {
		return address{}, fmt.Errorf("%s names an LFS server that is not an https URL: correct it, or name a clone that has the objects", lfs.ConfigFile)
	}
	allowed := strings.Fields(strings.ReplaceAll(strings.ToLower(text.Getenv(conn.w.cfg.Env, "MUSTER_LFS_HOSTS")), ",", " "))
	switch {
	case home.sameServer(server):
	case server.scheme != "https" && server.scheme != home.scheme:
		return address{}, fmt.Errorf("%s names the LFS server %s, which is not https: correct it", lfs.ConfigFile, server.clean)
	case !slices.Contains(allowed, server.host):
		return address{}, fmt.Errorf("%s names the LFS server %s, which is not on the repository's host: if you trust it, set MUSTER_LFS_HOSTS=%s",
			lfs.ConfigFile, server.clean, server.host)
	}
	return server, nil
}

// lfsClient gives the repository's credential only to its own server. With the
// user's own git set-up, any server gets what that has for it, as it would from git.
func (conn connection) lfsClient(ctx context.Context, home, server address) (_ *lfs.Client, err error) {
	c := &lfs.Client{Header: http.Header{}}
	c.URL, err = url.Parse(server.clean)
	if err != nil {
		return nil, err
	}
	isHome := home.sameServer(server)
	switch {
	case isHome && conn.cred.Token != "":
		c.Login = lfs.Login{Username: conn.username(), Password: conn.cred.Token}
	case isHome && home.token != "" && conn.w.origin.sameServer(conn.to):
		c.Login = lfs.Login{Username: cmp.Or(home.user, conn.username()), Password: home.token}
	case server.token != "":
		c.Login = lfs.Login{Username: server.user, Password: server.token}
	}
	known := server // the URL that the user's settings know it by
	if isHome {
		known = home
	}
	user := conn.w.user
	if conn.cred.userEnv != nil {
		user = conn.asUser()
		c.AskLogin = func(ctx context.Context) lfs.Login { return askHelper(ctx, user, known.clean) }
	}
	out, _ := user.Output(ctx, "config", "-z", "--type=path", "--get-urlmatch", "http", known.clean) // it fails if nothing is set
	settings := git.ParseConfig(out)
	if name, value, ok := strings.Cut(settings["http.extraheader"], ":"); ok && isHome && conn.cred.userEnv != nil {
		c.Header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	c.Network, err = lfs.NewNetwork(conn.w.cfg.Env, settings)
	return c, err
}

// askHelper returns what the user's credential helper has for a URL, if anything.
func askHelper(ctx context.Context, user git.Cmd, at string) (login lfs.Login) {
	out, _ := user.Input("url="+at+"\n\n").Output(ctx, "credential", "fill")
	for line := range strings.Lines(out) {
		switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); name {
		case "username":
			login.Username = value
		case "password":
			login.Password = value
		}
	}
	return login
}

// explainLFS says why a transfer failed, and what to do.
func (conn connection) explainLFS(c *lfs.Client, e *lfs.ServerError) error {
	anonymous := c.Login == lfs.Login{} && len(c.Header) == 0
	kind := ErrCredential
	var why string
	switch {
	case e.Untrusted:
		kind = ErrUnreachable
		why = "it is not trusted; for a certificate, name its authority in GIT_SSL_CAINFO or http.sslCAInfo"
	case e.Passing():
		kind = ErrUnreachable
		why = "it is down, busy or out of reach; check the network and the proxy, or try again later"
	case e.Status/100 == 3:
		kind = ErrUnreachable
		why = "it redirects, and a token does not follow; use its current URL"
	case anonymous && (e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden):
		why = "it is missing; give git's credential helper one for that host or, if it is the repository's own, set MUSTER_GIT_TOKEN"
	case e.Status == http.StatusUnauthorized:
		why = "it is wrong or has expired; renew it"
	case e.Status == http.StatusForbidden:
		why = "it lacks that right, or the repository's LFS quota is used up"
	case e.Status == http.StatusNotFound:
		why = "the host has no Git LFS for this repository, or hides it from this credential"
	case conn.push:
		kind = ErrRefused
		why = "check the host's limits and quota for Git LFS"
	default:
		kind = ErrUnreachable
		why = "check the host's set-up and quota for Git LFS"
	}
	action := "fetch Git LFS objects from"
	if conn.push {
		action = "push Git LFS objects to"
	}
	return fmt.Errorf("%s %s: %w: %s (%w)", action, c.URL, kind, why, e)
}
