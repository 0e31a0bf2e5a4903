package workspace

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// address is where a repository is, apart from any secret typed into it.
type address struct {
	clean  string // the URL without a secret, or the path
	scheme string // "http", "https", "ssh", or "" for a path
	host   string // in lower case, with the port unless it is the default
	user   string // from an HTTP URL
	token  string
}

var scpLike = regexp.MustCompile(`^(?:[^/@:]+@)?(\[[^/\]]+\]|[^/@:]+):(.+)$`)

// parseAddress never puts s in an error, because s may hold a token.
func parseAddress(s string) (address, error) {
	switch {
	case s == "":
		return address{}, errors.New("no repository is given: name a path or a URL")
	case strings.ContainsFunc(s, unicode.IsControl):
		return address{}, errors.New("the repository's address holds a control character")
	case strings.HasPrefix(s, "-"):
		return address{}, errors.New(`the repository's address starts with "-": write a path as ./-name`)
	case strings.Contains(s, "://"):
		return parseURL(s)
	}
	m := scpLike.FindStringSubmatch(s)
	if m == nil {
		return address{clean: s}, nil
	}
	if first, _, _ := strings.Cut(m[2], "/"); strings.Contains(first, "@") || strings.HasPrefix(m[1], "-") || strings.HasPrefix(m[2], ":") {
		return address{}, errors.New("the repository's address is not valid: write https://host/path or user@host:path")
	}
	return address{clean: s, scheme: "ssh", host: strings.ToLower(m[1])}, nil
}

func parseURL(s string) (address, error) {
	u, err := url.Parse(s)
	if err != nil {
		return address{}, errors.New("the repository's URL is not valid: write https://host/path, and percent-encode any special character")
	}
	port, known := map[string]string{"http": ":80", "https": ":443", "ssh": ":22"}[u.Scheme]
	switch {
	case u.Scheme == "file" && u.Path != "" && (u.Host == "" || u.Host == "localhost"):
		return address{clean: u.Path}, nil
	case !known:
		return address{}, fmt.Errorf("the repository's URL has the scheme %q: use https, ssh or a path", u.Scheme)
	case u.Hostname() == "" || strings.HasPrefix(u.Host, "-"):
		return address{}, errors.New("the repository's URL has no valid host")
	case u.RawQuery != "" || u.Fragment != "":
		return address{}, errors.New("the repository's URL has a query or a fragment: remove it, and name a branch as the base instead")
	}
	a := address{scheme: u.Scheme, host: strings.TrimSuffix(strings.ToLower(u.Host), port)}
	if u.User != nil {
		if u.Scheme == "ssh" {
			u.User = url.User(u.User.Username())
		} else {
			a.user = u.User.Username()
			a.token, _ = u.User.Password()
			u.User = nil
		}
	}
	// Hosts accept a token in place of the name, and no name is this long.
	if a.token == "" && len(a.user) >= 20 && !strings.Contains(a.user, "@") {
		a.token = a.user
		a.user = ""
	}
	a.clean = strings.TrimRight(u.String(), "/")
	return a, nil
}

func (a address) local() bool { return a.scheme == "" }

func (a address) sameServer(b address) bool {
	return !a.local() && a.scheme == b.scheme && a.host == b.host
}

// CleanURL returns a repository's URL without any credential typed into it,
// fit to store or print. A path comes back as it is.
func CleanURL(repo string) (string, error) {
	a, err := parseAddress(repo)
	return a.clean, err
}
