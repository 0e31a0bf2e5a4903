package pullrequest

import (
	"cmp"
	"context"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/mission"
)

const (
	gitHubCloud = "github.com"
	gitLabCloud = "gitlab.com"
)

// apiHost returns the name of the server that has a repository. If the address
// has an SSH alias in its place, server is its URL.
func apiHost(ctx context.Context, cfg mission.Config, address string) (host, server string) {
	written, overSSH := hostOf(address)
	host = canonical(written)
	// An owner's fetches and pushes read no SSH settings. And whatever tunnel
	// leads to a public forge, the token for it goes nowhere else.
	if !overSSH || cfg.Owner != "" || isCloud(host) {
		return host, ""
	}
	resolved := canonical(sshHostName(ctx, cfg.Env, written))
	// A server's own name may lead SSH to a gateway or an address, which has no API.
	isAlias := isCloud(resolved) || !strings.Contains(host, ".") || strings.HasPrefix(host, resolved)
	if resolved == "" || resolved == host || !isAlias {
		return host, ""
	}
	return resolved, "https://" + resolved
}

// hostOf reads a URL, or git's short form of one for SSH.
func hostOf(address string) (host string, overSSH bool) {
	if !strings.Contains(address, "://") {
		login, _, found := strings.Cut(address, ":")
		return login[strings.LastIndexByte(login, '@')+1:], found && !strings.Contains(login, "/")
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	return u.Hostname(), u.Scheme == "ssh"
}

func canonical(host string) string {
	host = strings.ToLower(host)
	switch host {
	case "ssh." + gitHubCloud, "www." + gitHubCloud:
		return gitHubCloud
	case "altssh." + gitLabCloud, "www." + gitLabCloud:
		return gitLabCloud
	}
	return host
}

func isCloud(host string) bool { return isGitHubCloud(host) || host == gitLabCloud }

func isGitHubCloud(host string) bool {
	return host == gitHubCloud || strings.HasSuffix(host, ".ghe.com")
}

// sshHostName asks the ssh that git would run where a host leads, or returns "".
// With -G, ssh prints its settings and does not connect.
func sshHostName(ctx context.Context, env []string, host string) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	output := func(name string, args ...string) string {
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Env = env
		cmd.WaitDelay = time.Second
		out, _ := cmd.Output() // a setting may be unset, and ssh absent or not OpenSSH
		return strings.TrimSpace(string(out))
	}
	ssh := text.Getenv(env, "GIT_SSH_COMMAND")
	if ssh == "" {
		ssh = cmp.Or(output("git", "config", "--global", "--includes", "core.sshCommand"), `"${GIT_SSH:-ssh}"`)
	}
	for line := range strings.Lines(output("sh", "-c", ssh+` -G -- "$1"`, "sh", host)) {
		if name, found := strings.CutPrefix(line, "hostname "); found {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
